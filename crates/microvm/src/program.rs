//! Runs one program for a call whose other processes are in WebAssembly.
//!
//! - Assumes: the call ends it at the deadline, and polls all of it whenever any part may go on.
//! - Does not trust: the agent's frames, and how much it says that the program has read.

use std::collections::{BTreeSet, VecDeque};
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Poll, ready};

use tokio::io::{BufReader, BufWriter};
use wardian_guest_linux::frame::{self, Kind};

use super::clones::run_own;
use super::connection::{FromAgent, ToAgent, connect, host, read_frame, send_data, send_now};
use super::report::AgentReport;
use super::setup::{Files, Setup};
use super::{HAS_MOUNTS, MicrovmBackend, file_frames};
use wardian_base::executor::{BoxFuture, race, yield_now};
use wardian_base::lock::lock;
use wardian_base::{Error, Result};
use wardian_data::{Isolation, Stream};
use wardian_run::{ProgramEnd, ProgramHost, ProgramStreams, RemoteProgram, Stop, Texts};
use wardian_vfs::{Errno, Workspace};

const LIST_PROGRAMS: &str = r"printf '%s\n' /usr/local/bin/* /usr/bin/* /bin/*";
const HAS_DESCRIPTORS: &str =
    "only its standard streams reach there, and not what /dev/fd has; use a file";

impl ProgramHost for MicrovmBackend {
    fn isolation(&self) -> Isolation {
        self.boundary()
    }

    fn programs(self: Arc<Self>) -> BoxFuture<Result<BTreeSet<String>>> {
        Box::pin(async move {
            let turn = self.turns.take().await?;
            let listing = self.on_a_thread(move |clones| {
                let _turn = turn;
                let listed = run_own(clones.take()?.agent(), LIST_PROGRAMS, Files::Once);
                listed.map_err(Error::io("list the microVM's programs"))
            });
            let paths = listing.await?;
            self.clones.refill();
            let names = paths.lines().filter_map(|path| path.rsplit('/').next());
            Ok(names
                .filter(|name| !["*", "", ".", ".."].contains(name))
                .map(String::from)
                .collect())
        })
    }

    fn run_program(
        self: Arc<Self>,
        program: RemoteProgram,
        streams: Box<dyn ProgramStreams>,
    ) -> BoxFuture<Result<ProgramEnd, Stop>> {
        Box::pin(async move { self.run_one(program, &*streams).await })
    }
}

impl MicrovmBackend {
    async fn run_one(
        &self,
        program: RemoteProgram,
        streams: &dyn ProgramStreams,
    ) -> Result<ProgramEnd, Stop> {
        if let Some(why) = obstacle(&program) {
            return Ok(ProgramEnd::Refused(why.into()));
        }
        let description = describe(&program);
        let RemoteProgram { has_input, mut files, mut shell, limits, progress, .. } = program;
        // In this order, so that the VM is gone before its turn is.
        let (_turn, vm, held) = self.start(&mut shell).await.map_err(Stop::Host)?;
        self.warnings().into_iter().for_each(|warning| progress.warn(warning));
        let state = if held.is_some() { Files::Continued } else { Files::First };
        let changes = match file_frames::changes(&files, &held.unwrap_or_else(|| files.emptied())) {
            Ok(changes) => changes,
            Err(why) => return Ok(ProgramEnd::Refused(why)),
        };

        let mut socket = connect(vm.agent()).map_err(host("talk to the microVM"))?;
        let (from, to) = socket.split();
        let mut from = BufReader::new(from);
        let mut to = BufWriter::new(to);
        let policy = &self.clones.policy;
        let setup = Setup { policy, memory: limits.memory, has_input, files: state, changes };
        setup.send(&mut files, &mut from, &mut to).await?;
        send_data(&mut to, Kind::Program, &description).await?;
        send_now(&mut to, Kind::Run, &[]).await?;

        let mut report = AgentReport::new(&limits, None, program.now);
        let input = if has_input { Input::Wanted } else { Input::Ended };
        let relay = Relay { streams, state: Mutex::new(Owed { input, frames: VecDeque::new() }) };
        race(relay.receive(&mut from, &mut report, &mut files), relay.send(&mut to)).await?;

        let exit =
            report.exit.ok_or_else(|| Stop::Misbehaved("its agent gave no status".into()))?;
        if exit.lacked_memory && exit.status != 0 {
            return Err(Stop::OutOfMemory);
        }
        let files = Some(files).filter(|_| !report.has_lost_files);
        if let Some(files) = &files {
            self.paused.keep((vm, files.clone()), &mut shell);
        }
        self.clones.refill();
        Ok(ProgramEnd::Ran { status: exit.status, files: files.map(Box::new), shell })
    }
}

fn obstacle(program: &RemoteProgram) -> Option<&'static str> {
    let is_descriptor = |text: &[u8]| {
        let number = String::from_utf8_lossy(text).rsplit_once("/dev/fd/")?.1.parse::<u32>().ok();
        number.filter(|number| *number > 2)
    };
    if program.files.has_mounts() {
        Some(HAS_MOUNTS)
    } else {
        program.invocation.arguments.iter().find_map(is_descriptor).map(|_| HAS_DESCRIPTORS)
    }
}

fn describe(program: &RemoteProgram) -> Vec<u8> {
    let invocation = &program.invocation;
    let count = invocation.arguments.iter().count() as u64;
    let numbers: frame::Program = [invocation.mask.into(), program.shares_output.into(), count];
    let names = Texts::from_iter([&invocation.path, &program.name, &invocation.folder]);
    let texts = [&names, &invocation.arguments, &invocation.variables].map(Texts::as_bytes);
    [frame::write_numbers(&numbers), texts.concat()].concat()
}

/// Passes the streams on, in both directions at once.
struct Relay<'a> {
    streams: &'a dyn ProgramStreams,
    state: Mutex<Owed>,
}

/// What the agent is still to be sent.
struct Owed {
    input: Input,
    frames: VecDeque<(Kind, Vec<u8>)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Input {
    Wanted,
    /// So many bytes have been sent, and are unread on this side until the program has taken them.
    Offered(usize),
    Ended,
}

impl Relay<'_> {
    async fn receive(
        &self,
        from: &mut FromAgent<'_>,
        report: &mut AgentReport,
        files: &mut Workspace,
    ) -> Result<(), Stop> {
        let mut unread = Vec::new();
        let mut has_ended = false;
        while !report.is_done {
            let (kind, payload) = read_frame(from).await?;
            match kind {
                _ if report.exit.is_some() => report.take(kind, &payload, files)?,
                Kind::Stdout | Kind::Stderr if unread.contains(&kind) => {}
                Kind::Stdout | Kind::Stderr => {
                    if !self.write(kind, &payload).await? {
                        unread.push(kind);
                        if !has_ended {
                            lock(&self.state).frames.push_back((Kind::Unread, vec![kind as u8]));
                        }
                    }
                }
                Kind::Taken => self.note_taken(&payload)?,
                Kind::Stop if !has_ended => {
                    has_ended = true;
                    lock(&self.state).frames.push_back((Kind::Stop, Vec::new()));
                }
                _ => report.take(kind, &payload, files)?,
            }
            yield_now().await;
        }
        Ok(())
    }

    /// Says whether anybody still reads.
    async fn write(&self, kind: Kind, mut bytes: &[u8]) -> Result<bool, Stop> {
        let stream = if kind == Kind::Stdout { Stream::Stdout } else { Stream::Stderr };
        poll_fn(|_| {
            while !bytes.is_empty() {
                match self.streams.write(stream, bytes)? {
                    Ok(count) => bytes = &bytes[count..],
                    Err(Errno::Again) => return Poll::Pending,
                    Err(_) => return Poll::Ready(Ok(false)),
                }
            }
            Poll::Ready(Ok(true))
        })
        .await
    }

    fn note_taken(&self, payload: &[u8]) -> Result<(), Stop> {
        let input = lock(&self.state).input;
        let (Some(([taken], _)), Input::Offered(offered)) = (frame::read_numbers(payload), input)
        else {
            return Err(Stop::Misbehaved("its agent took input that it had not been sent".into()));
        };
        lock(&self.state).input =
            if taken == offered as u64 { Input::Wanted } else { Input::Ended };
        self.streams.consume(offered.min(taken as usize))
    }

    /// It never ends well, so that `receive` does. Nothing may follow the `Stop`.
    async fn send(&self, to: &mut ToAgent<'_>) -> Result<(), Stop> {
        loop {
            let (kind, payload) = poll_fn(|_| self.next_frame()).await?;
            send_now(to, kind, &payload).await?;
            if kind == Kind::Stop {
                return std::future::pending().await;
            }
        }
    }

    fn next_frame(&self) -> Poll<Result<(Kind, Vec<u8>), Stop>> {
        let (owed, input) = {
            let mut state = lock(&self.state);
            (state.frames.pop_front(), state.input)
        };
        if let Some(frame) = owed {
            return Poll::Ready(Ok(frame));
        } else if let Some(signal) = self.streams.take_signal()? {
            return Poll::Ready(Ok((Kind::Signal, vec![signal as u8])));
        } else if input != Input::Wanted {
            return Poll::Pending;
        }
        let bytes = ready!(self.streams.peek())?;
        lock(&self.state).input =
            if bytes.is_empty() { Input::Ended } else { Input::Offered(bytes.len()) };
        Poll::Ready(Ok((Kind::Stdin, bytes)))
    }
}
