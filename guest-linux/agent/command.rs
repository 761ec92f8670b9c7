//! One command, from its setup to its last file.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, PipeWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::fchown;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::{PoisonError, mpsc};
use std::thread;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::files::{self, USER, WORK};
use crate::frame::{self, Kind, Setup};
use crate::port::{Frames, Port};
use crate::system;

const SCRIPT: &str = "/run/command";
// runner.py has the same two paths.
const PYTHON_REQUEST: &str = "/run/request";
const PYTHON_REPLY: &str = "/run/reply";

#[derive(Default)]
struct Prepared {
    control_group: String,
    variables: Vec<(OsString, OsString)>,
    arguments: Vec<OsString>,
    is_python: bool,
}

pub fn serve(port: &Port, frames: &Frames) -> io::Result<()> {
    let prepared = prepare(frames)?;
    let before = files::remember()?;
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
    if prepared.is_python {
        port.send(Kind::Python, &[])?;
        port.send_all(Kind::Data, File::open(PYTHON_REPLY)?)?;
    }
    files::send_changes(port, &before)?;
    port.send(Kind::Done, &[])
}

fn next(frames: &Frames) -> io::Result<(Kind, Vec<u8>)> {
    frames.lock().unwrap_or_else(PoisonError::into_inner).recv().map_err(io::Error::other)
}

fn prepare(frames: &Frames) -> io::Result<Prepared> {
    let (mut prepared, mut file) = (Prepared::default(), None);
    loop {
        let (kind, payload) = next(frames)?;
        let text = |bytes| OsStr::from_bytes(bytes).to_owned();
        let path = || Path::new(WORK).join(text(&payload));
        match kind {
            Kind::Setup => prepared.control_group = set_up(&payload)?,
            Kind::Variable => {
                let mut parts = payload.splitn(2, |byte| *byte == b'=').map(text);
                prepared.variables.extend(parts.next().zip(parts.next()));
            }
            Kind::Folder => files::make_folder(&path())?,
            Kind::File => file = Some(files::make_file(&path())?),
            Kind::Script => file = Some(File::create(SCRIPT)?),
            Kind::Python => {
                files::make_file(Path::new(PYTHON_REPLY))?;
                (file, prepared.is_python) = (Some(File::create(PYTHON_REQUEST)?), true);
            }
            Kind::Data => file.as_mut().ok_or(io::ErrorKind::InvalidData)?.write_all(&payload)?,
            Kind::Run => {
                prepared.arguments = payload.split(|byte| *byte == 0).map(text).collect();
                prepared.arguments.pop();
                return Ok(prepared);
            }
            _ => {}
        }
    }
}

/// Returns the new control group's folder.
fn set_up(payload: &[u8]) -> io::Result<String> {
    let ([time, memory, bytes, entries, processes], entropy): (Setup, _) =
        frame::read_numbers(payload).ok_or(io::ErrorKind::InvalidData)?;
    system::reseed(entropy)?;
    system::set_time(time)?;
    files::mount_fresh(bytes, entries)?;
    let group = format!(
        "/sys/fs/cgroup/{}",
        SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos()
    );
    fs::create_dir(&group)?;
    fs::write(format!("{group}/memory.max"), memory.to_string())?;
    fs::write(format!("{group}/pids.max"), processes.to_string())?;
    Ok(group)
}

fn run(port: &Port, frames: &Frames, prepared: &Prepared) -> io::Result<ExitStatus> {
    let [(stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr)] =
        [io::pipe()?, io::pipe()?, io::pipe()?];
    // So that the command can open /dev/stdout and the like.
    for pipe in [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()] {
        fchown(pipe, Some(USER), Some(USER))?;
    }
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
    let (program, script) = if prepared.is_python {
        ("/usr/bin/python3", "/run/runner.py")
    } else {
        ("/bin/bash", SCRIPT)
    };
    let mut command = Command::new(program);
    command.arg(script).args(&prepared.arguments).current_dir(WORK).env_clear();
    command.envs([
        ("PATH", "/usr/local/bin:/usr/bin:/bin"),
        ("HOME", WORK),
        ("USER", "sandbox"),
        ("LANG", "C.UTF-8"),
    ]);
    // Output survives a kill, and bytecode does not come back among the artifacts.
    command
        .envs([("PYTHONUNBUFFERED", "1"), ("PYTHONDONTWRITEBYTECODE", "1")])
        .envs(prepared.variables.iter().cloned());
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
