//! Takes in what the agent says about a command.
//!
//! - Assumes: a payload's length has been checked.
//! - Does not trust: every frame's kind, order and contents.

use wardian_guest_linux::frame::{self, Kind};

use super::file_frames;
use wardian_data::policy::Limits;
use wardian_data::{Listener, Stream};
use wardian_run::{Capture, Stop};
use wardian_vfs::workspace::{InodeId, Timestamp};
use wardian_vfs::{Errno, Fault, Workspace};

/// The frames of a Python reply hold a value, its `repr`, and some text.
const REPLY_SLACK: u64 = 1 << 20;

pub struct AgentReport {
    pub stdout: Capture,
    pub stderr: Capture,
    pub exit: Option<Exit>,
    pub python_reply: Vec<u8>,
    /// The shell's working directory and variables at its end.
    pub environment: Option<Vec<u8>>,
    pub is_done: bool,
    /// Set once a change could not be taken, after which none is.
    pub has_lost_files: bool,
    largest_reply: u64,
    target: Target,
    now: Timestamp,
}

pub struct Exit {
    /// As `waitpid` gives it.
    pub status: u32,
    pub lacked_memory: bool,
    pub peak_memory: u64,
}

impl Exit {
    pub fn code(&self) -> u8 {
        wardian_run::exit_code_of(self.status)
    }
}

enum Target {
    Nothing,
    PythonReply,
    File(InodeId, u64),
}

impl AgentReport {
    pub fn new(limits: &Limits, listener: Option<Listener>, now: Timestamp) -> Self {
        Self {
            stdout: Capture::new(Stream::Stdout, limits.output, listener.clone()),
            stderr: Capture::new(Stream::Stderr, limits.output, listener),
            exit: None,
            python_reply: Vec::new(),
            environment: None,
            is_done: false,
            has_lost_files: false,
            largest_reply: 2 * limits.value + REPLY_SLACK,
            target: Target::Nothing,
            now,
        }
    }

    pub fn take(
        &mut self,
        kind: Kind,
        payload: &[u8],
        workspace: &mut Workspace,
    ) -> Result<(), Stop> {
        let nonsense = || Stop::Misbehaved(format!("its agent sent an unexpected {kind:?} frame"));
        match (kind, self.exit.is_some()) {
            (Kind::Stdout, false) => self.stdout.write(payload).map_err(Stop::Host)?,
            (Kind::Stderr, false) => self.stderr.write(payload).map_err(Stop::Host)?,
            (Kind::Stop, false) => {}
            (Kind::Exit, false) => {
                let ([status, kills, peak_memory], _) =
                    frame::read_numbers(payload).ok_or_else(nonsense)?;
                self.exit = Some(Exit {
                    status: status as u32 & 0xFF7F,
                    lacked_memory: kills > 0,
                    peak_memory,
                });
            }
            (Kind::Python, true) => self.target = Target::PythonReply,
            (Kind::Data, true) if matches!(self.target, Target::PythonReply) => {
                if (self.python_reply.len() + payload.len()) as u64 > self.largest_reply {
                    return Err(nonsense());
                }
                self.python_reply.extend(payload);
            }
            (Kind::Shell, true) => self.environment = Some(payload.into()),
            (Kind::Incomplete, true) => (self.has_lost_files, self.is_done) = (true, true),
            (
                Kind::Removed
                | Kind::Folder
                | Kind::File
                | Kind::Data
                | Kind::SymbolicLink
                | Kind::HardLink
                | Kind::Attributes,
                true,
            ) => {
                match self.change(kind, payload, workspace) {
                    Ok(()) => {}
                    // The rest would only be refused too, and a sparse file could make it endless.
                    Err(Fault::Guest(_)) => (self.has_lost_files, self.is_done) = (true, true),
                    Err(Fault::Host(cause)) => {
                        return Err(Stop::Host(wardian_base::Error::io(
                            "use the workspace on disk",
                        )(cause)));
                    }
                }
            }
            (Kind::Done, true) => self.is_done = true,
            _ => return Err(nonsense()),
        }
        Ok(())
    }

    fn change(
        &mut self,
        kind: Kind,
        payload: &[u8],
        workspace: &mut Workspace,
    ) -> Result<(), Fault> {
        if kind == Kind::Data {
            let Target::File(id, offset) = self.target else { return Err(Errno::Invalid.into()) };
            self.target = Target::File(id, offset + payload.len() as u64);
            return workspace.write_at(id, payload, offset, self.now).or_else(|fault| {
                // Part of a file must not pass for the whole.
                workspace.set_size(id, 0, self.now).and(Err(fault))
            });
        }
        let file = file_frames::apply((kind, payload), workspace, self.now)?;
        self.target = file.map_or(Target::Nothing, |id| Target::File(id, 0));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use wardian_data::Policy;

    fn after_exit(frames: &[(Kind, &[u8])]) -> (Result<(), Stop>, AgentReport, Workspace) {
        let mut policy = Policy::default();
        policy.workspace.size = 10;
        policy.limits.value = 1024;
        let mut report = AgentReport::new(&policy.limits, None, 0);
        let mut workspace = Workspace::new(&policy.workspace, 0);
        let mut all = [(Kind::Exit, &[0; 24][..])].into_iter().chain(frames.iter().copied());
        (
            all.try_for_each(|(kind, payload)| report.take(kind, payload, &mut workspace)),
            report,
            workspace,
        )
    }

    #[test]
    fn a_bad_name_or_too_much_data_is_not_taken() {
        for name in [
            &b"work/../up"[..],
            b"work//etc/passwd",
            b"etc/f",
            b"work/absent/f",
            b"work/\xff",
            b"work",
        ] {
            let (_, report, workspace) = after_exit(&[(Kind::File, name), (Kind::Data, b"x")]);
            assert!(report.has_lost_files && workspace.list(|_| true).files.is_empty());
        }
        let (_, report, workspace) = after_exit(&[
            (Kind::File, b"work/f"),
            (Kind::Data, b"123456"),
            (Kind::Data, b"123456"),
        ]);
        assert_eq!((report.has_lost_files, workspace.space().1), (true, 0));
    }

    #[test]
    fn a_link_is_never_followed_and_a_folder_gets_no_second_name() {
        let start = [(Kind::Folder, &b"work/real"[..]), (Kind::SymbolicLink, b"work/link\0real")];
        assert!(!after_exit(&start).1.has_lost_files);
        for last in [
            (Kind::File, &b"work/link/f"[..]),
            (Kind::File, b"work/link"),
            (Kind::HardLink, b"work/real/loop\0work"),
            (Kind::HardLink, b"work/other\0work/real"),
            (Kind::Removed, b"work"),
            (Kind::Attributes, b"short"),
        ] {
            let (_, report, workspace) = after_exit(&[&start[..], &[last]].concat());
            assert!(report.has_lost_files && workspace.list(|_| true).files.is_empty(), "{last:?}");
        }
    }

    #[test]
    fn a_frame_out_of_place_or_beyond_its_size_ends_the_run() {
        let flood =
            [[(Kind::Python, &[][..])].as_slice(), &[(Kind::Data, &[0; 100_000][..]); 11]].concat();
        for frames in [
            &[(Kind::Exit, &[0; 24][..])][..],
            &[(Kind::Run, b"")],
            &[(Kind::Stdout, b"late")],
            &flood,
        ] {
            assert!(matches!(after_exit(frames).0, Err(Stop::Misbehaved(_))));
        }
        assert_eq!(frame::read_header([Kind::Data as u8, 0, 0, 0, 1]), None);
    }
}
