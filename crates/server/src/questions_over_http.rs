//! Requests to a client of the revisions before 2026-07-28, over HTTP. Each goes out on its call's
//! stream of events, and its response comes in a request of its own, which rmcp would refuse.
//!
//! - Assumes: a response comes from the caller that was asked.
//! - Does not trust: the response.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use futures_util::{Stream, stream};
use rmcp::transport::common::server_side_http::session_id;
use serde_json::{Value as Json, json};
use tokio::sync::{mpsc, oneshot};
use wardian_base::lock::lock;

use crate::questions::Elicit;

#[derive(Clone, Default)]
pub struct OpenQuestions(Arc<Mutex<HashMap<String, oneshot::Sender<Json>>>>);

impl OpenQuestions {
    /// The events end when the other half is dropped.
    pub fn channel(&self) -> (Elicit, impl Stream<Item = Bytes> + use<>) {
        let open = self.clone();
        let (sender, mut events) = mpsc::unbounded_channel();
        let elicit: Elicit = Arc::new(move |params| {
            let id = session_id().to_string();
            let (respond, response) = oneshot::channel();
            let request = json!({"jsonrpc": "2.0", "id": id, "method": "elicitation/create", "params": params});
            let mut all = lock(&open.0);
            all.retain(|_, other| !other.is_closed());
            all.insert(id, respond);
            let _ = sender.send(format!("data: {request}\n\n").into());
            Box::pin(async { response.await.ok() })
        });
        (elicit, stream::poll_fn(move |context| events.poll_recv(context)))
    }

    /// False if `message` is no response to any.
    pub fn settle(&self, message: &[u8]) -> bool {
        let message: Json = serde_json::from_slice(message).unwrap_or_default();
        let asked = message["id"].as_str().and_then(|id| lock(&self.0).remove(id));
        asked.map(|respond| respond.send(message["result"].clone())).is_some()
    }
}
