//! All of a session at one moment.
//!
//! - Assumes: a state never changes once it is shared.
//! - Does not trust: its contents, which a guest made.

use std::sync::Arc;

use super::interpreter::Interpreter;
use wardian_base::budget::{Budget, Share};
use wardian_base::fork;
use wardian_run::functions::Bindings;
use wardian_run::{OsState, Pages, Suspension};

#[derive(Clone)]
pub(crate) struct State {
    pub interpreter: Arc<Interpreter>,
    pub os: OsState,
    pub pages: Arc<Pages>,
    pub cells: u32,
    pub functions: Arc<Bindings>,
    /// How many of those the interpreter knows.
    pub defined: usize,
    /// If there is one, all the rest is as it was before that call.
    pub suspension: Option<Arc<Suspension>>,
    /// Set by a fork, and cleared by the next call.
    pub needs_entropy: bool,
    /// Whether the interpreter may have standard input that it has not used.
    pub may_hold_input: bool,
    /// Of the process that made it. Any other needs new entropy.
    pub generation: u64,
    /// About how it was loaded, for the outcome of its next call.
    pub warnings: Vec<String>,
    /// For what [`Self::own_bytes`] counts. Each page has a share of its own.
    pub share: Option<Arc<Share>>,
}

impl State {
    pub fn new(interpreter: Arc<Interpreter>, os: OsState, functions: Arc<Bindings>) -> Self {
        Self {
            interpreter,
            os,
            pages: Arc::default(),
            cells: 0,
            functions,
            defined: 0,
            suspension: None,
            needs_entropy: false,
            may_hold_input: false,
            generation: fork::generation(),
            warnings: Vec::new(),
            share: None,
        }
    }

    /// A copy of a state shares its pages, and may come to have a tree of files of its own.
    pub fn own_bytes(&self) -> u64 {
        self.os.memory_bytes() + self.suspension.as_ref().map_or(0, |call| call.memory_bytes())
    }

    /// Whether it takes so little that it is not to blame if the budget is used up.
    pub fn is_modest(&self, budget: &Budget) -> bool {
        self.pages.bytes() + self.own_bytes() <= budget.modest_share()
    }

    pub fn overdrawing(self, budget: &Budget) -> Self {
        Self { share: Some(Arc::new(budget.overdraw(self.own_bytes()))), ..self }
    }

    /// What dropping it would give back to the budget.
    pub fn unshared_bytes(&self) -> u64 {
        let pages = (Arc::strong_count(&self.pages) == 1).then(|| self.pages.unshared_bytes());
        let share = self.share.as_ref().filter(|share| Arc::strong_count(share) == 1);
        pages.unwrap_or(0) + share.map_or(0, |share| share.amount())
    }

    /// Of its memory and its files, whether shared or not.
    pub fn bytes(&self) -> u64 {
        let suspended = self.suspension.as_ref().map(|call| call.memory_bytes() + call.os.bytes());
        self.pages.bytes() + self.os.bytes() + suspended.unwrap_or(0)
    }
}
