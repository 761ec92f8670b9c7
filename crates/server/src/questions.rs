//! Asks an MCP client's user to approve calls, by elicitation.
//!
//! Before the revision of 2026-07-28 that is a request to the client. Since, the call answers that
//! it needs input, and the client sends it again with that. Meanwhile it is parked here.
//!
//! - Assumes: the client shows its user the question.
//! - Does not trust: the answers, or that they come.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use rmcp::transport::common::server_side_http::session_id;
use serde_json::{Value as Json, json};
use tokio::sync::{mpsc, oneshot};
use tokio::task::AbortHandle;
use wardian::Asker;
use wardian::{Pending, Value};
use wardian_base::lock::lock;

/// After this, no answer is a no.
pub const TIME_TO_ANSWER: Duration = Duration::from_secs(600);
/// Nobody could read more, and what is approved must be seen whole.
const LONGEST_QUESTION: usize = 64 << 10;

/// Sends an elicitation's parameters to the client, and gives its result.
pub type Elicit = Arc<dyn Fn(Json) -> BoxFuture<'static, Option<Json>> + Send + Sync>;

/// The calls that one run waits for. Each is an elicitation's parameters, unless it is too long.
pub struct Round {
    pub questions: Vec<Option<Json>>,
    answers: oneshot::Sender<Vec<bool>>,
}

pub fn asker(rounds: mpsc::Sender<Round>) -> Asker {
    Arc::new(move |pending| {
        let rounds = rounds.clone();
        let (answers, answered) = oneshot::channel();
        let questions = pending.into_iter().map(question).collect();
        Box::pin(async move {
            let _ = rounds.send(Round { questions, answers }).await;
            answered.await.unwrap_or_default()
        })
    })
}

fn question(call: Pending) -> Option<Json> {
    let arguments: Value = call.kwargs.into_iter().collect();
    let arguments = serde_json::to_string_pretty(&arguments.as_json()?).ok()?;
    let mut message = String::new();
    for character in format!("Allow the code to call {} with {arguments}?", call.name).chars() {
        // Such as those that hide text, or turn it around.
        if !character.is_ascii() && character.escape_debug().len() > 1 {
            let _ = write!(message, "{}", character.escape_unicode());
        } else {
            message.push(character);
        }
    }
    let nothing = json!({"type": "object", "properties": {}});
    (message.len() <= LONGEST_QUESTION)
        .then(|| json!({"mode": "form", "message": message, "requestedSchema": nothing}))
}

/// A client that names no mode has forms.
pub fn are_offered(capabilities: &Json) -> bool {
    let modes = capabilities["elicitation"].as_object();
    modes.is_some_and(|modes| modes.contains_key("form") || !modes.contains_key("url"))
}

impl Round {
    /// One after the other, as a person would want them.
    pub async fn ask(self, elicit: &Elicit) {
        let mut results = HashMap::new();
        let asking = async {
            for (key, question) in self.keyed() {
                results.extend(elicit(question.clone()).await.map(|result| (key, result)));
            }
        };
        let _ = tokio::time::timeout(TIME_TO_ANSWER, asking).await;
        self.answer(|key| results.get(key));
    }

    pub fn keyed(&self) -> impl Iterator<Item = (String, &Json)> {
        let numbered = self.questions.iter().enumerate();
        numbered.filter_map(|(place, question)| Some((place.to_string(), question.as_ref()?)))
    }

    pub fn answer<'a>(self, result_of: impl Fn(&str) -> Option<&'a Json>) {
        let is_yes = |(place, question): (usize, &Option<Json>)| {
            question.is_some()
                && result_of(&place.to_string()).is_some_and(|it| it["action"] == "accept")
        };
        let _ = self.answers.send(self.questions.iter().enumerate().map(is_yes).collect());
    }
}

/// One caller's calls that wait to be sent again. Each still holds its place in the caller's quota.
pub struct Parked<T>(Arc<Mutex<HashMap<String, (T, AbortHandle)>>>);

impl<T> Default for Parked<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Send + 'static> Parked<T> {
    /// Gives the name to take it by, which cannot be guessed.
    pub fn park(&self, call: T) -> String {
        let name = session_id().to_string();
        let all = Arc::downgrade(&self.0);
        let own = name.clone();
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(TIME_TO_ANSWER).await;
            let expired = all.upgrade().and_then(|all| lock(&all).remove(&own));
            drop(expired);
        });
        lock(&self.0).insert(name.clone(), (call, expiry.abort_handle()));
        name
    }

    pub fn take(&self, name: &str) -> Option<T> {
        let (call, expiry) = lock(&self.0).remove(name)?;
        expiry.abort();
        Some(call)
    }

    pub fn clear(&self) {
        let all = std::mem::take(&mut *lock(&self.0));
        drop(all);
    }
}
