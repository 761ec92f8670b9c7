//! Frames to and from the agent.
//!
//! - Assumes: the caller holds the deadline.
//! - Does not trust: a frame's kind and length, and that the agent is still there.

use std::io;
use std::os::unix::net::UnixStream as StdUnixStream;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, BufWriter};
use tokio::net::UnixStream;
use tokio::net::unix::{ReadHalf, WriteHalf};
use wardian_base::Error;
use wardian_base::executor::background;
use wardian_guest_linux::frame::{self, HEADER_BYTES, Kind, LARGEST_PAYLOAD};
use wardian_run::Stop;

pub(super) type FromAgent<'a> = BufReader<ReadHalf<'a>>;
pub(super) type ToAgent<'a> = BufWriter<WriteHalf<'a>>;

fn ended(_: io::Error) -> Stop {
    Stop::Misbehaved("it ended unexpectedly".into())
}

pub(super) fn host(action: &'static str) -> impl FnOnce(io::Error) -> Stop {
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

pub(super) async fn send(to: &mut ToAgent<'_>, kind: Kind, payload: &[u8]) -> Result<(), Stop> {
    to.write_all(&kind.frame(payload)).await.map_err(ended)
}

/// With all that waits in the buffer.
pub(super) async fn send_now(to: &mut ToAgent<'_>, kind: Kind, payload: &[u8]) -> Result<(), Stop> {
    send(to, kind, payload).await?;
    to.flush().await.map_err(ended)
}

pub(super) async fn send_data(
    to: &mut ToAgent<'_>,
    kind: Kind,
    content: &[u8],
) -> Result<(), Stop> {
    send(to, kind, &[]).await?;
    for chunk in content.chunks(LARGEST_PAYLOAD) {
        send(to, Kind::Data, chunk).await?;
    }
    Ok(())
}
