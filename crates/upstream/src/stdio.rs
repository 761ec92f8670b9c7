//! A server's messages, as lines on its standard streams.
//!
//! - Assumes: it is made on the runtime that is to do its reading and writing.
//! - Does not trust: that a line ends, or that the server reads.

use std::io;
use std::sync::Arc;

use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::screen::{self, END_BYTES, LARGEST_MESSAGE, Screen};
use wardian_base::budget::{Budget, Share};

/// Of the messages that the server has not read. One may always wait, whatever its size.
const MOST_UNREAD_BYTES: u64 = 64 << 20;
/// What a message takes beyond its text while it waits.
const OVERHEAD: usize = 256;

pub(super) struct Stdio {
    incoming: mpsc::Receiver<ServerJsonRpcMessage>,
    outgoing: mpsc::UnboundedSender<Unwritten>,
    unread: Budget,
    screen: Arc<Screen>,
    /// They end when this is dropped.
    tasks: JoinSet<io::Result<()>>,
}

struct Unwritten {
    line: Vec<u8>,
    is_reply: bool,
    _share: Share,
}

impl Stdio {
    pub fn new(output: ChildStdout, input: ChildStdin, screen: Arc<Screen>) -> Self {
        let (to_rmcp, incoming) = mpsc::channel(1);
        let (outgoing, from_rmcp) = mpsc::unbounded_channel();
        let mut tasks = JoinSet::new();
        tasks.spawn(read(BufReader::with_capacity(64 << 10, output), screen.clone(), to_rmcp));
        tasks.spawn(write(input, screen.clone(), from_rmcp));
        Self { incoming, outgoing, unread: Budget::new(MOST_UNREAD_BYTES), screen, tasks }
    }

    fn queue(&self, message: &ClientJsonRpcMessage) -> io::Result<()> {
        let mut line = screen::outgoing(message)?;
        line.push(b'\n');
        let size = ((line.len() + OVERHEAD) as u64).min(MOST_UNREAD_BYTES);
        let share =
            self.unread.take(size).ok_or(io::Error::other("it is not reading its input"))?;
        let unwritten = Unwritten { line, is_reply: screen::is_reply(message), _share: share };
        self.outgoing.send(unwritten).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

impl Transport<RoleClient> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let queued = self.queue(&message);
        if queued.is_err() && screen::is_reply(&message) {
            self.screen.note_reply();
        }
        std::future::ready(queued)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        self.tasks.shutdown().await;
        Ok(())
    }
}

async fn write(
    mut input: ChildStdin,
    screen: Arc<Screen>,
    mut from_rmcp: mpsc::UnboundedReceiver<Unwritten>,
) -> io::Result<()> {
    while let Some(unwritten) = from_rmcp.recv().await {
        input.write_all(&unwritten.line).await?;
        if unwritten.is_reply {
            screen.note_reply();
        }
    }
    Ok(())
}

async fn read(
    mut output: BufReader<ChildStdout>,
    screen: Arc<Screen>,
    to_rmcp: mpsc::Sender<ServerJsonRpcMessage>,
) -> io::Result<()> {
    loop {
        // A flood of lines must leave the thread to other servers.
        tokio::task::coop::consume_budget().await;
        let mut line = Vec::new();
        let mut bounded = (&mut output).take(LARGEST_MESSAGE as u64 + 1);
        let message = match bounded.read_until(b'\n', &mut line).await? {
            0 => return Ok(()),
            length if length > LARGEST_MESSAGE && !line.ends_with(b"\n") => {
                let head = line[..END_BYTES].to_vec();
                let tail = skip_to_the_end(&mut output, line).await?;
                screen::unreadable([&head, &tail], &screen::too_large())
            }
            _ => screen.incoming(&std::mem::take(&mut line)),
        };
        if let Some(message) = message {
            to_rmcp.send(message).await.map_err(|_| io::ErrorKind::BrokenPipe)?;
        }
    }
}

/// Gives the end of a line that begins with `read`.
async fn skip_to_the_end(
    output: &mut BufReader<ChildStdout>,
    mut read: Vec<u8>,
) -> io::Result<Vec<u8>> {
    loop {
        read.drain(..read.len().saturating_sub(END_BYTES));
        if read.ends_with(b"\n") || output.take(1 << 20).read_until(b'\n', &mut read).await? == 0 {
            return Ok(read);
        }
    }
}
