//! What the routes and tools for files read: paths, uploads, URIs, edits and lines.

use std::collections::BTreeMap;

use arbitrary::Result;
use serde_json::json;

use super::generate::pick;
use super::{Input, scene};
use wardian::Session;
use wardian::dispatch::{Dispatcher, ToolCall};
use wardian_base::executor::block_on;
use wardian_formats::editing::{insert_lines, replace_once};
use wardian_formats::file_names::{FileUri, attachment, numbered};
use wardian_formats::lines::{Range, excerpt};

fn text_of(input: &mut Input<'_>, pieces: &[&'static str]) -> Result<String> {
    let mut text = String::new();
    for _ in 0..input.int_in_range(0..=6)? {
        match input.ratio(1, 10)? {
            true => text.push(input.arbitrary()?),
            false => text += pick(input, pieces)?,
        }
    }
    Ok(text)
}

fn path(input: &mut Input<'_>) -> Result<String> {
    text_of(
        input,
        &["a", "a", "b", "/", "/", "..", ".", "/tmp/", "/mnt/data/", "/usr/", "%2F", "\r\n"],
    )
}

fn all_files(session: &Session) -> BTreeMap<String, Vec<u8>> {
    let listed = |folder| block_on(session.list_files(folder)).unwrap().files;
    let with_content = |file: wardian::FileInfo| {
        let content = block_on(session.read_file(&file.path)).unwrap();
        (file.path, content)
    };
    [listed("."), listed("/tmp")].concat().into_iter().map(with_content).collect()
}

/// What is refused changes nothing, what is written can be read, and the quotas hold.
pub fn session_files(input: &mut Input<'_>) -> Result<()> {
    static DISPATCHER: std::sync::LazyLock<Dispatcher> =
        std::sync::LazyLock::new(|| Dispatcher::new(scene::sandbox().clone()).unwrap());
    let session = scene::sandbox().session().unwrap();
    DISPATCHER.adopt_session(None, "default", session.clone());
    for _ in 0..input.int_in_range(1..=12)? {
        let before = all_files(&session);
        let path = path(input)?;
        let has_worked = match input.int_in_range(0..=3)? {
            0 => block_on(session.remove_file(&path)).is_ok(),
            1 => edits(&DISPATCHER, &path, input)?,
            _ => uploads(&session, &path, input)?,
        };
        let after = all_files(&session);
        assert!(has_worked || before == after, "{path:?}");
        let quotas = scene::policy().workspace;
        assert!(after.values().map(Vec::len).sum::<usize>() as u64 <= quotas.size);
        assert!(after.len() <= quotas.entries as usize);
    }
    Ok(())
}

fn uploads(session: &Session, path: &str, input: &mut Input<'_>) -> Result<bool> {
    let content = "a\n".repeat(input.int_in_range(0..=1000)?);
    let written = block_on(session.write_file(path, &content));
    match &written {
        Ok(()) => assert_eq!(block_on(session.read_file(path)).unwrap(), content.as_bytes()),
        Err(error) => assert!(error.kind().is_about_a_file(), "{error}"),
    }
    Ok(written.is_ok())
}

fn edits(dispatcher: &Dispatcher, path: &str, input: &mut Input<'_>) -> Result<bool> {
    let number = |input: &mut Input<'_>| input.choose(&[-1, 0, 1, 2, 999, i64::MAX]).copied();
    let arguments = json!({
        "command": pick(input, &["view", "create", "str_replace", "insert"])?, "path": path,
        "view_range": [number(input)?, number(input)?], "insert_line": number(input)?.max(0),
        "file_text": "b", "old_str": pick(input, &["a", "b"])?, "new_str": "é",
    });
    let call = json!({"name": "str_replace_based_edit_tool", "arguments": arguments});
    let answer = dispatcher.dispatch_blocking(ToolCall::parse(call.to_string()));
    assert!(answer.host_error().is_none(), "{answer:?}");
    Ok(!answer.is_error())
}

pub fn file_texts(input: &mut Input<'_>) -> Result<()> {
    let name = path(input)?;
    let uri = FileUri::InSession(path(input)?, name.clone());
    assert_eq!(FileUri::parse(&uri.to_string()), Some(uri));
    FileUri::parse(&format!("wardian://call/@{name}"));
    assert!(attachment(&name).bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'"'));
    assert!(numbered(&name.repeat(50), 2 + u32::from(input.arbitrary::<u16>()?)).len() <= 255);

    let mut text = || text_of(input, &["a", "é", "\n", "\r\n", "\u{feff}"]);
    let (file, old, new) = (text()?, text()?, text()?);
    let without_ends = |text: &str| text.replace(['\r', '\n'], "").len();
    if let Ok(edited) = replace_once(&file, &old, &new) {
        assert_eq!(
            without_ends(&edited) + without_ends(&old),
            without_ends(&file) + without_ends(&new)
        );
    }
    if let Ok(edited) = insert_lines(&file, input.int_in_range(0..=4)?, &new) {
        assert_eq!(without_ends(&edited), without_ends(&file) + without_ends(&new));
    }
    let range = Range { skip: input.int_in_range(0..=3)?, take: input.int_in_range(1..=3)? };
    let rest: Vec<_> = file.split_inclusive('\n').skip(range.skip as usize).collect();
    let found = excerpt(file.as_bytes(), range, input.int_in_range(0..=20)?).unwrap();
    assert!(
        rest.iter().take(range.take as usize).copied().collect::<String>().starts_with(&found.text)
    );
    assert_eq!(found.has_more, found.text.len() < rest.concat().len());
    Ok(())
}
