//! One command, from its setup to its last file.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, PipeWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::fchown;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{PoisonError, mpsc};
use std::thread;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::changes::Known;
use crate::files::{self, USER, WORK};
use crate::frame::{self, Kind, Setup};
use crate::port::{Frames, Outbox, Port};
use crate::shell::{self, Variables};
use crate::system;

const SCRIPT: &str = "/run/command";
// runner.py has the same two paths.
const PYTHON_REQUEST: &str = "/run/request";
const PYTHON_REPLY: &str = "/run/reply";

const VARIABLES: [(&str, &str); 6] = [
    ("PATH", "/usr/local/bin:/usr/bin:/bin"),
    ("HOME", WORK),
    ("USER", "sandbox"),
    ("LANG", "C.UTF-8"),
    // Output survives a kill, and bytecode does not come back among the artifacts.
    ("PYTHONUNBUFFERED", "1"),
    ("PYTHONDONTWRITEBYTECODE", "1"),
];

#[derive(Default)]
struct Prepared {
    control_group: String,
    variables: Variables,
    arguments: Vec<Vec<u8>>,
    is_python: bool,
    keeps_shell: bool,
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
    let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0));
    port.send(
        Kind::Exit,
        &frame::write_numbers(&[code as u64, kills, number(Some(&read("memory.peak")))]),
    )?;
    let mut out = Outbox::new(Some(port));
    if prepared.is_python {
        out.send(Kind::Python, &[])?;
        out.send_data(|| File::open(PYTHON_REPLY))?;
    }
    if let Some(kept) = prepared.keeps_shell.then(|| shell::collect(prepared.variables)).flatten() {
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
    let variables = VARIABLES.iter().map(|&(name, value)| (name.into(), value.into())).collect();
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
            Kind::Shell => prepared.keeps_shell = shell::prepare(&payload).map(|()| true)?,
            Kind::Script => file = Some(File::create(SCRIPT)?),
            Kind::Python => {
                files::make_file(PYTHON_REPLY)?;
                file = Some(File::create(PYTHON_REQUEST)?);
                prepared.is_python = true;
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

fn run(port: &Port, frames: &Frames, prepared: &Prepared) -> io::Result<ExitStatus> {
    let [(stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr)] =
        [io::pipe()?, io::pipe()?, io::pipe()?];
    // So that the command can open /dev/stdout and the like.
    for pipe in [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()] {
        fchown(pipe, Some(USER), Some(USER))?;
    }
    // Given a pipe, `rg` and the like would read that, and not the files.
    let stdin = if prepared.has_input { stdin.into() } else { Stdio::null() };
    let child = command(prepared)?.stdin(stdin).stdout(stdout).stderr(stderr).spawn()?.id();
    let kill_all = || fs::write(format!("{}/cgroup.kill", prepared.control_group), "1");

    thread::scope(|threads| {
        threads.spawn(|| port.send_all(Kind::Stdout, from_stdout));
        threads.spawn(|| port.send_all(Kind::Stderr, from_stderr));
        let (feed, fed) = mpsc::channel();
        threads.spawn(move || write_stdin(to_stdin, fed));
        // The host ends every command with one Stop, at its deadline or in answer to ours.
        threads.spawn(move || {
            while let Ok((Kind::Stdin, bytes)) = next(frames) {
                let _ = feed.send(bytes);
            }
            kill_all()
        });
        let status = loop {
            let (ended, status) = system::wait_for_any()?;
            if ended == child {
                break ExitStatus::from_raw(status);
            }
        };
        // A background process would keep the pipes open, and hold up the answer.
        kill_all()?;
        port.send(Kind::Stop, &[])?;
        while system::wait_for_any().is_ok() {}
        Ok(status)
    })
}

fn write_stdin(mut pipe: PipeWriter, chunks: mpsc::Receiver<Vec<u8>>) -> io::Result<()> {
    chunks.iter().take_while(|chunk| !chunk.is_empty()).try_for_each(|chunk| pipe.write_all(&chunk))
}

fn command(prepared: &Prepared) -> io::Result<Command> {
    let words: &[&str] = match (prepared.is_python, prepared.keeps_shell) {
        (true, _) => &["/usr/bin/python3", "/run/runner.py"],
        (false, true) => &["/bin/bash", "-c", shell::COMMAND, SCRIPT],
        (false, false) => &["/bin/bash", SCRIPT],
    };
    let mut command = Command::new(words[0]);
    let text = OsStr::from_bytes;
    command.args(&words[1..]).args(prepared.arguments.iter().map(|argument| text(argument)));
    command
        .env_clear()
        .envs(prepared.variables.iter().map(|(name, value)| (text(name), text(value))));
    command.current_dir(WORK);
    let mut members =
        File::options().write(true).open(format!("{}/cgroup.procs", prepared.control_group))?;
    let enter = move || {
        members.write_all(b"0")?;
        system::set_niceness(0)?;
        system::become_user(USER)
    };
    // SAFETY: `enter` makes only system calls, and so neither allocates nor takes a lock.
    unsafe { command.pre_exec(enter) };
    Ok(command)
}
