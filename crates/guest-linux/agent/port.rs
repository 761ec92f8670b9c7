//! The virtio serial port to the host.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Mutex, PoisonError};

use crate::frame::{self, HEADER_BYTES, Kind, LARGEST_PAYLOAD};

pub struct Port(pub Mutex<File>);

pub type Frames = Mutex<Receiver<(Kind, Vec<u8>)>>;

impl Port {
    fn write(&self, frames: &[u8]) -> io::Result<()> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).write_all(frames)
    }

    pub fn send(&self, kind: Kind, payload: &[u8]) -> io::Result<()> {
        self.write(&kind.frame(payload))
    }

    /// Sends `source` as frames of one kind, or closes it once the host says that nobody reads them.
    pub fn send_all(
        &self,
        kind: Kind,
        source: impl Read,
        is_unread: &AtomicBool,
    ) -> io::Result<()> {
        in_chunks(source, |chunk| match is_unread.load(Ordering::Relaxed) {
            true => Err(io::ErrorKind::BrokenPipe.into()),
            false => self.send(kind, chunk),
        })
    }

    pub fn listen(&self) -> io::Result<Frames> {
        let port = self.0.lock().unwrap_or_else(PoisonError::into_inner).try_clone()?;
        let mut port = BufReader::new(port);
        let (sender, receiver) = sync_channel(16);
        std::thread::spawn(move || -> io::Result<()> {
            loop {
                let mut header = [0; HEADER_BYTES];
                read_exactly(&mut port, &mut header)?;
                let (kind, length) =
                    frame::read_header(header).ok_or(io::ErrorKind::InvalidData)?;
                let mut payload = vec![0; length];
                read_exactly(&mut port, &mut payload)?;
                sender.send((kind, payload)).map_err(io::Error::other)?;
            }
        });
        Ok(Mutex::new(receiver))
    }
}

/// Gathers small frames, since each write to the port waits for the host.
pub struct Outbox<'a> {
    /// Without one, nothing is sent.
    port: Option<&'a Port>,
    frames: Vec<u8>,
}

impl<'a> Outbox<'a> {
    const BYTES_PER_WRITE: usize = 32 << 10;

    pub fn new(port: Option<&'a Port>) -> Self {
        Self { port, frames: Vec::new() }
    }

    pub fn send(&mut self, kind: Kind, payload: &[u8]) -> io::Result<()> {
        if self.port.is_some() {
            self.frames.append(&mut kind.frame(payload));
        }
        if self.frames.len() >= Self::BYTES_PER_WRITE { self.flush() } else { Ok(()) }
    }

    pub fn send_data(&mut self, open: impl FnOnce() -> io::Result<File>) -> io::Result<()> {
        let Some(file) = self.port.map(|_| open()).transpose()? else { return Ok(()) };
        in_chunks(file, |chunk| self.send(Kind::Data, chunk))
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.port.iter().try_for_each(|port| port.write(&self.frames))?;
        self.frames.clear();
        Ok(())
    }
}

fn in_chunks(
    mut source: impl Read,
    mut take: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    // Small at first, since under emulation each page that is touched is slow.
    let mut buffer = vec![0; 4096];
    loop {
        match source.read(&mut buffer)? {
            0 => return Ok(()),
            count => take(&buffer[..count]).map(|()| {
                buffer.resize(if count == buffer.len() { LARGEST_PAYLOAD } else { buffer.len() }, 0)
            })?,
        }
    }
}

/// The port reads as ended while no host is attached, as around a snapshot.
fn read_exactly(port: &mut impl Read, mut buffer: &mut [u8]) -> io::Result<()> {
    while !buffer.is_empty() {
        match port.read(buffer)? {
            0 => std::thread::sleep(std::time::Duration::from_millis(1)),
            count => buffer = &mut buffer[count..],
        }
    }
    Ok(())
}
