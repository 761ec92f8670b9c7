//! From flags to a sandbox and its requests.
//!
//! - Assumes: the flags are the operator's.
//! - Does not trust: the environment's word for who is asking.

use std::cell::OnceCell;
use std::io::IsTerminal;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle, WeakProgressBar};
use wardian::audit::AuditFile;
use wardian::dispatch::{OutFolder, ServerList, Upstream, UpstreamSetup};
use wardian::policy::Overrides;
use wardian::{InvalidRequest, Policy, Request, Sandbox, SandboxBuilder};
use wardian_base::lock::lock;

use crate::args::{RequestArgs, SandboxArgs, StateArgs, ToolFileArgs, UpstreamArgs};
use crate::exit::Usage;
use crate::terminal;

impl SandboxArgs {
    pub fn policy(&self) -> Result<Policy> {
        let policy = self.policy.as_ref().map_or_else(|| Ok(Policy::default()), Policy::load)?;
        let Self { timeout, fuel, memory, output, .. } = *self;
        Ok(Overrides { timeout, fuel, memory, output }.apply(policy)?)
    }

    /// On a terminal, it shows the steps of a first use until it is built.
    pub fn builder(&self) -> Result<SandboxBuilder> {
        let mut builder = Sandbox::builder(self.policy()?);
        if let Some(path) = &self.audit {
            builder = builder.audit(AuditFile::open(path)?);
        }
        Ok(builder.on_progress(progress()).on_warning(warn))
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

impl StateArgs {
    pub fn apply(&self, builder: SandboxBuilder) -> SandboxBuilder {
        match &self.state {
            Some(folder) => builder.state(folder),
            None => builder,
        }
    }
}

impl ToolFileArgs {
    pub fn apply(&self, mut builder: SandboxBuilder) -> SandboxBuilder {
        for file in &self.files {
            builder = builder.host_file(&file.name, &file.host_path);
        }
        for mount in &self.mounts {
            builder = builder.mount(&mount.name, &mount.host_path);
        }
        builder
    }

    pub fn out_folder(&self) -> wardian::Result<Option<OutFolder>> {
        self.out.as_ref().map(|path| OutFolder::open(path, self.out_limit)).transpose()
    }
}

impl UpstreamArgs {
    pub fn load(&self) -> Result<Option<Upstream>> {
        let Some(path) = &self.upstream else { return Ok(None) };
        let setup = UpstreamSetup {
            servers: ServerList::File(path.clone()),
            allow: self.allow_tools.clone(),
            trust_read_only: self.trust_read_only.clone(),
        };
        Ok(Some(setup.load()?))
    }

    pub fn apply(&self, builder: SandboxBuilder) -> Result<SandboxBuilder> {
        Ok(match self.load()? {
            Some(upstream) => builder.upstream(&upstream),
            None => builder,
        })
    }
}

/// The spinner that is on the screen.
static SPINNER: Mutex<Option<WeakProgressBar>> = Mutex::new(None);

fn warn(warning: &str) {
    let say = || terminal::note(&format!("warning: {warning}"));
    let spinner = lock(&SPINNER).as_ref().and_then(WeakProgressBar::upgrade);
    spinner.map_or_else(say, |spinner| spinner.suspend(say));
}

/// On a terminal, a spinner that appears at the first step and clears itself when it is dropped.
pub fn progress() -> impl Fn(&str) + Send {
    let shown = OnceCell::new();
    move |step| {
        let bar = shown.get_or_init(|| {
            let style = ProgressStyle::with_template("{spinner} First use: {msg} ({elapsed})");
            let bar = ProgressBar::new_spinner().with_style(style.expect("the template is valid"));
            bar.enable_steady_tick(Duration::from_millis(100));
            *lock(&SPINNER) = Some(bar.downgrade());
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
        self.options.apply(request).caller(caller())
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

pub fn at_line(number: u64, mut invalid: InvalidRequest) -> InvalidRequest {
    invalid.message = format!("line {number}: {}", invalid.message);
    invalid.caller = Some(caller().into());
    invalid
}

/// Who is asking, for the audit record. `$USER` could say anything.
pub fn caller() -> &'static str {
    static CALLER: LazyLock<String> =
        LazyLock::new(|| format!("uid:{}", rustix::process::getuid().as_raw()));
    &CALLER
}
