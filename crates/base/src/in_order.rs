//! Gives answers in the order of their calls, for every front end.
//!
//! - Assumes: each number comes once, and the caller bounds how far ahead answers get.
//! - Takes no untrusted input.

use std::collections::BTreeMap;

/// Holds answers that are ready before their turn. They are numbered from 0.
pub struct InOrder<T> {
    next: u64,
    early: BTreeMap<u64, T>,
}

impl<T> InOrder<T> {
    /// Takes one, and gives all whose turn has now come.
    pub fn put(&mut self, number: u64, answer: T) -> impl Iterator<Item = T> {
        self.early.insert(number, answer);
        std::iter::from_fn(|| self.early.remove(&self.next).inspect(|_| self.next += 1))
    }

    /// How many it holds.
    pub fn waiting(&self) -> usize {
        self.early.len()
    }
}

impl<T> Default for InOrder<T> {
    fn default() -> Self {
        Self { next: 0, early: BTreeMap::new() }
    }
}

/// Runs each as a task of the current tokio runtime. Dropping the future stops them all.
pub async fn all_in_order<F>(calls: impl IntoIterator<Item = F>) -> Vec<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let mut tasks = tokio::task::JoinSet::new();
    for (number, call) in (0..).zip(calls) {
        tasks.spawn(async move { (number, call.await) });
    }
    let mut order = InOrder::default();
    let mut answers = Vec::new();
    for (number, answer) in tasks.join_all().await {
        answers.extend(order.put(number, answer));
    }
    answers
}
