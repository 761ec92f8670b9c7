//! A judged case: from a prepared copy if there is one, and beside its test if that is code.
//!
//! - Assumes: the caller holds one slot of the pool.
//! - Does not trust: the solution, which never shares an instance or a file with its test.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, ReadBuf};

use super::backend::WasmBackend;
use super::host_state::Computer;
use super::pool::Claim;
use wardian_base::budget::Budget;
use wardian_base::executor::{boxed, unless_cancelled};
use wardian_base::{Error, Result};
use wardian_data::{
    Bytecode, Code, Outcome, ResultFormat, SandboxId, Source, Status, Stdin, Value,
};
use wardian_run::{
    Continuation, End, Ended, Job, KeptMemory, Link, Order, OsState, Prepared, Role, Script,
    Settings, Side, Start, Task, Trial, Work,
};

/// From so many, the resets save more than it costs to fault the pages in again.
const MANY_CASES: usize = 24;

const TOO_OLD: &str = "the policy's guest is from an earlier release, and knows no test, prelude \
                       or module of a judge; install or build it again";

pub(super) type BoxedRun<'a> = Pin<Box<dyn Future<Output = Result<(Outcome, Ended)>> + Send + 'a>>;

pub(super) struct TrialRun<'a> {
    pub backend: &'a WasmBackend,
    pub computer: Option<&'a Arc<Computer>>,
    pub job: &'a Job,
    pub script: &'a Script,
    pub trial: &'a Trial,
}

impl TrialRun<'_> {
    pub async fn run(self, os: OsState, stdin: Stdin) -> Result<(Outcome, Ended)> {
        let Trial { task, groundwork, .. } = self.trial;
        let needs_more = matches!(task, Task::Test(_)) || groundwork.is_more_than_plain();
        if needs_more && !self.backend.knows_trials {
            return Err(Error::config(TOO_OLD));
        }
        let (mut solution, os_of_solution) = self.job_for(task.role(), &os).await?;
        solution.settings.extend(task.settings());
        let Task::Test(code) = task else {
            return self.run_one(&solution, os_of_solution, stdin).await;
        };

        let (mut test, os_of_test) = self.job_for(Role::of_test(code), &os).await?;
        test.settings.push(("test", Value::from(&**code)));
        let slot = self.backend.pool.slot(Claim::Nested);
        let cancel = self.job.order.attachments.cancel.as_ref();
        let Some(_slot) = unless_cancelled(cancel, slot).await.transpose()? else {
            return Ok((Outcome::cancelled(), Ended::Done(os)));
        };
        let link = Link::default();
        solution.link = Some((link.clone(), Side::Solution));
        test.link = Some((link.clone(), Side::Test));
        let test = self.run_one(&test, os_of_test, Stdin::default());
        let solution = self.run_one(&solution, os_of_solution, stdin);
        side_by_side(&link, test, solution).await
    }

    fn run_one<'a>(&'a self, job: &'a Job, os: OsState, stdin: Stdin) -> BoxedRun<'a> {
        boxed(|| self.backend.run_one_instance(self.computer, job, os, stdin))
    }

    async fn job_for(&self, role: Role, os: &OsState) -> Result<(Job, OsState)> {
        let mut job = self.fresh_job(role, Work::Run);
        // The microVM would lack what was prepared.
        let may_move = job.settings.iter().any(|(name, _)| *name == "microvm_modules");
        if !self.trial.shares_its_start || may_move || !self.backend.knows_trials {
            return Ok((job, os.clone()));
        }
        let copy = self.trial.groundwork.copy_for(role);
        let Some(prepared) = copy.get_or_try_init(|| boxed(|| self.prepare(role, os))).await?
        else {
            return Ok((job, os.clone()));
        };
        if let Work::Run(script) = &mut job.order.work {
            let bytes = prepared.bytecode.clone();
            script.code.bytecode = Some(Bytecode { bytes, checked_by: SandboxId::unique() });
        }
        job.start = Start::Pages(Continuation {
            session: None,
            cell: 0,
            pages: prepared.pages.clone(),
            budget: Budget::new(0),
            known_functions: job.functions.as_ref().map_or(0, |functions| functions.bound.len()),
            needs_entropy: false,
            renews_input: false,
        });
        job.settings.clear();
        job.fuel_spent = prepared.fuel;
        Ok((job, prepared.os.clone()))
    }

    /// One that starts from the snapshot. A test's has no code of its own, and no way out.
    fn fresh_job(&self, role: Role, work: fn(Script) -> Work) -> Job {
        let Job { order, functions, settings, settings_of_children, progress, .. } = self.job;
        let is_solution = matches!(role, Role::Script | Role::Module);
        let nothing = || Code {
            source: Source::Text(String::new()),
            bytecode: None,
            ..self.script.code.clone()
        };
        let code = if is_solution { self.script.code.clone() } else { nothing() };
        let applies = |(name, _): &&(&str, Value)| is_solution || *name != "checks";
        let mut settings: Settings = settings.iter().filter(applies).cloned().collect();
        settings.extend(self.trial.groundwork.settings(role));
        Job {
            order: Order {
                work: work(self.script.with_code(code)),
                options: order.options,
                limits: order.limits,
                attachments: order.attachments.clone(),
            },
            start: Start::Snapshot,
            end: End::ShutDown,
            journal: None,
            functions: functions.clone().filter(|_| is_solution),
            settings,
            most_children: if is_solution { self.job.most_children } else { 0 },
            settings_of_children: settings_of_children.clone(),
            progress: progress.clone(),
            fuel_spent: 0,
            precedes_many: false,
            link: None,
        }
    }

    /// `None` if that fails, prints or reads. Each case then does so itself.
    async fn prepare(&self, role: Role, os: &OsState) -> Result<Option<Prepared>> {
        let mut job = self.fresh_job(role, Work::Compile);
        if let Work::Compile(script) = &mut job.order.work {
            script.code.bytecode = None;
        }
        job.settings.push(("head_start", true.into()));
        job.settings.extend(self.trial.task.expression().map(|it| ("usual_call", it.clone())));
        job.order.options.result_format = ResultFormat::Exact;
        job.order.attachments.listener = None;
        job.precedes_many = self.trial.groundwork.cases >= MANY_CASES;
        job.end = End::Keep(Budget::new(job.order.limits.memory));
        let was_read = Arc::<AtomicBool>::default();
        let stdin = Stdin::streamed(Tripwire(was_read.clone()));
        let (outcome, ended) = self.run_one(&job, os.clone(), stdin).await?;

        let is_silent = outcome.stdout.is_empty() && outcome.stderr.is_empty();
        let (Some(Value::Bytes(bytecode)), Ended::Kept(os, KeptMemory::Captured(pages))) =
            (outcome.result, ended)
        else {
            return Ok(None);
        };
        let prepared = Prepared { pages, os, bytecode: bytecode.into(), fuel: outcome.usage.fuel };
        Ok(Some(prepared).filter(|_| is_silent && !was_read.load(Ordering::Relaxed)))
    }
}

/// An empty input that tells whether it was read.
struct Tripwire(Arc<AtomicBool>);

impl AsyncRead for Tripwire {
    fn poll_read(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        _: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.0.store(true, Ordering::Relaxed);
        Poll::Ready(Ok(()))
    }
}

/// The first to end decides, and only a test can end well.
async fn side_by_side(
    link: &Link,
    mut test: BoxedRun<'_>,
    mut solution: BoxedRun<'_>,
) -> Result<(Outcome, Ended)> {
    let mut has_solution_begun = false;
    let (first, ended) = poll_fn(|context| {
        loop {
            let turn = link.turn();
            has_solution_begun |= turn == Side::Solution;
            let running = if turn == Side::Test { &mut test } else { &mut solution };
            match running.as_mut().poll(context) {
                Poll::Ready(ended) => return Poll::Ready((turn, ended)),
                Poll::Pending if link.turn() == turn => return Poll::Pending,
                Poll::Pending => {}
            }
        }
    })
    .await;
    let (mut outcome, ended) = ended?;
    link.close();
    match first {
        Side::Test if !has_solution_begun => {}
        Side::Test => {
            let (of_solution, _) = solution.await?;
            outcome.stdout.insert_str(0, &of_solution.stdout);
            outcome.stderr.insert_str(0, &of_solution.stderr);
            let peak = &mut outcome.usage.peak_memory_bytes;
            *peak = of_solution.usage.peak_memory_bytes.max(*peak);
        }
        Side::Solution => {
            let (of_test, _) = test.await?;
            if outcome.status == Status::Ok {
                outcome.end_as(Outcome::exited(0));
            }
            outcome.result = None;
            outcome.stdout += &of_test.stdout;
            outcome.stderr += &of_test.stderr;
        }
    }
    Ok((outcome, ended))
}
