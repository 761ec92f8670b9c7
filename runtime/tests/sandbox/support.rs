use std::sync::{Arc, LazyLock, Mutex};

use wardian::audit::{AuditSink, Record};
use wardian::{Outcome, Policy, Request, Sandbox, Status};

pub fn sandbox() -> &'static Sandbox {
    static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| Sandbox::new(Policy::default()).unwrap());
    &SANDBOX
}

pub fn sandbox_with(change: impl FnOnce(&mut Policy)) -> Sandbox {
    let mut policy = Policy::default();
    change(&mut policy);
    Sandbox::new(policy).unwrap()
}

pub fn run(request: Request) -> Outcome {
    sandbox().run_blocking(request).unwrap()
}

pub fn run_code(code: &str) -> Outcome {
    run(Request::new(code))
}

/// Too little stack ends the whole process.
pub fn on_a_small_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    // Unoptimized code has far larger frames.
    let size = if cfg!(debug_assertions) { 512 << 10 } else { 128 << 10 };
    let small = std::thread::Builder::new().stack_size(size);
    std::thread::scope(|scope| small.spawn_scoped(scope, work).unwrap().join().unwrap())
}

pub trait Expect {
    /// The result's `repr`, of a run that must have ended well.
    fn repr(&self) -> &str;
    /// The error's message, of a run that must have ended with `status`.
    fn message(&self, status: Status) -> &str;
}

impl Expect for Outcome {
    #[track_caller]
    fn repr(&self) -> &str {
        assert!(self.ok(), "{self:#?}");
        self.result_repr.as_deref().expect("there is a result")
    }

    #[track_caller]
    fn message(&self, status: Status) -> &str {
        assert_eq!(self.status, status, "{self:#?}");
        &self.error.as_ref().expect("there is an error").message
    }
}

/// Of a run that must have ended well, and quietly.
#[track_caller]
pub fn stdout_of(outcome: wardian::Result<Outcome>) -> String {
    let outcome = outcome.unwrap();
    assert!(outcome.ok() && outcome.stderr.is_empty() && !outcome.rolled_back, "{outcome:#?}");
    outcome.stdout
}

/// Keeps every audit record.
#[derive(Clone, Default)]
pub struct Records(Arc<Mutex<Vec<serde_json::Value>>>);

impl Records {
    pub fn last(&self) -> serde_json::Value {
        self.0.lock().unwrap().last().unwrap().clone()
    }
}

impl AuditSink for Records {
    fn write(&self, record: &Record) -> std::io::Result<()> {
        self.0.lock().unwrap().push(serde_json::to_value(record)?);
        Ok(())
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
