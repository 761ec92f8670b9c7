//! One command, from its setup to its last file.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, PipeWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::fchown;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{PoisonError, mpsc};
use std::thread;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::changes::Known;
use crate::files::{self, USER, WORK};
use crate::frame::{self, Kind, Setup};
use crate::port::{Frames, Outbox, Port};
use crate::program::{self, Program};
use crate::shell::{self, Variables};
use crate::system;

const SCRIPT: &str = "/run/command";
// runner.py has the same two paths.
const PYTHON_REQUEST: &str = "/run/request";
const PYTHON_REPLY: &str = "/run/reply";

const PROGRAM: &str = "/run/program";

/// Output survives a kill, and bytecode does not come back among the artifacts.
pub const FOR_PYTHON: [(&str, &str); 2] =
    [("PYTHONUNBUFFERED", "1"), ("PYTHONDONTWRITEBYTECODE", "1")];

#[derive(Clone, Copy, Default, PartialEq)]
enum Work {
    #[default]
    Script,
    /// A script that goes on from the session's last.
    ScriptInSession,
    Python,
    Program,
}

#[derive(Default)]
struct Prepared {
    control_group: String,
    variables: Variables,
    arguments: Vec<Vec<u8>>,
    work: Work,
    has_input: bool,
}

pub fn serve(port: &Port, frames: &Frames, known: &mut Known) -> io::Result<()> {
    let prepared = prepare(port, frames, known)?;
    let status = run(port, frames, &prepared)?;

    let read = |name: &str| {
        fs::read_to_string(format!("{}/{name}", prepared.control_group)).unwrap_or_default()
    };
    let number = |text: Option<&str>| text.and_then(|text| text.trim().parse().ok()).unwrap_or(0);
    let kills =
        number(read("memory.events").lines().find_map(|line| line.strip_prefix("oom_kill ")));
    port.send(
        Kind::Exit,
        &frame::write_numbers(&[status as u64, kills, number(Some(&read("memory.peak")))]),
    )?;
    let mut out = Outbox::new(Some(port));
    if prepared.work == Work::Python {
        out.send(Kind::Python, &[])?;
        out.send_data(|| File::open(PYTHON_REPLY))?;
    }
    if prepared.work == Work::ScriptInSession
        && let Some(kept) = shell::collect(prepared.variables)
    {
        out.send(Kind::Shell, &kept)?;
    }
    let last = known.send_changes(&mut out).map_or(Kind::Incomplete, |()| Kind::Done);
    out.send(last, &[]).and_then(|()| out.flush())?;
    let _ = fs::remove_dir(prepared.control_group);
    Ok(())
}

fn next(frames: &Frames) -> io::Result<(Kind, Vec<u8>)> {
    frames.lock().unwrap_or_else(PoisonError::into_inner).recv().map_err(io::Error::other)
}

fn prepare(port: &Port, frames: &Frames, known: &mut Known) -> io::Result<Prepared> {
    let variables = FOR_PYTHON.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let mut prepared = Prepared { variables, ..Prepared::default() };
    let mut file = None;
    loop {
        let (kind, payload) = next(frames)?;
        if kind != Kind::Data {
            file = None;
        }
        match kind {
            Kind::Setup => (prepared.control_group, prepared.has_input) = set_up(&payload, known)?,
            Kind::Variable => prepared.variables.extend(shell::split_variable(&payload)),
            Kind::File => file = Some(files::make_file(files::as_path(&payload))?),
            Kind::Ready => {
                // The host made these changes, so it is not told of them.
                known.send_changes(&mut Outbox::new(None))?;
                port.send(Kind::Ready, &[])?;
            }
            Kind::Shell => {
                shell::prepare(&payload)?;
                prepared.work = Work::ScriptInSession;
            }
            Kind::Program => {
                file = Some(File::create(PROGRAM)?);
                prepared.work = Work::Program;
            }
            Kind::Script => file = Some(File::create(SCRIPT)?),
            Kind::Python => {
                files::make_file(PYTHON_REPLY)?;
                file = Some(File::create(PYTHON_REQUEST)?);
                prepared.work = Work::Python;
            }
            Kind::Data => file.as_mut().ok_or(io::ErrorKind::InvalidData)?.write_all(&payload)?,
            Kind::Run => {
                prepared.arguments = payload.split(|byte| *byte == 0).map(Vec::from).collect();
                prepared.arguments.pop();
                return Ok(prepared);
            }
            change => files::apply(change, &payload)?,
        }
    }
}

/// Returns the new control group's folder, and whether the command has input.
fn set_up(payload: &[u8], known: &mut Known) -> io::Result<(String, bool)> {
    let (setup, entropy): (Setup, _) =
        frame::read_numbers(payload).ok_or(io::ErrorKind::InvalidData)?;
    let [time, memory, bytes, entries, processes, is_in_session, goes_on, has_input] = setup;
    system::reseed(entropy)?;
    system::set_time(time)?;
    if goes_on == 0 {
        files::mount_fresh(bytes, entries)?;
        known.start(is_in_session != 0)?;
    } else {
        files::clear_shared_memory()?;
    }
    let group = format!(
        "/sys/fs/cgroup/{}",
        SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos()
    );
    fs::create_dir(&group)?;
    fs::write(format!("{group}/memory.max"), memory.to_string())?;
    fs::write(format!("{group}/pids.max"), processes.to_string())?;
    Ok((group, has_input != 0))
}

/// Gives its status, as `waitpid` does.
fn run(port: &Port, frames: &Frames, prepared: &Prepared) -> io::Result<i32> {
    let description = (prepared.work == Work::Program).then(|| fs::read(PROGRAM)).transpose()?;
    let program = description.as_deref().and_then(Program::read);
    let [(stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr), (ending, is_running)] =
        [io::pipe()?, io::pipe()?, io::pipe()?, io::pipe()?];
    // So that the command can open /dev/stdout and the like.
    for pipe in [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()] {
        fchown(pipe, Some(USER), Some(USER))?;
    }
    let start = |mut command: Command| {
        // Given a pipe, `rg` and the like would read that, and not the files.
        let stdin = if prepared.has_input { stdin.try_clone()?.into() } else { Stdio::null() };
        let shares_output = program.as_ref().is_some_and(|program| program.shares_output);
        let stderr = if shares_output { &stdout } else { &stderr };
        command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        confine(&mut command, &prepared.control_group)?;
        command.spawn().map(|child| child.id())
    };
    let child = match &program {
        Some(program) => start(program.command()).or_else(|why| start(program.refusal(&why)))?,
        None => start(script_command(prepared))?,
    };
    drop((stdout, stderr));
    let kill_all = || fs::write(format!("{}/cgroup.kill", prepared.control_group), "1");
    let [is_stdout_unread, is_stderr_unread] = &[false, false].map(AtomicBool::new);

    thread::scope(|threads| {
        threads.spawn(|| port.send_all(Kind::Stdout, from_stdout, is_stdout_unread));
        threads.spawn(|| port.send_all(Kind::Stderr, from_stderr, is_stderr_unread));
        let (feed, fed) = mpsc::channel();
        if program.is_some() {
            threads.spawn(|| program::feed(port, (stdin, to_stdin), fed, &ending));
        } else {
            drop(stdin);
            threads.spawn(|| write_stdin(to_stdin, fed));
        }
        // The host ends every command with one Stop, at its deadline or in answer to ours.
        threads.spawn(move || {
            loop {
                match next(frames).as_ref().map(|(kind, payload)| (kind, &payload[..])) {
                    Ok((Kind::Stdin, bytes)) => _ = feed.send(bytes.to_vec()),
                    Ok((Kind::Signal, &[signal])) => _ = system::send_signal(child, signal),
                    Ok((Kind::Unread, &[kind])) if kind == Kind::Stdout as u8 => {
                        is_stdout_unread.store(true, Ordering::Relaxed)
                    }
                    Ok((Kind::Unread, _)) => is_stderr_unread.store(true, Ordering::Relaxed),
                    _ => return kill_all(),
                }
            }
        });
        let status = loop {
            let (ended, status) = system::wait_for_any()?;
            if ended == child {
                break status;
            }
        };
        // A background process would keep the pipes open, and hold up the answer.
        kill_all()?;
        port.send(Kind::Stop, &[])?;
        while system::wait_for_any().is_ok() {}
        drop(is_running);
        Ok(status)
    })
}

fn write_stdin(mut pipe: PipeWriter, chunks: mpsc::Receiver<Vec<u8>>) -> io::Result<()> {
    chunks.iter().take_while(|chunk| !chunk.is_empty()).try_for_each(|chunk| pipe.write_all(&chunk))
}

fn script_command(prepared: &Prepared) -> Command {
    let words: &[&str] = match prepared.work {
        Work::Python => &["/usr/bin/python3", "/run/runner.py"],
        Work::ScriptInSession => &["/bin/bash", "-c", shell::COMMAND, SCRIPT],
        Work::Script | Work::Program => &["/bin/bash", SCRIPT],
    };
    let mut command = Command::new(words[0]);
    let text = OsStr::from_bytes;
    command.args(&words[1..]).args(prepared.arguments.iter().map(|argument| text(argument)));
    command
        .env_clear()
        .envs(prepared.variables.iter().map(|(name, value)| (text(name), text(value))));
    command.current_dir(WORK);
    command
}

fn confine(command: &mut Command, control_group: &str) -> io::Result<()> {
    let mut members = File::options().write(true).open(format!("{control_group}/cgroup.procs"))?;
    let enter = move || {
        members.write_all(b"0")?;
        system::set_niceness(0)?;
        system::become_user(USER)
    };
    // SAFETY: `enter` makes only system calls, and so neither allocates nor takes a lock.
    unsafe { command.pre_exec(enter) };
    Ok(())
}
