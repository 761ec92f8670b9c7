//! The steps that are the same in every venue: the turn, the files, the backend, the artifacts.
//!
//! - Assumes: a session's call is first in its line.
//! - Does not trust: the request's sizes and files, and all that a backend brings back.

use tracing::{Instrument, debug_span};

use super::routing::{Route, will_likely_use_the_microvm};
use super::turn::Turn;
use crate::sandbox::attempt::{Attempt, Halt};
use crate::sandbox::footing::{Footing, Remains};
use crate::sandbox::interpreter::{Interpreter, Provenance};
use crate::sandbox::shared::{NO_SHELL, Shared};
use wardian_base::executor::{boxed, yield_now};
use wardian_base::workers::sized_step;
use wardian_base::{Cancel, Result};
use wardian_data::{InputFile, Outcome, ResultFormat, Stdin};
use wardian_run::{Ended, Job, Order, OsState, Script, Settings, settings_of_children};

/// A request may name a file twice, so it may have this many more than fit.
const SPARE_FILES: usize = 1000;

/// The caller deals with what remains without waiting, so that no cancellation comes in between.
pub(super) async fn execute(
    attempt: &mut Attempt,
    order: Order,
    footing: Footing,
    stdin: Stdin,
) -> Result<(Outcome, Remains)> {
    match run(attempt, order, footing, stdin).await {
        Ok(ended) => Ok(ended),
        Err(halt) => Ok((halt.into_result()?, Remains::Nothing)),
    }
}

async fn run(
    attempt: &mut Attempt,
    order: Order,
    footing: Footing,
    stdin: Stdin,
) -> Result<(Outcome, Remains), Halt> {
    let Footing { start, end, journal, mut os, interpreter, functions } = footing;
    let sandbox = attempt.sandbox.clone();
    let shared = &*sandbox.0;
    if let Some(script) = order.work.script() {
        check_sizes(script, &order, shared)?;
    }
    let route = Route::of(shared, &order.work).ok_or_else(|| Outcome::forbidden(NO_SHELL))?;

    let mut turn = Turn::new(shared, &order.attachments);
    let waiting = async {
        if will_likely_use_the_microvm(shared, &order.work) {
            turn.wait_for_microvm().await?;
        }
        route.wait(&mut turn, &interpreter.wasm).await
    };
    waiting.instrument(debug_span!(parent: &attempt.span, "queue")).await?;
    if let Some(script) = order.work.script() {
        add_files(attempt, &script.files, &mut os).await?;
    }

    let mut settings = settings(shared, &interpreter);
    let most_children = shared.policy.processes.max;
    let settings_of_children =
        if most_children > 0 { settings_of_children(&settings) } else { String::new() };
    if is_checked_already(shared, order.work.script()) {
        settings.retain(|(name, _)| *name != "checks");
    }
    settings.extend(route.setting(&interpreter.wasm).await?);
    let functions = Some(functions).filter(|it| !it.bound.is_empty());
    let progress = attempt.progress.clone();
    let job = Job {
        order,
        start,
        end,
        journal,
        functions,
        settings,
        most_children,
        settings_of_children,
        progress,
        fuel_spent: 0,
        precedes_many: false,
        link: None,
    };
    let computer = shared.computer.as_ref();
    let running = boxed(|| route.run(&mut turn, (&interpreter.wasm, computer), &job, os, stdin));
    let (outcome, ended) = running.instrument(debug_span!(parent: &attempt.span, "guest")).await?;
    Ok(complete(attempt, &job.order, outcome, ended).await?)
}

/// What can be refused without a turn.
fn check_sizes(script: &Script, order: &Order, shared: &Shared) -> Result<(), Halt> {
    let limit = order.limits.source;
    if script.code.source.is_longer_than(limit) {
        let why = format!(
            "the code is longer than the limit of {limit} characters; limits.source in the policy raises it"
        );
        return Err(Outcome::forbidden(why).into());
    }
    let count = script.files.len();
    let entries = shared.policy.workspace.entries as usize;
    if count > entries + SPARE_FILES {
        let why = format!("{count} files do not fit the policy's workspace.entries ({entries})");
        return Err(Outcome::invalid(why).into());
    }
    Ok(())
}

async fn add_files(
    attempt: &mut Attempt,
    files: &[(String, InputFile)],
    os: &mut OsState,
) -> Result<(), Halt> {
    for (index, (name, file)) in files.iter().enumerate() {
        if index > 0 {
            yield_now().await;
        }
        os.add_file(attempt.sandbox.policy(), name, file).map_err(Halt::refusal_or_failure)?;
    }
    os.workspace().start_run();
    if let Some(draft) = &mut attempt.draft {
        draft.describe_copied_files(files, os.workspace()).await?;
    }
    Ok(())
}

fn is_checked_already(shared: &Shared, script: Option<&Script>) -> bool {
    let bytecode = script.and_then(|script| script.code.bytecode.as_ref());
    bytecode.is_some_and(|bytecode| bytecode.checked_by == shared.id)
}

/// The policy's, as far as they hold for this interpreter.
fn settings(shared: &Shared, interpreter: &Interpreter) -> Settings {
    // It keeps the packages that it began with.
    let is_loaded = matches!(interpreter.provenance, Provenance::Loaded { .. });
    let holds = |name| !(is_loaded && name == "packages");
    let mut settings: Settings =
        shared.settings.iter().filter(|(name, _)| holds(*name)).cloned().collect();
    if is_loaded {
        let names = interpreter.packs.package_names();
        if !names.is_empty() {
            settings.push(("packages", names.into()));
        }
    }
    settings
}

/// Adds to the outcome what only the host knows.
async fn complete(
    attempt: &mut Attempt,
    order: &Order,
    mut outcome: Outcome,
    ended: Ended,
) -> Result<(Outcome, Remains)> {
    let policy = attempt.sandbox.policy();
    outcome.name_own_limit(&order.limits, &policy.limits);
    outcome.warnings.append(&mut attempt.progress.facts().warnings);
    if order.options.result_format == ResultFormat::Plain {
        let size = outcome.result_repr.as_ref().map_or(0, String::len);
        sized_step(size as u64, || outcome.make_result_plain(order.limits.value));
    }
    let remains = match ended {
        Ended::Done(mut os) => {
            os.workspace().add_artifacts_to(&mut outcome).await?;
            Remains::Nothing
        }
        Ended::Kept(mut os, memory) => {
            os.workspace().add_artifacts_to(&mut outcome).await?;
            Remains::State(os, memory)
        }
        // A call's files come once, when it has ended.
        Ended::Suspended(mut suspension) => {
            suspension.os.workspace().close_handles();
            outcome.pending = suspension.calls.pending(&policy.functions);
            attempt.progress.facts().part.get_or_insert((suspension.place.id.clone(), 1));
            Remains::Suspension(suspension)
        }
        // Its route has no microVM, so the guest's refusal stands.
        Ended::NeedsMicrovm(..) => Remains::Nothing,
    };
    if let Some(draft) = &mut attempt.draft {
        draft.describe_artifacts(&outcome.files).await;
    }
    if order.attachments.cancel.as_ref().is_some_and(Cancel::is_cancelled) {
        outcome.end_as(Outcome::cancelled());
        return Ok((outcome, Remains::Nothing));
    }
    Ok((outcome, remains))
}
