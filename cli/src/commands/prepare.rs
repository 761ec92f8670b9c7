//! `wardian prepare` and `wardian doctor`.

use std::io::Write;

use anyhow::{Result, bail};
use wardian::{Health, Sandbox};

use crate::args::{DoctorArgs, PrepareArgs};
use crate::exit::{self, Usage};
use crate::terminal;

pub fn prepare(mut args: PrepareArgs) -> Result<u8> {
    if args.vm {
        args.sandbox.policy.get_or_insert("shell".into());
    }
    let sandbox = args.sandbox.verbose_builder()?.build()?;
    if let Some(package) = &args.ship {
        sandbox.ship(package, terminal::note)?;
        return Ok(exit::OK);
    }
    sandbox.tune(terminal::note)?;
    if args.vm {
        if !sandbox.policy().microvm.enabled {
            bail!(Usage("the policy does not grant the microVM; set microvm.enabled".into()));
        }
        writeln!(terminal::stdout(), "{}", sandbox.prepare_microvm(terminal::note)?.display())?;
    }
    if args.shared {
        sandbox.share_cache(terminal::note)?;
    }
    // The same snapshot, so that nothing more is compiled, and no VM unless it was asked for.
    let mut policy = sandbox.policy().clone();
    policy.microvm.enabled = false;
    let findings = wardian::diagnose(Sandbox::builder(policy));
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
