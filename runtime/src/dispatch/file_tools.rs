//! The tools that work on a session's files, and run no code.
//!
//! - Assumes: the arguments have passed the tool's schema, and the call is first in its line.
//! - Does not trust: their values, and the files.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::content::{Content, object};
use super::delivery::{Delivered, GIT, deliver};
use super::out_folder::OutFolder;
use super::render;
use crate::sandbox::Session;
use wardian_base::executor::on_a_thread;
use wardian_base::units::format_size;
use wardian_base::workers::sized_step;
use wardian_base::{Error, Result};
use wardian_data::{Artifact, Value};
use wardian_formats::images::{self, Picture};
use wardian_formats::lines::{self, Excerpt, Range};
use wardian_formats::text::brief;
use wardian_vfs::{FileReader, Listing, in_working_directory};

/// Of a text that is edited, and of an image.
const LARGEST_WHOLE_FILE: u64 = 32 << 20;

pub(super) struct FileTools<'a> {
    pub session: &'a Session,
    pub out: Option<&'a Arc<OutFolder>>,
    /// Of what the model reads.
    pub limit: usize,
}

pub(super) enum Seen {
    Image(Picture),
    Text(Excerpt),
}

pub(super) fn text<'a>(arguments: &'a Value, name: &str) -> &'a str {
    arguments.get(name).and_then(Value::as_str).unwrap_or_default()
}

pub(super) fn count(arguments: &Value, name: &str) -> Option<u64> {
    arguments.get(name)?.as_f64().map(|number| number as u64)
}

/// A strict schema makes a model write both arguments, one of them empty.
pub(super) fn file_content(arguments: &Value) -> Result<Vec<u8>, String> {
    let given = |name| arguments.get(name).filter(|value| **value != Value::None);
    match (text(arguments, "content"), text(arguments, "content_base64")) {
        _ if given("content").or(given("content_base64")).is_none() => {
            Err("`content` is missing; it must be a string".into())
        }
        (text, "") => Ok(text.into()),
        ("", encoded) => BASE64_STANDARD
            .decode(encoded.split_ascii_whitespace().collect::<String>())
            .map_err(|why| format!("`content_base64` is not base64: {why}")),
        _ => Err("give either `content` or `content_base64`, not both".into()),
    }
}

impl FileTools<'_> {
    pub async fn write(&self, path: &str, content: Vec<u8>) -> Result<Delivered> {
        let writing = self.session.change_os(|os| {
            let now = os.now();
            let mut file = os.tree.new_file(path, now)?;
            sized_step(content.len() as u64, || file.append(&content))?;
            os.tree.put_file(&file, now)
        });
        writing.await?;
        let path = in_working_directory(path);
        let Ok(parts) = wardian_data::split_name(path) else { return Ok(Delivered::default()) };
        deliver(vec![Artifact::new(parts.join("/"), content)], self.out).await
    }

    /// Also gives the new size. `change` says what is wrong in words for the model.
    pub async fn edit(
        &self,
        path: &str,
        change: impl FnOnce(&str) -> Result<String, String>,
    ) -> Result<(Delivered, usize)> {
        let file = self.session.os().await?.tree.open_file(path)?;
        let size = file.size();
        let bytes = sized_step(size, || whole(file, size)).map_err(unreadable(path))?;
        let before = String::from_utf8(bytes).map_err(|_| not_text(path))?;
        let cannot = |why| Error::file_refused(format!("cannot edit {:?}: {why}", brief(path)));
        let after = sized_step(size, || change(&before)).map_err(cannot)?;
        let size = after.len();
        Ok((self.write(path, after.into()).await?, size))
    }

    /// Also gives the file's size.
    pub async fn look(&self, path: &str, range: Range) -> Result<(Seen, u64)> {
        let file = self.session.os().await?.tree.open_file(path)?;
        let size = file.size();
        let mut file = BufReader::with_capacity(64 << 10, file);
        let format = images::format_of(file.fill_buf().map_err(unreadable(path))?);
        let Some(format) = format else {
            return Ok((Seen::Text(self.excerpt(path, file, range).await?), size));
        };
        let bytes = sized_step(size, || whole(file, size)).map_err(unreadable(path))?;
        match images::check(bytes, format).await? {
            Ok(image) => Ok((Seen::Image(image), size)),
            Err(why) => Err(Error::file_refused(render::not_shown(path, &why))),
        }
    }

    async fn excerpt(
        &self,
        path: &str,
        file: BufReader<FileReader>,
        range: Range,
    ) -> Result<Excerpt> {
        let limit = self.limit;
        let read = on_a_thread(move || Ok(lines::excerpt(file, range, limit))).await?;
        read.map_err(unreadable(path))
    }

    pub async fn list(&self, folder: &str) -> Result<Listing> {
        let tree = self.session.os().await?.tree;
        let folder = folder.to_owned();
        on_a_thread(move || tree.files_below(&folder, Some(GIT))).await
    }

    pub async fn read_file(&self, arguments: &Value) -> Result<Content> {
        let path = text(arguments, "path");
        let skip = count(arguments, "offset").unwrap_or(0);
        let take = count(arguments, "limit").filter(|it| *it > 0).unwrap_or(u64::MAX);
        let (excerpt, size) = match self.look(path, Range { skip, take }).await? {
            (Seen::Text(excerpt), size) => (excerpt, size),
            (Seen::Image(image), size) => {
                let named = Content::object(render::file(in_working_directory(path), size));
                return Ok(Content { images: vec![image], ..named });
            }
        };
        Ok(render::fit(self.limit, |room| {
            let shown = lines::first_lines(&excerpt.text, room);
            let lines = shown.split_inclusive('\n').count() as u64;
            let has_more = excerpt.has_more || shown.len() < excerpt.text.len();
            let is_as_asked = lines == take && shown.ends_with('\n');
            let fields = [
                ("size", size.into()),
                ("truncated", (has_more && !is_as_asked).into()),
                ("content", Value::from(shown)),
            ];
            let next = has_more.then(|| ("next_offset", skip.saturating_add(lines).into()));
            fields.into_iter().chain(next).collect()
        }))
    }

    pub async fn list_files(&self, arguments: &Value) -> Result<Content> {
        let Listing { files, truncated, skipped, .. } = self.list(text(arguments, "path")).await?;
        Ok(render::fit(self.limit, |room| {
            let shown = files.iter().take(room / 16).map(|it| render::file(&it.path, it.size));
            let shown: Vec<_> = shown.collect();
            let is_cut = truncated || shown.len() < files.len();
            let fields = [("truncated", is_cut.into()), ("files", Value::from(shown))];
            let note = skipped.first().map(|_| ("note", "what is in .git is left out".into()));
            fields.into_iter().chain(note).collect()
        }))
    }
}

/// The result of a tool that has written `path`.
pub(super) fn written(path: &str, size: usize, delivered: Delivered) -> Content {
    let mut fields = vec![("path", Value::from(in_working_directory(path))), ("size", size.into())];
    fields.extend((!delivered.notes.is_empty()).then(|| ("warnings", delivered.notes.into())));
    Content { files: delivered.files, ..Content::object(fields.into_iter().collect()) }
}

pub(super) fn closed() -> Content {
    Content::object(object([("closed", true.into())]))
}

fn whole(mut file: impl Read, size: u64) -> io::Result<Vec<u8>> {
    if size > LARGEST_WHOLE_FILE {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut bytes = vec![0; size as usize];
    file.read_exact(&mut bytes).map(|()| bytes)
}

fn not_text(path: &str) -> Error {
    Error::file_refused(format!("{:?} is not UTF-8 text; read its bytes with code", brief(path)))
}

fn unreadable(path: &str) -> impl Fn(io::Error) -> Error {
    move |cause| match cause.kind() {
        io::ErrorKind::InvalidData => not_text(path),
        io::ErrorKind::FileTooLarge => {
            let most = format_size(LARGEST_WHOLE_FILE);
            Error::file_refused(format!("{:?} is over {most}; work on it with code", brief(path)))
        }
        _ => Error::file_refused(format!("cannot read {:?}: {}", brief(path), cause.kind())),
    }
}
