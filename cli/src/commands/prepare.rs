//! `wardian prepare` and `wardian doctor`.

use std::io::Write;

use anyhow::Result;
use wardian::Health;

use crate::args::{DoctorArgs, SandboxArgs};
use crate::{exit, terminal};

pub fn prepare(args: &SandboxArgs) -> Result<u8> {
    args.verbose_builder()?.build()?;
    let findings = wardian::diagnose(args.builder()?);
    match findings.iter().find(|finding| finding.subject == "cache" && finding.health != Health::Ok)
    {
        Some(cache) => terminal::note(&format!("warning: {}", cache.detail)),
        None => terminal::note("ready"),
    }
    Ok(exit::OK)
}

pub fn doctor(args: &DoctorArgs) -> Result<u8> {
    let findings = wardian::diagnose(args.sandbox.verbose_builder()?);
    let mut out = terminal::stdout();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&findings)?)?;
    } else {
        for finding in &findings {
            let health = format!("{:?}", finding.health).to_lowercase();
            writeln!(out, "{health:<8} {:<10} {}", finding.subject, finding.detail)?;
        }
    }
    let is_broken = findings.iter().any(|finding| finding.health == Health::Broken);
    Ok(if is_broken { exit::HOST_FAILURE } else { exit::OK })
}
