//! The files that calls leave, as MCP's resources.
//!
//! - Assumes: each caller has one of these.
//! - Does not trust: a URI, and the files' names, sizes and number.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Cursor, Read};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::{Resource, ResourceContents};
use wardian::dispatch::Answer;
use wardian::{Artifact, Session};
use wardian_base::lock::lock;
use wardian_base::units::format_size;
use wardian_formats::file_names::{FileUri, printable};

const MOST_LINKS: usize = 20;
/// A resource is one message, in base64.
const LARGEST: u64 = 16 << 20;
const MOST_KEPT_BYTES: usize = 32 << 20;
const MOST_KEPT_FILES: usize = 200;

/// It holds the newest files of calls that had no session, and so no other place.
#[derive(Default)]
pub struct Resources {
    kept: Mutex<VecDeque<(FileUri, Arc<[u8]>)>>,
}

fn resource(uri: &FileUri, path: &str, size: usize) -> Resource {
    Resource::new(uri.to_string(), printable(path)).with_size(size as u64)
}

impl Resources {
    pub fn links_for(&self, answer: &mut Answer) -> Vec<Resource> {
        let call = format!("{:016x}", RandomState::new().hash_one(()));
        let files = answer.take_files().into_iter();
        let link = |Artifact { path, content, .. }| {
            let size = content.len();
            let uri = match answer.session() {
                Some(session) => FileUri::InSession(session.into(), path.clone()),
                None => self.keep(FileUri::OfCall(call.clone(), path.clone()), content),
            };
            resource(&uri, &path, size)
        };
        files.filter(|it| it.content.len() as u64 <= LARGEST).take(MOST_LINKS).map(link).collect()
    }

    fn keep(&self, uri: FileUri, content: Vec<u8>) -> FileUri {
        let mut kept = lock(&self.kept);
        kept.push_back((uri.clone(), content.into()));
        while kept.len() > MOST_KEPT_FILES
            || kept.iter().map(|it| it.1.len()).sum::<usize>() > MOST_KEPT_BYTES
        {
            kept.pop_front();
        }
        uri
    }

    /// The error is in words for the client.
    pub async fn open(
        &self,
        uri: &str,
        find: impl Fn(&str) -> Option<Session>,
    ) -> Result<Opened, String> {
        let parsed = FileUri::parse(uri)
            .ok_or("that is not the URI of a file; a tool's result has those")?;
        let FileUri::InSession(name, path) = &parsed else {
            let kept = lock(&self.kept).iter().find(|it| it.0 == parsed).map(|it| it.1.clone());
            let kept = kept.ok_or("the file is gone, since its call had no session")?;
            return Ok(Opened { size: kept.len(), reader: Box::new(Cursor::new(kept)) });
        };
        let session = find(name).ok_or("there is no such session; it may have expired")?;
        let explain = |error: wardian::Error| match error.kind().is_about_a_file() {
            true => error.to_string(),
            false => "the session cannot be read".into(),
        };
        let file = session.open_file(path).await.map_err(explain)?;
        if file.size() > LARGEST {
            return Err(format!(
                "a resource may have {}; use --out, or HTTP",
                format_size(LARGEST)
            ));
        }
        Ok(Opened { size: file.size() as usize, reader: Box::new(file) })
    }
}

pub struct Opened {
    pub size: usize,
    reader: Box<dyn Read + Send>,
}

impl Opened {
    pub fn into_contents(mut self, uri: String) -> io::Result<ResourceContents> {
        let mut bytes = vec![0; self.size];
        self.reader.read_exact(&mut bytes)?;
        let is_binary = |it: char| it.is_control() && !it.is_whitespace();
        Ok(match str::from_utf8(&bytes) {
            Ok(text) if !text.contains(is_binary) => ResourceContents::text(text, uri),
            _ => ResourceContents::blob(BASE64_STANDARD.encode(bytes), uri),
        })
    }
}
