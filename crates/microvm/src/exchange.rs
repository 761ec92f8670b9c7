//! One command's conversation with the agent.
//!
//! - Assumes: the VM is new or the session's own, and is killed unless the conversation ends well.
//! - Does not trust: that the agent reads, answers, or stops at the deadline.

use std::future::pending;
use std::io;
use std::ops::ControlFlow::{Break, Continue};
use std::os::unix::net::UnixStream as StdUnixStream;
use std::time::{Duration, Instant, SystemTime};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, BufWriter};
use tokio::net::UnixStream;
use tokio::net::unix::{ReadHalf, WriteHalf};
use tokio::sync::Notify;
use wardian_guest_linux::frame::{self, HEADER_BYTES, Kind, LARGEST_PAYLOAD};

use super::file_frames;
use super::report::AgentReport;
use wardian_base::executor::{background, race, sleep_until};
use wardian_base::{Cancel, Error};
use wardian_data::policy::Limits;
use wardian_data::{Policy, Stdin};
use wardian_run::{Deadline, Entropy, Stop};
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
    pub session: Option<Continued<'a>>,
}

pub(super) enum Command<'a> {
    /// For bash.
    Script(&'a [u8]),
    /// A request for the Python runner.
    Python(Vec<u8>),
}

/// What a session's command goes on from.
#[derive(Clone, Copy)]
pub(super) struct Continued<'a> {
    pub environment: &'a [u8],
    /// Whether this VM ran the session's last command.
    pub has_its_files: bool,
}

type FromAgent<'a> = BufReader<ReadHalf<'a>>;
type ToAgent<'a> = BufWriter<WriteHalf<'a>>;

fn time_to_move(bytes: u64, entries: u64) -> Duration {
    TIME_TO_MOVE
        + Duration::from_secs(
            bytes / SLOWEST_BYTES_PER_SECOND + entries / SLOWEST_ENTRIES_PER_SECOND,
        )
}

fn ended(_: io::Error) -> Stop {
    Stop::Misbehaved("it ended unexpectedly".into())
}

fn host(action: &'static str) -> impl FnOnce(io::Error) -> Stop {
    move |cause| Stop::Host(Error::io(action)(cause))
}

pub(super) fn connect(agent: &StdUnixStream) -> io::Result<UnixStream> {
    let socket = agent.try_clone()?;
    let runtime = background()?;
    let _runtime = runtime.enter();
    socket.set_nonblocking(true).and_then(|()| UnixStream::from_std(socket))
}

pub(super) async fn read_frame(
    from: &mut (impl AsyncRead + Unpin),
) -> Result<(Kind, Vec<u8>), Stop> {
    let mut header = [0; HEADER_BYTES];
    from.read_exact(&mut header).await.map_err(ended)?;
    let (kind, length) = frame::read_header(header)
        .ok_or_else(|| Stop::Misbehaved("its agent sent a malformed frame".into()))?;
    let mut payload = vec![0; length];
    from.read_exact(&mut payload).await.map_err(ended)?;
    Ok((kind, payload))
}

async fn send(to: &mut ToAgent<'_>, kind: Kind, payload: &[u8]) -> Result<(), Stop> {
    to.write_all(&kind.frame(payload)).await.map_err(ended)
}

/// With all that waits in the buffer.
async fn send_now(to: &mut ToAgent<'_>, kind: Kind, payload: &[u8]) -> Result<(), Stop> {
    send(to, kind, payload).await?;
    to.flush().await.map_err(ended)
}

async fn send_data(to: &mut ToAgent<'_>, kind: Kind, content: &[u8]) -> Result<(), Stop> {
    send(to, kind, &[]).await?;
    for chunk in content.chunks(LARGEST_PAYLOAD) {
        send(to, Kind::Data, chunk).await?;
    }
    Ok(())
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
        deadline.wait(self.send_files(&mut from, &mut to)).await??;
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

    async fn send_files(
        &mut self,
        from: &mut FromAgent<'_>,
        to: &mut ToAgent<'_>,
    ) -> Result<(), Stop> {
        let (policy, mut entropy) = (self.policy, [0; 32]);
        Entropy::System.fill(&mut entropy).map_err(host("get random bytes"))?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        let entries = if policy.workspace.enabled { policy.workspace.entries } else { 0 };
        let has_input = self.stdin.unread().is_none_or(|bytes| !bytes.is_empty());
        let setup: frame::Setup = [
            now,
            self.limits.memory,
            self.workspace.space().0,
            entries.into(),
            policy.microvm.processes.into(),
            self.session.is_some().into(),
            self.session.is_some_and(|session| session.has_its_files).into(),
            has_input.into(),
        ];
        send(to, Kind::Setup, &[&frame::write_numbers(&setup)[..], &entropy].concat()).await?;
        if self.changes.is_empty() {
            return Ok(());
        }
        let mut chunk = vec![0; LARGEST_PAYLOAD];
        for (path, change) in std::mem::take(&mut self.changes) {
            let unreadable = |fault| host("read the workspace")(io::Error::from(fault));
            let (kind, payload) = file_frames::describe(&path, &change, self.workspace);
            send(to, kind, &payload).await?;
            let Change::File(id) = change else { continue };
            for offset in (0..).step_by(LARGEST_PAYLOAD) {
                match self.workspace.read_at(id, &mut chunk, offset).map_err(unreadable)? {
                    0 => break,
                    count => send(to, Kind::Data, &chunk[..count]).await?,
                }
            }
        }
        send_now(to, Kind::Ready, &[]).await?;
        match read_frame(from).await? {
            (Kind::Ready, _) => Ok(()),
            _ => Err(Stop::Misbehaved("its agent did not take the files".into())),
        }
    }

    async fn send_command(&mut self, to: &mut ToAgent<'_>) -> Result<(), Stop> {
        for (name, value) in self.policy.environment.resolve() {
            send(to, Kind::Variable, format!("{name}={value}").as_bytes()).await?;
        }
        match &self.command {
            Command::Python(frame) => send_data(to, Kind::Python, frame).await?,
            Command::Script(source) => {
                if let Some(session) = self.session {
                    send(to, Kind::Shell, session.environment).await?;
                }
                send_data(to, Kind::Script, &without_carriage_returns(source)).await?;
            }
        }
        let arguments: String =
            self.arguments.iter().map(|argument| format!("{argument}\0")).collect();
        send_now(to, Kind::Run, arguments.as_bytes()).await
    }
}

/// To bash, the carriage return of a CRLF would be part of each line's last word.
fn without_carriage_returns(source: &[u8]) -> Vec<u8> {
    String::from_utf8_lossy(source).replace("\r\n", "\n").into_bytes()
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
