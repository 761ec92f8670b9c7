//! A program's standard input.
//!
//! - Assumes: whoever reads it races that against the deadline.
//! - Does not trust: that a stream ever gives anything, or ends.

use std::future::poll_fn;
use std::io::{self, Cursor, Read};
use std::pin::Pin;
use std::sync::Arc;

use tokio::io::{AsyncRead, ReadBuf};

use wardian_base::fork;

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
    Stream(Pin<Box<dyn AsyncRead + Send + Sync>>),
    /// The call was suspended with input that could not be kept.
    Lost,
}

impl Stdin {
    pub fn whole(bytes: Arc<[u8]>) -> Self {
        Self { size: Some(bytes.len() as u64), supply: Supply::Whole(Cursor::new(bytes)) }
    }

    pub fn streamed(reader: impl AsyncRead + Send + Sync + 'static) -> Self {
        Self { supply: Supply::Stream(Box::pin(reader)), size: None }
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
            Supply::Stream(_) | Supply::Lost => None,
        }
    }

    pub(super) fn again(&self) -> Self {
        match &self.supply {
            Supply::Whole(cursor) => Self::whole(cursor.get_ref().clone()),
            _ => Self::default(),
        }
    }

    /// Gives 0 at its end.
    pub async fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.supply {
            Supply::None => Ok(0),
            Supply::Whole(cursor) => cursor.read(buffer),
            Supply::Stream(reader) => {
                let mut buffer = ReadBuf::new(buffer);
                poll_fn(|context| fork::allow(|| reader.as_mut().poll_read(context, &mut buffer)))
                    .await?;
                Ok(buffer.filled().len())
            }
            Supply::Lost => Err(io::ErrorKind::Other.into()),
        }
    }
}
