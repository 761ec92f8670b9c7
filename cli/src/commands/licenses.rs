//! `wardian licenses`.

use std::io::Write;

use anyhow::{Result, ensure};
use wardian::{Policy, Request, Sandbox};

use crate::{exit, terminal};

/// The notices are among the guest's own files.
const PRINT_ALL: &str = "
import pathlib
for notice in sorted(pathlib.Path('/usr/share/licenses').iterdir()):
    print(f'===== {notice.name} =====', notice.read_text(), sep='\\n\\n')
";

pub fn licenses() -> Result<u8> {
    let outcome = Sandbox::new(Policy::default())?.run_blocking(Request::new(PRINT_ALL))?;
    ensure!(outcome.ok(), "cannot read the licences: {:?}", outcome.error);
    terminal::stdout().write_all(outcome.stdout.as_bytes())?;
    Ok(exit::OK)
}
