//! A judged case as a backend gets it, and what the cases of one solution share.
//!
//! - Assumes: nothing in a task tells what is expected, but for a test's own code.
//! - Does not trust: what was prepared, which a guest made.

use std::sync::Arc;

use tokio::sync::OnceCell;

use super::os_state::OsState;
use super::pages::Pages;
use super::settings::Settings;
use wardian_data::Value;

pub struct Trial {
    pub task: Task,
    pub groundwork: Arc<Groundwork>,
    /// Whether it may start from a copy that other cases start from too.
    pub shares_its_start: bool,
}

pub enum Task {
    /// The code runs as a script.
    Script,
    /// It runs as a module, and then this is called: `(expression, args, kwargs)`.
    Call(Value),
    /// It runs as a module, and then serves this code, which runs in another instance.
    Test(Arc<str>),
}

/// What an instance is before a case's own code runs in it.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Script,
    Module,
    Test,
    TestWithPytest,
}

pub struct Groundwork {
    pub prelude: Option<Arc<str>>,
    /// How many the solution has.
    pub cases: usize,
    module: Arc<str>,
    /// By role. It holds `None` if each case has to start from the snapshot.
    copies: [OnceCell<Option<Prepared>>; 4],
}

/// An interpreter that has run the prelude and the solution's first imports, or all of its
/// definitions if it has nothing else.
pub struct Prepared {
    pub pages: Arc<Pages>,
    pub os: OsState,
    pub bytecode: Arc<[u8]>,
    /// What that took. Each case is charged for it.
    pub fuel: u64,
}

impl Task {
    /// Of the solution's instance.
    pub fn role(&self) -> Role {
        match self {
            Self::Script => Role::Script,
            Self::Call(_) | Self::Test(_) => Role::Module,
        }
    }

    /// That of a call, which the other cases probably share.
    pub fn expression(&self) -> Option<&Value> {
        match self {
            Self::Call(Value::Tuple(parts)) => parts.first(),
            _ => None,
        }
    }

    /// For the solution's instance, as the prelude's `judging/steps.py` reads them.
    pub fn settings(&self) -> Settings {
        match self {
            Self::Script => Settings::new(),
            Self::Call(call) => vec![("call", call.clone())],
            Self::Test(_) => vec![("serve", true.into())],
        }
    }
}

impl Role {
    pub fn of_test(code: &str) -> Self {
        if code.contains("pytest") { Self::TestWithPytest } else { Self::Test }
    }
}

impl Groundwork {
    pub fn new(prelude: Option<Arc<str>>, module: Arc<str>, cases: usize) -> Self {
        Self { prelude, cases, module, copies: Default::default() }
    }

    /// What makes a fresh instance fit for a role.
    pub fn settings(&self, role: Role) -> Settings {
        let module = || Value::from(&*self.module);
        let mut settings = match role {
            Role::Script => Settings::new(),
            Role::Module => vec![("module", module())],
            Role::Test => vec![("tested_module", module())],
            Role::TestWithPytest => vec![("tested_module", module()), ("pytest", true.into())],
        };
        settings.extend(self.prelude.as_deref().map(|code| ("prelude", code.into())));
        settings
    }

    /// Whether a guest needs to know more than how to run a script, and a call in `solution`.
    pub fn is_more_than_plain(&self) -> bool {
        self.prelude.is_some() || &*self.module != "solution"
    }

    pub fn copy_for(&self, role: Role) -> &OnceCell<Option<Prepared>> {
        &self.copies[role as usize]
    }
}
