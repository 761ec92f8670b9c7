//! `wardian policy`.

use std::io::Write;

use anyhow::Result;
use wardian::Policy;

use crate::args::PolicyCommand;
use crate::{exit, terminal};

pub fn policy(command: &PolicyCommand) -> Result<u8> {
    match command {
        PolicyCommand::Add { file, packages, vm } => {
            return super::policy_add::add(file, packages, *vm);
        }
        PolicyCommand::Show { policy } => {
            write!(terminal::stdout(), "{}", Policy::load(policy)?.to_toml()?)?
        }
        PolicyCommand::Check { policy: path } => {
            let policy = Policy::load(path)?;
            for root in policy.workspace.mount_roots.iter().filter(|root| !root.is_dir()) {
                terminal::note(&format!(
                    "warning: the mount root {} is not a folder here",
                    root.display()
                ));
            }
            let built_in = ["python", "files", "sessions", "shell", "application"];
            for toolset in
                policy.tools.toolsets.keys().filter(|name| !built_in.contains(&name.as_str()))
            {
                terminal::note(&format!(
                    "warning: {toolset:?} is not one of Wardian's toolsets ({})",
                    built_in.join(", ")
                ));
            }
            writeln!(terminal::stdout(), "{} is valid", path.display())?;
        }
    }
    Ok(exit::OK)
}
