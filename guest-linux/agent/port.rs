//! The virtio serial port to the host.

use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Mutex, PoisonError};

use crate::frame::{self, HEADER_BYTES, Kind, LARGEST_PAYLOAD};

pub struct Port(pub Mutex<File>);

pub type Frames = Mutex<Receiver<(Kind, Vec<u8>)>>;

impl Port {
    pub fn send(&self, kind: Kind, payload: &[u8]) -> io::Result<()> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).write_all(&kind.frame(payload))
    }

    /// Sends all of `source` as frames of one kind.
    pub fn send_all(&self, kind: Kind, mut source: impl Read) -> io::Result<()> {
        // Not zeroed ahead, since under emulation each page that is touched is slow.
        let mut buffer = vec![0; 4096];
        loop {
            match source.read(&mut buffer)? {
                0 => return Ok(()),
                count => {
                    self.send(kind, &buffer[..count])?;
                    buffer.resize(
                        if count == buffer.len() { LARGEST_PAYLOAD } else { buffer.len() },
                        0,
                    );
                }
            }
        }
    }

    pub fn listen(&self) -> io::Result<Frames> {
        let mut port = self.0.lock().unwrap_or_else(PoisonError::into_inner).try_clone()?;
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

/// The port reads as ended while no host is attached, as around a snapshot.
fn read_exactly(port: &mut File, mut buffer: &mut [u8]) -> io::Result<()> {
    while !buffer.is_empty() {
        match port.read(buffer)? {
            0 => std::thread::sleep(std::time::Duration::from_millis(1)),
            count => buffer = &mut buffer[count..],
        }
    }
    Ok(())
}
