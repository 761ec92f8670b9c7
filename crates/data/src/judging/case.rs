//! One case of a judge.
//!
//! - Assumes: it is the grader's.
//! - Takes no untrusted input.

use std::sync::Arc;
use std::time::Duration;

use crate::request::{Request, Tightening};
use crate::value::Value;
use crate::value::wire::Writer;

/// What a solution is given, and what it should give back. The latter never enters its instance.
#[derive(Clone, Debug)]
#[must_use]
pub struct Case {
    #[doc(hidden)]
    pub question: Question,
    #[doc(hidden)]
    pub limits: Tightening,
    pub(super) stdin: Option<Vec<u8>>,
    pub(super) files: Vec<(String, Vec<u8>)>,
    pub(super) stdout: Option<String>,
    pub(super) result: Option<Value>,
    pub(super) raises: Option<String>,
}

#[derive(Clone, Debug)]
#[doc(hidden)]
pub enum Question {
    Script,
    Call(Call),
    Test(Arc<str>),
}

#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Call {
    pub expression: String,
    pub args: Vec<Value>,
    pub kwargs: Vec<(String, Value)>,
}

impl Case {
    pub(super) fn new(question: Question) -> Self {
        Self {
            question,
            limits: Tightening::default(),
            stdin: None,
            files: Vec::new(),
            stdout: None,
            result: None,
            raises: None,
        }
    }

    /// The code runs as a script with this input. It may end with `exit(0)`.
    pub fn stdin(input: impl Into<Vec<u8>>) -> Self {
        Self { stdin: Some(input.into()), ..Self::new(Question::Script) }
    }

    /// The code runs as a module, and then what `expression` gives is called. Any exit fails.
    pub fn call(expression: impl Into<String>, args: impl IntoIterator<Item = Value>) -> Self {
        let expression = expression.into();
        let args = args.into_iter().collect();
        Self::new(Question::Call(Call { expression, args, kwargs: Vec::new() }))
    }

    /// Python that checks the solution from an instance of its own: asserts, unittest or pytest.
    pub fn test(code: impl AsRef<str>) -> Self {
        Self::new(Question::Test(code.as_ref().trim_start_matches('\u{feff}').into()))
    }

    /// A keyword argument of its call.
    pub fn kwarg(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        if let Question::Call(call) = &mut self.question {
            call.kwargs.push((name.into(), value.into()));
        }
        self
    }

    /// A file in the working directory. A test gets a copy of its own.
    pub fn file(mut self, name: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        self.files.push((name.into(), content.into()));
        self
    }

    /// Takes the place of the solution's time limit, within the policy's.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.limits.timeout = Some(timeout);
        self
    }

    /// Likewise for fuel.
    pub fn fuel(mut self, fuel: u64) -> Self {
        self.limits.fuel = Some(fuel);
        self
    }

    /// Likewise for memory.
    pub fn memory(mut self, bytes: u64) -> Self {
        self.limits.memory = Some(bytes);
        self
    }

    /// What it should print.
    pub fn expect_stdout(self, stdout: impl Into<String>) -> Self {
        Self { stdout: Some(stdout.into()), ..self }
    }

    /// What its call should return.
    pub fn expect_result(self, result: impl Into<Value>) -> Self {
        Self { result: Some(result.into()), ..self }
    }

    /// The name of the exception that its call should raise, or of a base of that.
    pub fn expect_raises(self, name: impl Into<String>) -> Self {
        Self { raises: Some(name.into()), ..self }
    }

    /// Gives the solution's request this case's input and limits.
    #[doc(hidden)]
    pub fn applied_to(&self, mut request: Request) -> Request {
        if let Some(stdin) = &self.stdin {
            request = request.stdin(stdin.clone());
        }
        for (name, content) in &self.files {
            request = request.file(name, content.clone());
        }
        let limits = &mut request.options.limits;
        limits.timeout = self.limits.timeout.or(limits.timeout);
        limits.fuel = self.limits.fuel.or(limits.fuel);
        limits.memory = self.limits.memory.or(limits.memory);
        request
    }

    /// Whether it starts as any other case does, whatever its input.
    #[doc(hidden)]
    pub fn is_like_the_others(&self) -> bool {
        self.files.is_empty()
    }

    /// The limits on output and on a value that a right answer needs. White space may double the
    /// former, and rounding keeps the latter from telling a guest much.
    #[doc(hidden)]
    pub fn room_for_the_answer(&self) -> (u64, u64) {
        let output = self.stdout.as_ref().map_or(0, |text| 2 * text.len() as u64);
        let mut writer = Writer::new();
        let fits = self.result.as_ref().is_some_and(|it| writer.value(it, u32::MAX.into()).is_ok());
        let value = if fits { (2 * writer.len() as u64).next_power_of_two() } else { 0 };
        (output, value.min(i32::MAX as u64))
    }
}
