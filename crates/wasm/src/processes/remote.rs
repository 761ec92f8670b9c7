//! A child that stands for a program in the microVM. It has no instance, and passes on its streams,
//! its signals and its changes to the files.
//!
//! - Assumes: only the scheduler polls it, so it is the running process whenever it runs.
//! - Does not trust: that the program's changes fit those that other processes have made meanwhile.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use crate::host_state::{Child, Direction, Failed, Handled, HostState, SharedState};
use crate::process_table::{Activity, Image, Signal};
use wardian_base::Cancel;
use wardian_base::executor::unless_cancelled;
use wardian_data::{Isolation, Stream};
use wardian_run::{
    Invocation, ProgramEnd, ProgramHost, ProgramStreams, RemoteProgram, Shell, Stop,
};
use wardian_vfs::workspace::Conflict;
use wardian_vfs::{Device, Errno, Node, Workspace, identity};

const INPUT: u32 = 0;
const OUTPUT: u32 = 1;
const ERRORS: u32 = 2;
const INPUT_AT_ONCE: usize = 32 << 10;
/// What a shell gives for a program that it has found and cannot run.
const CANNOT_RUN: i32 = 126;
const OVER_QUOTA: &str = "its changes to the files exceed the workspace's quotas, or have a name \
                          that is too long or not UTF-8, so none of them is kept";

pub(crate) fn new_remote_child(
    call: SharedState,
    microvm: Arc<dyn ProgramHost>,
    name: String,
    invocation: Invocation,
) -> Child {
    let cancel = Cancel::new();
    let cancelled = cancel.clone();
    let running = Box::pin(async move {
        let running = waiting_outside(&call, run(&call, microvm, name, invocation));
        (unless_cancelled(Some(&cancelled), running).await, 0)
    });
    Child { running, cancel, snapshot: 0..0, _slot: None }
}

/// Makes each of its waits one of the process, so that the others run meanwhile.
async fn waiting_outside(
    call: &SharedState,
    work: impl Future<Output = wasmtime::Result<()>>,
) -> wasmtime::Result<()> {
    let mut work = pin!(work);
    poll_fn(|_| {
        let waker = call.lock()?.processes.waker();
        let polled = work.as_mut().poll(&mut Context::from_waker(&waker));
        let mut host = call.lock()?;
        host.processes.running().activity = Activity::Waiting;
        host.processes.needs_scheduler = true;
        Poll::Ready(ready!(polled))
    })
    .await
}

async fn run(
    call: &SharedState,
    microvm: Arc<dyn ProgramHost>,
    name: String,
    invocation: Invocation,
) -> wasmtime::Result<()> {
    let program = describe(&mut *call.lock()?, name.clone(), invocation);
    let lent = program.files.clone();
    let place = microvm.isolation();
    let ended = microvm.run_program(program, Box::new(Streams(call.clone()))).await?;

    let mut host = call.lock()?;
    host.processes.running().image = Image::Microvm { has_files: false };
    let status = match ended {
        ProgramEnd::Refused(why) => Err(why),
        ProgramEnd::Ran { status, files, shell } => {
            host.progress.note_program(&name, place);
            host.os.shell.machine = shell.machine;
            take_files(&mut host, &lent, files.as_deref()).map(|()| status)
        }
    };
    match status {
        Ok(status) if let Ok(signal) = Signal::new(status & 0x7F) => Err(signal.into()),
        Ok(status) => Err(Stop::Exit((status >> 8).cast_signed()).into()),
        Err(why) => {
            let message = format!("{} runs in the microVM, but {why}", name.escape_debug());
            if let Err(Failed::Stop(stop)) =
                host.write_to(ERRORS, format!("wardian: {message}\n").as_bytes())
            {
                return Err(stop.into());
            }
            host.progress.warn(message);
            Err(Stop::Exit(CANNOT_RUN).into())
        }
    }
}

fn describe(host: &mut HostState, name: String, invocation: Invocation) -> RemoteProgram {
    host.progress.facts().isolation = Some(Isolation::Mixed);
    let descriptors = &mut host.os.descriptors;
    let has_input = match descriptors.get(INPUT).map(|file| &file.node) {
        Ok(Node::Device(Device::Stdin)) => host.stdin.is_given(),
        Ok(Node::Device(Device::Null)) | Err(_) => false,
        Ok(_) => true,
    };
    RemoteProgram {
        invocation,
        name,
        has_input,
        shares_output: descriptors.file_number(OUTPUT) == descriptors.file_number(ERRORS),
        files: host.os.tree.workspace.lend(),
        shell: Shell { machine: host.os.shell.machine.take(), ..Shell::default() },
        now: host.os.clock.wall(),
        limits: host.limits,
        progress: host.progress.clone(),
    }
}

fn take_files(
    host: &mut HostState,
    lent: &Workspace,
    returned: Option<&Workspace>,
) -> Result<(), String> {
    match host.os.tree.workspace.merge(lent, returned.ok_or(OVER_QUOTA)?) {
        Ok(()) => Ok(()),
        Err(Conflict::OverQuota) => Err(OVER_QUOTA.into()),
        Err(Conflict::BothChanged(name)) => Err(format!(
            "another process changed {name:?} while it did too, so none of its changes is kept"
        )),
    }
}

struct Streams(SharedState);

impl ProgramStreams for Streams {
    fn peek(&self) -> Poll<Result<Vec<u8>, Stop>> {
        match peek(&mut *self.0.lock()?) {
            Ok(bytes) => Poll::Ready(Ok(bytes)),
            Err(Failed::Errno(Errno::Again)) => Poll::Pending,
            Err(Failed::Errno(_)) => Poll::Ready(Ok(Vec::new())),
            Err(Failed::Stop(stop)) => Poll::Ready(Err(stop)),
        }
    }

    fn consume(&self, count: usize) -> Result<(), Stop> {
        match consume(&mut *self.0.lock()?, count.min(INPUT_AT_ONCE)) {
            Err(Failed::Stop(stop)) => Err(stop),
            _ => Ok(()),
        }
    }

    fn write(&self, stream: Stream, bytes: &[u8]) -> Result<Result<usize, Errno>, Stop> {
        let fd = if stream == Stream::Stdout { OUTPUT } else { ERRORS };
        match self.0.lock()?.write_to(fd, bytes) {
            Ok(count) => Ok(Ok(count)),
            Err(Failed::Errno(errno)) => Ok(Err(errno)),
            Err(Failed::Stop(stop)) => Err(stop),
        }
    }

    fn take_signal(&self) -> Result<Option<u32>, Stop> {
        let mut host = self.0.lock()?;
        let pending = &mut host.processes.running().signals.pending;
        let lowest = (*pending != 0).then(|| pending.trailing_zeros());
        *pending &= pending.wrapping_sub(1);
        Ok(lowest)
    }
}

fn peek(host: &mut HostState) -> Handled<Vec<u8>> {
    let (node, offset) = host.start_of_transfer(Direction::Read, INPUT)?;
    let next = match node {
        Node::Device(Device::Stdin) => host.peek_input()?,
        Node::Pipe(id) => {
            host.processes.listen_to(identity(&node));
            host.os.descriptors.pipe(id)?.peek()?
        }
        _ => {
            let mut bytes = vec![0; INPUT_AT_ONCE];
            let count = host.read(&node, &mut bytes, offset)?;
            bytes.truncate(count);
            return Ok(bytes);
        }
    };
    Ok(next[..next.len().min(INPUT_AT_ONCE)].to_vec())
}

fn consume(host: &mut HostState, count: usize) -> Handled {
    let (node, offset) = host.start_of_transfer(Direction::Read, INPUT)?;
    let count = host.read(&node, &mut vec![0; count], offset)?;
    host.os.descriptors.get(INPUT)?.offset = offset.saturating_add(count as u64);
    Ok(())
}
