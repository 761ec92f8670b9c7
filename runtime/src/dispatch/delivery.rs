//! What becomes of the files that a call has left, and what the model is told of that.
//!
//! - Assumes: the call's changes have been kept, or it had no session.
//! - Does not trust: the files' names and number.

use std::sync::Arc;

use super::out_folder::OutFolder;
use wardian_base::Result;
use wardian_base::executor::on_a_thread;
use wardian_data::Artifact;
use wardian_formats::text::brief;

/// Git's own files would crowd out those that the model works on.
pub(super) const GIT: &str = ".git";
const MOST_NOTES: usize = 5;

#[derive(Default)]
pub(super) struct Delivered {
    pub files: Vec<Artifact>,
    /// For the model, about those that are not in the operator's folder under their own names.
    pub notes: Vec<String>,
}

pub(super) async fn deliver(
    mut files: Vec<Artifact>,
    out: Option<&Arc<OutFolder>>,
) -> Result<Delivered> {
    files.retain(|file| !file.path.split('/').any(|part| part == GIT));
    let Some(out) = out.filter(|_| !files.is_empty()).cloned() else {
        return Ok(Delivered { files, notes: Vec::new() });
    };
    on_a_thread(move || {
        let mut notes: Vec<_> = files.iter().filter_map(|file| save(file, &out)).collect();
        if notes.len() > MOST_NOTES {
            let more = notes.split_off(MOST_NOTES).len();
            notes.push(format!("{more} more files have another name there, or were not saved"));
        }
        Ok(Delivered { files, notes })
    })
    .await
}

fn save(file: &Artifact, out: &OutFolder) -> Option<String> {
    let path = brief(&file.path);
    match out.save(file) {
        Ok(saved) if saved == file.path => None,
        Ok(saved) => Some(format!("the user's folder has {path:?} as {:?}", brief(&saved))),
        Err(why) => Some(format!("{path:?} was not saved in the user's folder: {why}")),
    }
}
