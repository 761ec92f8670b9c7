//! A shell command in process. The host takes the first process's place, and bash is its child. So
//! the shell can become another program, and a crash is only a signal.
//!
//! - Assumes: the call has the bundle `unix`.
//! - Does not trust: that the shell ends, or leaves anything for the session.

use std::time::Duration;

use super::host_state::{Failed, HostState, SharedState};
use super::process_table::Selection;
use super::wasi::{Beginning, GuestMemory, Syscall};
use wardian_base::executor::yield_now;
use wardian_base::{Error, ErrorKind};
use wardian_data::{Outcome, Status};
use wardian_run::{
    ClaimedOutcome, End, Invocation, Job, Stop, Texts, exit_code_of, explain_exit_code,
};
use wardian_vfs::{Device, Errno, Pid};

const BASH: &str = "/usr/bin/bash";
/// What the shell has left running gets so many more turns, unless it waits. That lets the likes of
/// `>(tee log)` finish.
const LAST_TURNS: u32 = 100;
const DEADLOCK: &str = "every process of the command waits for another, so it would never end";
const LOST_SHELL: &str = "the working directory, variables and functions are as before this \
                          command: the shell was killed, or they take over 128KiB";

/// Takes the place of the first process, and replies as that would.
pub(super) async fn run(call: &SharedState, job: &Job, arguments: Texts) -> wasmtime::Result<()> {
    let shell = start_shell(call, job, arguments).await?;
    let status = loop {
        yield_now().await;
        let processes = &mut call.lock()?.processes;
        if let Ok(Some((_, ended))) = processes.reap(Selection::One(shell)) {
            break Some(ended.status);
        } else if processes.wait(None).is_err() {
            break None;
        }
    };
    for _ in 0..LAST_TURNS {
        if !pass_the_turn(&mut *call.lock()?) {
            break;
        }
        yield_now().await;
    }
    let mut host = call.lock()?;
    let outcome = match status {
        Some(status) => conclude(&mut host, job, status),
        None => Outcome::failed(Status::Timeout, "Deadlock", DEADLOCK),
    };
    host.reply = Some(ClaimedOutcome { outcome, need: None });
    Ok(())
}

async fn start_shell(call: &SharedState, job: &Job, arguments: Texts) -> Result<Pid, Stop> {
    let mut host = call.lock()?;
    let variables = host.nursery.computer.as_ref().map(|computer| computer.variables.clone());
    let invocation = Invocation::new(BASH, arguments, variables.unwrap_or_default());
    let kept = matches!(job.end, End::Keep(_)).then(|| host.os.shell.environment.clone());
    // The policy does not count the call's first process, which the shell really is.
    host.processes.most_children += 1;
    let memory = GuestMemory::new(&mut []);
    let mut own = Syscall { memory, host: &mut host, call, fuel_left: 0 };
    let started = async {
        let mut program = own.find_program(invocation)?;
        program.shell = kept;
        own.start_child(Beginning::Program(program), &[[0, 0], [1, 1], [2, 2]]).await
    };
    let shell = started.await.map_err(|failed| match failed {
        Failed::Stop(stop) => stop,
        Failed::Errno(Errno::NoMemory) => Stop::OutOfMemory,
        Failed::Errno(errno) => {
            Stop::Host(Error::new(ErrorKind::Engine, format!("cannot start bash: {errno:?}")))
        }
    })?;
    let input = if host.stdin.is_given() { Device::Stdin } else { Device::Null };
    host.os.descriptors.give_streams(shell, input);
    Ok(shell)
}

/// Says whether any child can use it.
fn pass_the_turn(host: &mut HostState) -> bool {
    host.processes.is_busy(host.os.clock.elapsed())
        && host.processes.wait(Some(Duration::ZERO)).is_ok()
}

fn conclude(host: &mut HostState, job: &Job, status: u32) -> Outcome {
    let code = exit_code_of(status);
    let mut outcome = match code {
        0 => Outcome::new(Status::Ok),
        _ if host.a_child_was_refused_memory => return Outcome::out_of_memory(&host.limits),
        _ => Outcome::exited(code.into()),
    };
    outcome.warnings.extend(explain_exit_code(code));
    match (&job.end, host.kept_shell.take()) {
        (End::ShutDown, _) => {}
        (End::Keep(_), Some(kept)) => host.os.shell.environment = kept,
        (End::Keep(_), None) => outcome.warnings.push(LOST_SHELL.into()),
    }
    outcome
}
