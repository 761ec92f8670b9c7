//! Code that is parsed once and run many times.
//!
//! - Assumes: the bytecode only ever goes to a guest.
//! - Does not trust: the bytecode, and that another sandbox's checks were the same.

use super::shared::Sandbox;
use wardian_base::Result;
use wardian_base::executor::block_on;
use wardian_data::{Bytecode, Outcome, Request, Value};
use wardian_run::Work;

/// Code from [`Sandbox::compile`]. Each of its requests still gets a fresh instance.
///
/// ```
/// let sandbox = wardian::Sandbox::new(wardian::Policy::load("pure")?)?;
/// let formula = sandbox.compile_blocking("x * 2 + 1")?;
/// assert!(formula.failure().is_none());
/// let outcome = sandbox.run_blocking(formula.request().input("x", 20))?;
/// assert_eq!(outcome.result, Some(41.into()));
/// # Ok::<(), wardian::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Compiled {
    source: String,
    bytecode: Result<Bytecode, Box<Outcome>>,
    free_names: Vec<String>,
}

impl Compiled {
    /// Why the code did not compile: a syntax error, a static check or a limit.
    pub fn failure(&self) -> Option<&Outcome> {
        self.bytecode.as_ref().err().map(Box::as_ref)
    }

    /// The names that it reads and must be given, in the order of their first use. Those that
    /// Python, the policy or the application defines are left out, although an input may hide one.
    pub fn free_names(&self) -> &[String] {
        &self.free_names
    }

    /// A request to run it. If it did not compile, the run's outcome says so again.
    pub fn request(&self) -> Request {
        let mut request = Request::new(&self.source);
        request.program.code.bytecode = self.bytecode.as_ref().ok().cloned();
        request
    }
}

impl Sandbox {
    /// Parses, checks and compiles code in a guest, without running it.
    pub async fn compile(&self, code: impl Into<String>) -> Result<Compiled> {
        let source = code.into();
        let compiling = self.start_work(Request::new(&source), Work::Compile);
        let mut free_names = Vec::new();
        let bytecode = match compiling.await? {
            Outcome { result: Some(Value::Bytes(bytes)), result_repr: Some(names), .. } => {
                // Each is a word of the source, whatever a guest says.
                free_names.extend(names.split_whitespace().take(source.len()).map(String::from));
                Ok(Bytecode { bytes: bytes.into(), checked_by: self.0.id })
            }
            failed => Err(Box::new(failed)),
        };
        Ok(Compiled { source, bytecode, free_names })
    }

    /// [`compile`](Self::compile), on the calling thread.
    pub fn compile_blocking(&self, code: impl Into<String>) -> Result<Compiled> {
        block_on(self.compile(code))
    }
}
