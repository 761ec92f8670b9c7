//! `wardian state`.

use std::io::Write;
use std::path::Path;

use anyhow::{Result, bail};
use wardian::{StateFolder, StoredGuest};

use crate::args::StateCommand;
use crate::exit::{self, Usage};
use crate::terminal;

pub fn state(command: &StateCommand) -> Result<u8> {
    match command {
        StateCommand::Guests { folder } => {
            for StoredGuest { digest, bytes, sessions } in open(folder)?.guests()? {
                let digest = digest.escape_debug();
                writeln!(terminal::stdout(), "{digest}\t{bytes} bytes\t{sessions} sessions")?;
            }
        }
        StateCommand::Remove { folder, digest } => open(folder)?.remove_guest(digest)?,
    }
    Ok(exit::OK)
}

fn open(folder: &Path) -> Result<StateFolder> {
    if !folder.join("guests").is_dir() {
        bail!(Usage(format!("{} is not a state folder", folder.display())));
    }
    Ok(StateFolder::open(folder)?)
}
