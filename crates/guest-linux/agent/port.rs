//! The stream to the host: a virtio serial port, or a connection over vsock.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::frame::{self, HEADER_BYTES, Kind, LARGEST_PAYLOAD, VSOCK_PORT};
use crate::system;

#[derive(Clone)]
pub struct Port {
    stream: Arc<Mutex<File>>,
    listener: Option<Arc<File>>,
}

pub type Frames = Mutex<Receiver<(Kind, Vec<u8>)>>;

impl Port {
    pub fn on_serial(port: File) -> Self {
        Self { stream: Arc::new(port.into()), listener: None }
    }

    pub fn on_vsock() -> io::Result<Self> {
        let listener = system::listen_on_vsock(VSOCK_PORT)?;
        let stream = Arc::new(system::accept(&listener)?.into());
        Ok(Self { stream, listener: Some(listener.into()) })
    }

    fn stream(&self) -> MutexGuard<'_, File> {
        self.stream.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self, frames: &[u8]) -> io::Result<()> {
        self.stream().write_all(frames)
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
        let stream = self.stream().try_clone()?;
        let mut port = BufReader::new(FromHost { port: self.clone(), stream });
        let (sender, receiver) = sync_channel(16);
        std::thread::spawn(move || -> io::Result<()> {
            loop {
                let mut header = [0; HEADER_BYTES];
                port.read_exact(&mut header)?;
                let (kind, length) =
                    frame::read_header(header).ok_or(io::ErrorKind::InvalidData)?;
                let mut payload = vec![0; length];
                port.read_exact(&mut payload)?;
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

/// It waits while no host is attached, as around a snapshot.
struct FromHost {
    port: Port,
    stream: File,
}

impl Read for FromHost {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match (self.stream.read(buffer), &self.port.listener) {
                (Ok(0), None) => std::thread::sleep(std::time::Duration::from_millis(1)),
                (Ok(0) | Err(_), Some(listener)) => {
                    self.stream = system::accept(listener)?;
                    *self.port.stream() = self.stream.try_clone()?;
                    self.port.send(Kind::Ready, &[])?;
                }
                (read, _) => return read,
            }
        }
    }
}
