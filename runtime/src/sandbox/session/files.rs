//! A session's files, for the application. Each step waits for the calls that came before it.
//!
//! - Assumes: a path of the host is the application's.
//! - Does not trust: names and contents, and that an upload is ever finished.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::Session;
use super::call::CALLS_ITSELF;
use crate::sandbox::attempt::Attempt;
use crate::sandbox::audit::{FileDigest, RecordKind, ToolUse};
use wardian_base::executor::on_a_thread;
use wardian_base::workers::sized_step;
use wardian_base::{Error, Result, fork, headroom};
use wardian_data::{Outcome, Status};
use wardian_run::functions::Nesting;
use wardian_vfs::{FileReader, Listing, NewFile};

const READ: &str = "read a file of the workspace";

/// A file on its way into a session. Nothing changes until it is [finished](Self::finish).
#[must_use]
pub struct Upload {
    session: Session,
    file: NewFile,
    /// Only for an audit log.
    digest: Option<FileDigest>,
}

/// A path is relative to the working directory, or starts with one of its names or with `/tmp`.
impl Session {
    /// Writes a file, over any earlier one, and makes its folders.
    ///
    /// ```
    /// # pollster::block_on(async {
    /// let session = wardian::Sandbox::new(wardian::Policy::default())?.session()?;
    /// session.write_file("data/n.txt", "7").await?;
    /// assert_eq!(session.read_file("/work/data/n.txt").await?, b"7");
    /// # Ok::<(), wardian::Error>(())
    /// # }).unwrap();
    /// ```
    pub async fn write_file(&self, path: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let content = content.as_ref();
        let mut upload = self.upload(path).await?;
        upload.require_room(content.len() as u64)?;
        sized_step(content.len() as u64, || upload.write(content))?;
        upload.finish().await
    }

    /// The same from a file of the host, in constant memory.
    pub async fn import_file(&self, path: &str, source: impl Into<PathBuf>) -> Result<()> {
        let source = source.into();
        let mut upload = self.upload(path).await?;
        let copying = move || upload.copy(&source).map(|()| upload);
        on_a_thread(copying).await?.finish().await
    }

    /// Starts a file that is written in pieces. The session's calls go on meanwhile.
    pub async fn upload(&self, path: &str) -> Result<Upload> {
        let start = async {
            let os = self.os().await?;
            os.tree.new_file(path, os.now())
        };
        let file = match self.in_turn(start).await {
            Ok(file) => file,
            Err(refusal) => return self.recorded("write_file", (path, None), Err(refusal)),
        };
        let digest = self.sandbox.0.audit_log.as_ref().map(|_| FileDigest::default());
        Ok(Upload { session: self.clone(), file, digest })
    }

    /// Gives a whole file.
    pub async fn read_file(&self, path: &str) -> Result<Vec<u8>> {
        let mut file = self.open_file(path).await?;
        let size = file.size() as usize;
        headroom::require(2 * size, READ)?;
        let mut content = vec![0; size];
        sized_step(size as u64, || file.read_exact(&mut content)).map_err(Error::io(READ))?;
        Ok(content)
    }

    /// Copies it to a file of the host, in constant memory.
    pub async fn export_file(&self, path: &str, target: impl Into<PathBuf>) -> Result<()> {
        let target = target.into();
        let file = self.open_file(path).await?;
        let action = format!("write {}", target.display());
        on_a_thread(move || replace(&target, file).map_err(Error::io(action))).await
    }

    /// For reading in pieces. Later calls do not change what it gives.
    pub async fn open_file(&self, path: &str) -> Result<FileReader> {
        let opened = self.in_turn(async { self.os().await?.tree.open_file(path) }).await;
        self.recorded("read_file", (path, None), opened)
    }

    /// The files in a folder and below it. `"."` is the working directory.
    pub async fn list_files(&self, folder: &str) -> Result<Listing> {
        let tree = self.in_turn(self.os()).await?.tree;
        let folder = folder.to_owned();
        on_a_thread(move || tree.files_below(&folder, None)).await
    }

    /// Removes a file or a link.
    pub async fn remove_file(&self, path: &str) -> Result<()> {
        let removing = self.change_os(|os| {
            let now = os.now();
            os.tree.remove_file(path, now)
        });
        let removed = self.in_turn(removing).await;
        self.recorded("remove_file", (path, None), removed)
    }

    /// The same session. Audit records name `caller` for what this handle does with files.
    pub fn used_by(self, caller: &str) -> Self {
        Self { caller: Some(caller.into()), ..self }
    }

    async fn in_turn<T>(&self, step: impl Future<Output = Result<T>>) -> Result<T> {
        fork::check()?;
        if Nesting::current().occupies(&self.id) {
            return Err(Error::file_refused(CALLS_ITSELF));
        }
        if let Some(audit_log) = &self.sandbox.0.audit_log {
            audit_log.check()?;
        }
        let place = self.line.join();
        place.wait().await;
        step.await
    }

    fn recorded<T>(
        &self,
        action: &str,
        (path, digest): (&str, Option<FileDigest>),
        result: Result<T>,
    ) -> Result<T> {
        let mut attempt =
            Attempt::new(&self.sandbox, RecordKind::File, None, self.caller.as_deref())?;
        attempt.set_session(&self.id);
        if let Some(draft) = &mut attempt.draft {
            draft.set_tool(ToolUse {
                name: Some(action.into()),
                version: None,
                arguments_sha256: None,
            });
            draft.describe_file(path, digest);
        }
        attempt.finish(Ok(match &result {
            Ok(_) => Outcome::new(Status::Ok),
            Err(error) => Outcome::invalid(error.to_string()),
        }))?;
        result
    }
}

/// A copy that fails leaves the earlier file.
fn replace(target: &Path, file: FileReader) -> io::Result<()> {
    let folder = target.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(".".as_ref());
    let mode = std::os::unix::fs::PermissionsExt::from_mode(0o666);
    let mut copy = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
    io::copy(&mut io::BufReader::with_capacity(128 << 10, file), &mut copy)?;
    Ok(copy.persist(target).map(drop)?)
}

impl Upload {
    /// Fails at once if so many more bytes would not fit.
    pub fn require_room(&self, bytes: u64) -> Result<()> {
        self.file.require_room(bytes)
    }

    /// Adds to its end. It blocks on the disk.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.append(bytes)?;
        if let Some(digest) = &mut self.digest {
            digest.add(bytes);
        }
        Ok(())
    }

    fn copy(&mut self, source: &Path) -> Result<()> {
        let digest = &mut self.digest;
        self.file.append_copy_of(source, |bytes| digest.iter_mut().for_each(|it| it.add(bytes)))
    }

    /// Puts it in place, after the calls that have come meanwhile.
    pub async fn finish(self) -> Result<()> {
        let Self { session, file, digest } = self;
        let putting = session.change_os(|os| {
            let now = os.now();
            os.tree.put_file(&file, now)
        });
        let put = session.in_turn(putting).await;
        session.recorded("write_file", (file.path(), digest), put)
    }
}

impl std::fmt::Debug for Upload {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Upload").field("path", &self.file.path()).finish_non_exhaustive()
    }
}
