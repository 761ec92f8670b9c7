//! From flags to a sandbox and its requests.

use std::io::IsTerminal;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use wardian::audit::AuditFile;
use wardian::{Policy, Request, Sandbox, SandboxBuilder};

use crate::args::{RequestArgs, SandboxArgs};
use crate::exit::Usage;
use crate::terminal;

impl SandboxArgs {
    /// The operator's flags may loosen a limit as well as tighten it.
    pub fn policy(&self) -> Result<Policy> {
        let mut policy =
            self.policy.as_ref().map_or_else(|| Ok(Policy::default()), Policy::load)?;
        policy.limits.timeout = self.timeout.unwrap_or(policy.limits.timeout);
        policy.limits.fuel = self.fuel.unwrap_or(policy.limits.fuel);
        policy.limits.memory = self.memory.unwrap_or(policy.limits.memory);
        policy.validate()?;
        Ok(policy)
    }

    /// On a terminal, it shows the steps of a first use until it is built.
    pub fn builder(&self) -> Result<SandboxBuilder> {
        let mut builder = Sandbox::builder(self.policy()?);
        if let Some(path) = &self.audit {
            builder = builder.audit(AuditFile::open(path)?);
        }
        Ok(builder.on_progress(progress()))
    }

    /// Shows the steps in a log too, for commands whose own output they cannot be mistaken for.
    pub fn verbose_builder(&self) -> Result<SandboxBuilder> {
        let builder = self.builder()?;
        Ok(if std::io::stderr().is_terminal() {
            builder
        } else {
            builder.on_progress(terminal::note)
        })
    }
}

/// On a terminal, a spinner that appears at the first step and clears itself when it is dropped.
pub fn progress() -> impl Fn(&str) + Send {
    let shown = Arc::new(Mutex::new(None));
    move |step| {
        let mut shown = shown.lock().unwrap_or_else(PoisonError::into_inner);
        if step.starts_with("warning: ") {
            *shown = None;
            return terminal::note(step);
        }
        let bar = shown.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{spinner} First use: {msg} ({elapsed})");
            let bar = ProgressBar::new_spinner().with_style(style.expect("the template is valid"));
            bar.enable_steady_tick(Duration::from_millis(100));
            bar.with_finish(ProgressFinish::AndClear)
        });
        bar.set_message(step.to_owned());
    }
}

impl RequestArgs {
    pub fn apply(&self, mut request: Request) -> Request {
        for (name, value) in &self.inputs {
            request = request.input(name, value.clone());
        }
        for file in &self.files {
            request = request.host_file(&file.name, &file.host_path);
        }
        for mount in &self.mounts {
            request = request.mount(&mount.name, &mount.host_path);
        }
        if let Some(seed) = self.seed {
            request = request.seed(seed);
        }
        if let Some(time) = self.clock {
            request = request.fixed_clock(time);
        }
        request.caller(caller())
    }

    /// Fails before any code has run, rather than after its files are gone.
    pub fn prepare_out(&self) -> Result<(), Usage> {
        let Some(out) = &self.out else { return Ok(()) };
        let writable = std::fs::create_dir_all(out).and_then(|()| tempfile::tempfile_in(out));
        writable
            .map(drop)
            .map_err(|error| Usage(format!("cannot write to {}: {error}", out.display())))
    }
}

/// Who is asking, for the audit record. `$USER` could say anything.
pub fn caller() -> &'static str {
    static CALLER: LazyLock<String> =
        LazyLock::new(|| format!("uid:{}", rustix::process::getuid().as_raw()));
    &CALLER
}
