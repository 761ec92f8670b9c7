//! One program, which a process in WebAssembly has started.

use std::ffi::OsStr;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::Receiver;

use crate::frame::{self, Kind};
use crate::port::Port;
use crate::system;

const FOLDERS: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];
/// A pipe of this size has room only while it is empty.
const PAGE: usize = 4096;

pub struct Program<'a> {
    pub shares_output: bool,
    mask: u64,
    path: &'a Path,
    name: &'a OsStr,
    folder: &'a Path,
    arguments: Vec<&'a OsStr>,
    variables: Vec<&'a [u8]>,
}

impl<'a> Program<'a> {
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let ([mask, shares_output, count], texts): (frame::Program, _) =
            frame::read_numbers(bytes)?;
        let mut texts = texts.strip_suffix(b"\0")?.split(|byte| *byte == 0);
        let mut next = || texts.next().map(OsStr::from_bytes);
        Some(Self {
            shares_output: shares_output != 0,
            mask,
            path: next()?.as_ref(),
            name: next()?,
            folder: next()?.as_ref(),
            arguments: (0..count).map(|_| next()).collect::<Option<_>>()?,
            variables: texts.collect(),
        })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(self.executable());
        if let Some((first, rest)) = self.arguments.split_first() {
            command.arg0(first).args(rest);
        }
        let variables = self.variables.iter().filter_map(|it| crate::shell::split_variable(it));
        command.env_clear().envs(crate::command::FOR_PYTHON).current_dir(self.folder);
        for (name, value) in variables {
            command.env(OsStr::from_bytes(&name), OsStr::from_bytes(&value));
        }
        let mask = self.mask;
        let set_mask = move || {
            system::set_mask(mask);
            Ok(())
        };
        // SAFETY: It makes one system call, and so neither allocates nor takes a lock.
        unsafe { command.pre_exec(set_mask) };
        command
    }

    /// The caller has every program in one folder.
    fn executable(&self) -> PathBuf {
        let mut candidates = FOLDERS.iter().map(|folder| Path::new(folder).join(self.name));
        let given = self.folder.join(self.path);
        if given.exists() { given } else { candidates.find(|it| it.exists()).unwrap_or(given) }
    }

    /// Says why, as a shell would.
    pub fn refusal(&self, why: &io::Error) -> Command {
        let name = self.name.display();
        let message =
            format!("wardian: cannot run {name} in {:?} of the microVM: {why}", self.folder);
        let mut command = Command::new("/bin/sh");
        command.args(["-c", r#"printf '%s\n' "$0" >&2; exit 126"#, &message]);
        command
    }
}

/// Gives it a page at a time, and tells the host how much it has read. The rest is another's.
pub fn feed(
    port: &Port,
    (reader, mut writer): (PipeReader, PipeWriter),
    chunks: Receiver<Vec<u8>>,
    ending: &PipeReader,
) -> io::Result<()> {
    system::set_pipe_size(&writer, PAGE)?;
    for chunk in chunks.iter().take_while(|chunk| !chunk.is_empty()) {
        let mut taken = 0;
        let mut unread = 0;
        for page in chunk.chunks(PAGE) {
            writer.write_all(page)?;
            system::wait_for_room(&writer, ending)?;
            unread = system::unread_bytes(&reader)?;
            taken += page.len() - unread;
            if unread > 0 {
                break;
            }
        }
        port.send(Kind::Taken, &frame::write_numbers(&[taken as u64]))?;
        if unread > 0 {
            break;
        }
    }
    Ok(())
}
