//! A program's standard input.
//!
//! - Assumes: whoever reads it races that against the deadline.
//! - Does not trust: that a stream ever gives anything, or ends.

use std::future::poll_fn;
use std::io::{self, BufRead, Cursor};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, ReadBuf};

use wardian_base::fork;

const LOOK_AHEAD: usize = 64 << 10;

#[derive(Default)]
pub struct Stdin {
    supply: Supply,
    /// What `fstat` says, if it comes from a file or was given whole.
    pub size: Option<u64>,
}

#[derive(Default)]
enum Supply {
    #[default]
    None,
    Whole(Cursor<Arc<[u8]>>),
    /// With what has been looked at, and not yet read.
    Stream(Pin<Box<dyn AsyncRead + Send + Sync>>, Vec<u8>),
    /// The call was suspended with input that could not be kept.
    Lost,
}

impl Stdin {
    pub fn whole(bytes: Arc<[u8]>) -> Self {
        Self { size: Some(bytes.len() as u64), supply: Supply::Whole(Cursor::new(bytes)) }
    }

    pub fn streamed(reader: impl AsyncRead + Send + Sync + 'static) -> Self {
        Self { supply: Supply::Stream(Box::pin(reader), Vec::new()), size: None }
    }

    /// For a call that is resumed, from what was [unread](Self::unread) when it stopped.
    pub fn resumed(unread: Option<&[u8]>, size: Option<u64>) -> Self {
        let supply = match unread {
            Some(bytes) => Supply::Whole(Cursor::new(bytes.into())),
            None => Supply::Lost,
        };
        Self { supply, size }
    }

    pub fn is_given(&self) -> bool {
        !matches!(self.supply, Supply::None)
    }

    /// All of it, if it was given whole.
    pub fn bytes(&self) -> Option<&[u8]> {
        match &self.supply {
            Supply::Whole(cursor) => Some(cursor.get_ref()),
            _ => None,
        }
    }

    /// `None` if that is not known.
    pub fn unread(&self) -> Option<&[u8]> {
        match &self.supply {
            Supply::None => Some(&[]),
            Supply::Whole(cursor) => cursor.get_ref().get(cursor.position() as usize..),
            Supply::Stream(..) | Supply::Lost => None,
        }
    }

    pub(super) fn again(&self) -> Self {
        match &self.supply {
            Supply::Whole(cursor) => Self::whole(cursor.get_ref().clone()),
            _ => Self::default(),
        }
    }

    /// Gives 0 at its end. As on Linux, only a pipe's read falls short before that.
    pub async fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        loop {
            let count = poll_fn(|context| self.poll_read(context, &mut buffer[filled..])).await?;
            filled += count;
            if count == 0 || filled == buffer.len() || self.size.is_none() {
                return Ok(filled);
            }
        }
    }

    fn poll_read(
        &mut self,
        context: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let next = ready!(self.poll_peek(context))?;
        let count = next.len().min(buffer.len());
        buffer[..count].copy_from_slice(&next[..count]);
        self.consume(count);
        Poll::Ready(Ok(count))
    }

    /// Its next bytes, which stay until they are [consumed](Self::consume). None are left at its end.
    pub fn poll_peek(&mut self, context: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        Poll::Ready(match &mut self.supply {
            Supply::None => Ok(&[]),
            Supply::Whole(cursor) => cursor.fill_buf(),
            Supply::Stream(reader, ahead) => {
                if ahead.is_empty() {
                    ahead.resize(LOOK_AHEAD, 0);
                    let mut room = ReadBuf::new(ahead);
                    let polled = fork::allow(|| reader.as_mut().poll_read(context, &mut room));
                    let count = room.filled().len();
                    ahead.truncate(count);
                    ready!(polled)?;
                }
                Ok(ahead)
            }
            Supply::Lost => Err(io::ErrorKind::Other.into()),
        })
    }

    pub fn consume(&mut self, count: usize) {
        match &mut self.supply {
            Supply::Whole(cursor) => cursor.consume(count),
            Supply::Stream(_, ahead) => drop(ahead.drain(..count.min(ahead.len()))),
            Supply::None | Supply::Lost => {}
        }
    }
}
