//! One command's conversation with the agent.
//!
//! - Assumes: the VM is new or the session's own, and is killed unless the conversation ends well.
//! - Does not trust: that the agent reads, answers, or stops at the deadline.

use std::future::pending;
use std::ops::ControlFlow::{Break, Continue};
use std::os::unix::net::UnixStream as StdUnixStream;
use std::time::{Duration, Instant};

use tokio::io::{BufReader, BufWriter};
use tokio::sync::Notify;
use wardian_guest_linux::frame::Kind;

use super::connection::{FromAgent, ToAgent, connect, host, read_frame, send, send_data, send_now};
use super::report::AgentReport;
use super::setup::{Files, Setup};
use wardian_base::Cancel;
use wardian_base::executor::{race, sleep_until};
use wardian_data::policy::Limits;
use wardian_data::{Policy, Stdin};
use wardian_run::{Deadline, Stop, USUAL_VARIABLES};
use wardian_vfs::Workspace;
use wardian_vfs::workspace::Change;

/// For the agent to kill a command at its deadline. After that the VM itself is killed.
const TIME_TO_STOP: Duration = Duration::from_secs(3);
/// Moving files either way may take this long, and more if there are many.
const TIME_TO_MOVE: Duration = Duration::from_secs(10);
const SLOWEST_BYTES_PER_SECOND: u64 = 2 << 20;
const SLOWEST_ENTRIES_PER_SECOND: u64 = 200;
/// The agent holds standard input that the command has not read, so there is an end to it.
pub(super) const MOST_STDIN: usize = 32 << 20;
/// `runner.py` takes this variable out again.
pub(super) const ABOUT_INTERPRETER: &str = "WARDIAN_INTERPRETER";

pub(super) struct Exchange<'a> {
    pub policy: &'a Policy,
    pub limits: Limits,
    pub command: Command<'a>,
    pub arguments: &'a [String],
    pub stdin: Stdin,
    pub cancel: Option<Cancel>,
    pub workspace: &'a mut Workspace,
    /// What the VM's files lack.
    pub changes: Vec<(String, Change)>,
    pub files: Files,
}

pub(super) enum Command<'a> {
    /// For bash. In a session, with what the last shell has left.
    Script(String, Option<&'a [u8]>),
    /// A request for the Python runner, and what the guest has said of its own interpreter.
    Python(Vec<u8>, &'a str),
}

fn time_to_move(bytes: u64, entries: u64) -> Duration {
    TIME_TO_MOVE
        + Duration::from_secs(
            bytes / SLOWEST_BYTES_PER_SECOND + entries / SLOWEST_ENTRIES_PER_SECOND,
        )
}

impl Exchange<'_> {
    /// A timeout is an error, but the report is then still as whole as the agent could make it.
    pub async fn run(
        mut self,
        agent: &StdUnixStream,
        report: &mut AgentReport,
    ) -> Result<(), Stop> {
        let cancel = self.cancel.clone();
        let mut socket = connect(agent).map_err(host("talk to the microVM"))?;
        let (from, to) = socket.split();
        let mut from = BufReader::new(from);
        let mut to = BufWriter::new(to);
        // The command's own time starts once it has its files.
        let time = time_to_move(self.workspace.space().1, self.changes.len() as u64);
        let deadline = Deadline::new(Instant::now(), time, cancel.clone());
        let setup = Setup {
            policy: self.policy,
            memory: self.limits.memory,
            has_input: self.stdin.unread().is_none_or(|bytes| !bytes.is_empty()),
            files: self.files,
            changes: std::mem::take(&mut self.changes),
        };
        deadline.wait(setup.send(self.workspace, &mut from, &mut to)).await??;
        let started = Instant::now();
        Deadline::new(started, self.limits.timeout, cancel.clone())
            .wait(self.send_command(&mut to))
            .await??;

        let deadline = started + self.limits.timeout;
        let has_ended = Notify::new();
        let mut is_late = false;
        let feeding = async {
            is_late = feed(&mut to, &mut self.stdin, &has_ended, deadline).await?;
            send_now(&mut to, Kind::Stop, &[]).await?;
            pending().await
        };
        let time_to_run = deadline.saturating_duration_since(Instant::now()) + TIME_TO_STOP;
        let running = receive(
            &mut from,
            report,
            self.workspace,
            (time_to_run, &cancel),
            &has_ended,
            |report| report.exit.is_some(),
        );
        race(running, feeding).await?;

        let time = time_to_move(self.policy.workspace.size, self.policy.workspace.entries.into());
        receive(&mut from, report, self.workspace, (time, &cancel), &has_ended, |report| {
            report.is_done
        })
        .await?;
        if is_late { Err(Stop::Timeout) } else { Ok(()) }
    }

    async fn send_command(&mut self, to: &mut ToAgent<'_>) -> Result<(), Stop> {
        let usual = USUAL_VARIABLES.map(|(name, value)| (name.into(), value.into()));
        for (name, value) in usual.into_iter().chain(self.policy.environment.resolve()) {
            send(to, Kind::Variable, format!("{name}={value}").as_bytes()).await?;
        }
        match &self.command {
            Command::Python(frame, about_interpreter) => {
                let variable = format!("{ABOUT_INTERPRETER}={about_interpreter}");
                send(to, Kind::Variable, variable.as_bytes()).await?;
                send_data(to, Kind::Python, frame).await?;
            }
            Command::Script(text, kept) => {
                if let Some(kept) = kept {
                    send(to, Kind::Shell, kept).await?;
                }
                send_data(to, Kind::Script, text.as_bytes()).await?;
            }
        }
        let arguments: String =
            self.arguments.iter().map(|argument| format!("{argument}\0")).collect();
        send_now(to, Kind::Run, arguments.as_bytes()).await
    }
}

/// Sends standard input until the command ends, and says whether the deadline came first.
async fn feed(
    to: &mut ToAgent<'_>,
    stdin: &mut Stdin,
    has_ended: &Notify,
    deadline: Instant,
) -> Result<bool, Stop> {
    let (mut buffer, mut sent, mut is_open) = (vec![0; 32 << 10], 0, true);
    loop {
        let reading = async {
            match is_open {
                true => Continue(stdin.read(&mut buffer).await.unwrap_or(0)),
                false => pending().await,
            }
        };
        let ended = async {
            has_ended.notified().await;
            Break(Ok(false))
        };
        let late = async { Break(sleep_until(deadline).await.map(|()| true)) };
        let count = match race(race(ended, late), reading).await {
            Continue(count) => count,
            Break(is_late) => return is_late.map_err(host("start the timer thread")),
        };
        sent += count;
        is_open = count > 0;
        if sent > MOST_STDIN {
            return Err(Stop::Misbehaved(
                "its standard input is over 32MiB; give such data as a file".into(),
            ));
        }
        send_now(to, Kind::Stdin, &buffer[..count]).await?;
    }
}

async fn receive(
    from: &mut FromAgent<'_>,
    report: &mut AgentReport,
    workspace: &mut Workspace,
    (time, cancel): (Duration, &Option<Cancel>),
    has_ended: &Notify,
    is_enough: fn(&AgentReport) -> bool,
) -> Result<(), Stop> {
    let mut deadline = Deadline::new(Instant::now(), time, cancel.clone());
    while !is_enough(report) {
        deadline.checkpoint().await?;
        let (kind, payload) = deadline.wait(read_frame(from)).await??;
        report.take(kind, &payload, workspace)?;
        if kind == Kind::Stop {
            has_ended.notify_one();
        }
    }
    Ok(())
}
