//! The microVM's first process. It runs the host's commands, one after another.
//!
//! The host trusts nothing that this says. Its limits are for clear errors; the host has its own.

#![expect(clippy::disallowed_methods, reason = "it is a program of its own, without the library")]

mod boot;
mod changes;
mod command;
mod events;
mod files;
#[path = "../src/frame.rs"]
mod frame;
mod port;
mod program;
mod shell;
mod system;

use std::io;

fn main() -> io::Result<()> {
    let port = boot::boot()?;
    let mut known = changes::Known::new()?;
    port.send(frame::Kind::Ready, &[])?;
    let frames = port.listen()?;
    loop {
        command::serve(&port, &frames, &mut known)?;
    }
}
