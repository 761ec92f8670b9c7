//! A model behind an OpenAI-compatible Chat Completions endpoint.
//!
//! - Assumes: the operator named the endpoint.
//! - Does not trust: its answers, their size, and its redirects.

use std::time::Duration;

use serde_json::{Value as Json, json};
use wardian::dispatch::Format;
use wardian::dispatch::agent::{Model, ModelError, Reply};

use crate::exit::Usage;
use crate::terminal;

const RETRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const LARGEST_REPLY: u64 = 32 << 20;

#[derive(Clone)]
pub struct ChatModel {
    http: ureq::Agent,
    url: String,
    model: String,
    key: Option<String>,
}

struct Response {
    status: u16,
    retry_after: Option<Duration>,
    body: String,
}

impl ChatModel {
    pub fn new(base_url: &str, model: &str, key: Option<String>) -> Result<Self, Usage> {
        if !(base_url.starts_with("http://") || base_url.starts_with("https://")) {
            return Err(Usage(format!(
                "{base_url:?} is not a URL; write it like http://127.0.0.1:8000/v1"
            )));
        }
        let base = base_url.trim_end_matches('/').trim_end_matches("/chat/completions");
        // A redirect could carry the key to a server that the user never named.
        let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0);
        let http = config.timeout_connect(Some(Duration::from_secs(30))).build().into();
        let key = key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        Ok(Self { http, url: format!("{base}/chat/completions"), model: model.into(), key })
    }

    fn post(&self, body: &str) -> Result<Response, ureq::Error> {
        let mut request = self.http.post(&self.url).content_type("application/json");
        if let Some(key) = &self.key {
            request = request.header("authorization", format!("Bearer {key}"));
        }
        let mut response = request.send(body)?;
        let seconds = response
            .headers()
            .get("retry-after")
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let mut body = response
            .body_mut()
            .with_config()
            .limit(LARGEST_REPLY)
            .lossy_utf8(true)
            .read_to_string()?;
        // Servers repeat a key in their errors. Short ones are placeholders, and match real text.
        if let Some(key) = self.key.as_ref().filter(|key| key.len() >= 8) {
            body = body.replace(key, "[key]");
        }
        Ok(Response {
            status: response.status().as_u16(),
            retry_after: seconds.map(Duration::from_secs),
            body,
        })
    }
}

impl Model for ChatModel {
    fn format(&self) -> Format {
        Format::OpenAi
    }

    async fn respond(&self, messages: &[Json], tools: &[Json]) -> Result<Reply, ModelError> {
        let mut request = json!({"model": self.model, "messages": messages});
        if !tools.is_empty() {
            request["tools"] = tools.into();
        }
        let mut retries = 0;
        loop {
            let (model, request) = (self.clone(), request.to_string());
            let Response { status, retry_after, body } =
                tokio::task::spawn_blocking(move || model.post(&request)).await??;
            let excerpt = body[..body.floor_char_boundary(500)].trim();
            match status {
                200..300 => {
                    return read_reply(&body)
                        .ok_or_else(|| format!("this is not a chat completion: {excerpt}").into());
                }
                429 | 500.. if retries < RETRIES => {
                    let pause =
                        retry_after.unwrap_or(FIRST_PAUSE * 2u32.pow(retries)).min(LONGEST_PAUSE);
                    terminal::note(&format!(
                        "the model's server answered {status}; trying again in {pause:?}"
                    ));
                    tokio::time::sleep(pause).await;
                    retries += 1;
                }
                _ => return Err(format!("its server answered {status}: {excerpt}").into()),
            }
        }
    }
}

fn read_reply(body: &str) -> Option<Reply> {
    let message =
        serde_json::from_str::<Json>(body).ok()?.pointer_mut("/choices/0/message")?.take();
    let text =
        message["content"].as_str().or(message["refusal"].as_str()).unwrap_or_default().to_owned();
    let calls = message["tool_calls"].as_array().cloned().unwrap_or_default();
    Some(Reply::new(vec![message], text, calls))
}
