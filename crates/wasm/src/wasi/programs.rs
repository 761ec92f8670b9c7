//! Finds what runs a file, as `execve` does, and writes the message that the program starts with.
//!
//! - Assumes: a file can only ask for what the policy has. Nothing is ever run on the host.
//! - Does not trust: paths, marks, and the first line of a script.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Handled, Syscall};
use crate::process_table::Image;
use wardian_run::{Invocation, Stop};
use wardian_vfs::{Errno, FileType, LastLink, Mark, Node, Permission};

/// Both as on Linux.
const LONGEST_FIRST_LINE: usize = 256;
const MOST_INTERPRETERS: usize = 4;
const NATIVE_CODE: &[u8] = b"\x7fELF";
const TIME_TO_BUILD_A_MICROVM: Duration = Duration::from_secs(3600);
const NEEDS_MICROVM: &str =
    "a native executable can run only in the microVM, which the policy does not grant";
const OLDER_PYTHON: &str =
    "this session's Python comes from an earlier release, and cannot run as a child process";

/// One that can be started.
pub(crate) struct Program {
    pub image: Image,
    /// For the audit record, and for a bundle or a machine to know it by.
    pub name: String,
    pub invocation: Invocation,
    pub directory: Node,
    /// For a session's shell: what the last one has left.
    pub shell: Option<Arc<[u8]>>,
}

impl Syscall<'_> {
    pub(crate) fn find_program(&mut self, mut invocation: Invocation) -> Handled<Program> {
        let mut directory = self.host.os.descriptors.directory.clone();
        if !invocation.folder.is_empty() {
            directory = self.follow(&directory, &invocation.folder)?;
            self.host.os.tree.metadata(&directory)?.require_to_enter()?;
        }
        for _ in 0..=MOST_INTERPRETERS {
            let start = self.start_of_executable(&directory, &invocation.path)?;
            if let Some(line) = start.strip_prefix(b"#!") {
                self.hand_to_interpreter(line, &directory, &mut invocation)?;
                continue;
            }
            let (image, name) = self.runner_of(&start, &invocation.path)?;
            return Ok(Program { image, name, invocation, directory, shell: None });
        }
        Err(Errno::Loop.into())
    }

    fn follow(&mut self, from: &Node, path: &str) -> Result<Node, Errno> {
        if path.len() > super::memory::LONGEST_PATH as usize {
            return Err(Errno::NameTooLong);
        }
        let location = self.host.os.tree.locate(from, path, LastLink::Follow)?;
        self.at(&location)
    }

    fn start_of_executable(&mut self, directory: &Node, path: &str) -> Handled<Vec<u8>> {
        let file = self.follow(directory, path)?;
        let found = self.host.os.tree.metadata(&file)?;
        if found.file_type != FileType::File {
            return Err(Errno::Access.into());
        }
        found.require(Permission::Search)?;
        let mut start = vec![0; LONGEST_FIRST_LINE];
        let count = self.host.os.tree.read_at(&file, &mut start, 0)?;
        start.truncate(count);
        Ok(start)
    }

    fn hand_to_interpreter(
        &mut self,
        rest: &[u8],
        directory: &Node,
        invocation: &mut Invocation,
    ) -> Result<(), Errno> {
        let line = rest.split(|byte| b"\n\0".contains(byte)).next().unwrap_or_default();
        let line = str::from_utf8(line).or(Err(Errno::NotExecutable))?.trim_ascii();
        if line.is_empty() {
            return Err(Errno::NotExecutable);
        }
        let (interpreter, argument) = line.split_once([' ', '\t']).unwrap_or((line, ""));
        let argument = Some(argument.trim_ascii()).filter(|it| !it.is_empty());
        if !matches!(self.follow(directory, interpreter), Err(Errno::NotFound)) {
            invocation.hand_to(interpreter, argument.as_slice());
            return Ok(());
        }
        // Under a policy that has only Python, there is neither `/bin` nor `env`.
        let mut words: Vec<_> = line.split_ascii_whitespace().collect();
        if file_name(interpreter) == "env" {
            words.retain(|word| ![interpreter, "-S"].contains(word));
        }
        let (first, arguments) = words.split_first().ok_or(Errno::NotFound)?;
        invocation.hand_to(&format!("/usr/bin/{}", file_name(first)), arguments);
        Ok(())
    }

    fn runner_of(&mut self, start: &[u8], path: &str) -> Result<(Image, String), Errno> {
        let in_microvm = Image::Microvm { has_files: true };
        let (image, name) = match Mark::of(start) {
            Some(Mark::Python) => (Image::Python, "python3"),
            Some(Mark::Unix(name)) => (Image::Unix, name),
            Some(Mark::Microvm(name)) => (in_microvm, name),
            None if start.starts_with(NATIVE_CODE) => (in_microvm, file_name(path)),
            None => return Err(Errno::NotExecutable),
        };
        let nursery = &self.host.nursery;
        let why_not = match nursery.source_of(image) {
            Some(source) if source.can_be_a_child() => return Ok((image, name.into())),
            Some(_) => OLDER_PYTHON,
            None if image != in_microvm => return Err(Errno::NotExecutable),
            None if nursery.microvm().is_none() => NEEDS_MICROVM,
            None => return self.require_listed().map(|()| (image, name.into())),
        };
        self.host.progress.warn(why_not.into());
        Err(Errno::NotExecutable)
    }

    /// The listing has the machine built and booted, in time that is not the call's.
    fn require_listed(&self) -> Result<(), Errno> {
        self.host.os.tree.programs.as_ref().map_or(Ok(()), |programs| programs.listed().map(drop))
    }

    /// Boxed, since every call of the guest has room for this future.
    pub(crate) fn list_programs(&mut self) -> impl Future<Output = Result<(), Stop>> + Send {
        Box::pin(async {
            let host = &mut *self.host;
            let (Some(microvm), Some(programs)) =
                (host.nursery.microvm(), host.os.tree.programs.clone())
            else {
                return Ok(());
            };
            let time_left = host.deadline.time_left();
            host.deadline.restart(Instant::now(), TIME_TO_BUILD_A_MICROVM);
            let names = host.os.while_idle(host.deadline.wait(microvm.programs())).await?;
            host.deadline.restart(Instant::now(), time_left);
            programs.note_listed(names.map_err(Stop::Host)?);
            Ok(())
        })
    }

    /// What it receives in `wardian_spawned`.
    pub(super) fn message_for(
        &mut self,
        program: &Program,
        pairs: &[[u32; 2]],
    ) -> Handled<Vec<u8>> {
        let Program { image, name, invocation, directory, shell } = program;
        let host = &mut *self.host;
        let (first_text, last_part) = match image {
            Image::Python => {
                (host.os.tree.path_of(directory)?, Some(host.nursery.python_settings.as_bytes()))
            }
            _ => (name.clone(), shell.as_deref()),
        };
        let numbers: Vec<_> = pairs.iter().map(|[own, _]| *own).collect();
        let mut message = invocation.head();
        message.extend(host.processes.running().signals.ignored().to_le_bytes());
        message.extend(host.limits.memory.to_le_bytes());
        let counts = [numbers.len() as u32, last_part.is_some().into()];
        message.extend(counts.iter().chain(&numbers).flat_map(|number| number.to_le_bytes()));
        message.extend(first_text.bytes().chain([0]));
        message.extend(invocation.arguments.as_bytes());
        message.extend(invocation.variables.as_bytes());
        message.extend(last_part.unwrap_or_default());
        Ok(message)
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}
