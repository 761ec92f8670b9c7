//! A model behind an OpenAI-compatible Chat Completions endpoint.
//!
//! - Assumes: the operator named the endpoint.
//! - Does not trust: its answers, their size, and its redirects.

use std::time::Duration;

use reqwest::Url;
use serde_json::{Value as Json, json};
use wardian::dispatch::Format;
use wardian::dispatch::agent::{Model, ModelError, Reply};
use wardian::dispatch::{http_client, root_cause};

use crate::exit::Usage;
use crate::terminal;

const RETRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const LARGEST_REPLY: usize = 32 << 20;

pub struct ChatModel {
    http: reqwest::Client,
    url: Url,
    model: String,
    key: Option<String>,
}

struct Failure {
    why: String,
    may_pass: bool,
    retry_after: Option<Duration>,
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let why = format!("the connection failed: {}", root_cause(&error));
        Self { why, may_pass: !error.is_builder(), retry_after: None }
    }
}

impl Failure {
    fn lasting(why: String) -> Self {
        Self { why, may_pass: false, retry_after: None }
    }
}

impl ChatModel {
    pub fn new(base_url: &str, model: &str, key: Option<String>) -> anyhow::Result<Self> {
        let url = Url::parse(base_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or_else(|| {
            Usage(format!("{base_url:?} is not a URL; write it like http://127.0.0.1:8000/v1"))
        })?;
        let base = url.path().trim_end_matches('/').trim_end_matches("/chat/completions");
        url.set_path(&format!("{base}/chat/completions"));
        let key = key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        Ok(Self { http: http_client()?, url, model: model.into(), key })
    }

    async fn ask(&self, request: &Json) -> Result<Reply, Failure> {
        let request = self.http.post(self.url.clone()).json(request);
        let request = match &self.key {
            Some(key) => request.bearer_auth(key),
            None => request,
        };
        let mut response = request.send().await?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > LARGEST_REPLY {
                return Err(Failure::lasting(format!("its answer has over {LARGEST_REPLY} bytes")));
            }
        }
        let mut body = String::from_utf8_lossy(&bytes).into_owned();
        // Servers repeat a key in their errors. Short ones are placeholders, and match real text.
        if let Some(key) = self.key.as_ref().filter(|key| key.len() >= 8) {
            body = body.replace(key, "[key]");
        }
        let status = response.status();
        let excerpt = body[..body.floor_char_boundary(500)].trim();
        if status.is_success() {
            let unfit = || Failure::lasting(format!("this is not a chat completion: {excerpt}"));
            return read_reply(&body).ok_or_else(unfit);
        }
        let pause = |name: &str, per_second: f64| {
            let count: f64 = response.headers().get(name)?.to_str().ok()?.trim().parse().ok()?;
            Duration::try_from_secs_f64(count / per_second).ok()
        };
        Err(Failure {
            why: format!("its server answered {}: {excerpt}", status.as_u16()),
            may_pass: matches!(status.as_u16(), 408 | 409 | 429 | 500..),
            retry_after: pause("retry-after-ms", 1000.0).or_else(|| pause("retry-after", 1.0)),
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
            match self.ask(&request).await {
                Err(Failure { why, may_pass: true, retry_after }) if retries < RETRIES => {
                    let pause =
                        retry_after.unwrap_or(FIRST_PAUSE * 2u32.pow(retries)).min(LONGEST_PAUSE);
                    terminal::note(&format!("asking the model again in {pause:?}, since {why}"));
                    tokio::time::sleep(pause).await;
                    retries += 1;
                }
                ended => return ended.map_err(|failure| failure.why.into()),
            }
        }
    }
}

fn read_reply(body: &str) -> Option<Reply> {
    let mut choice = serde_json::from_str::<Json>(body).ok()?.pointer_mut("/choices/0")?.take();
    let message = choice.get_mut("message")?.take();
    let text = match &message["content"] {
        Json::Array(parts) => parts
            .iter()
            .filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()))
            .collect(),
        content => content.as_str().or(message["refusal"].as_str()).unwrap_or_default().to_owned(),
    };
    let calls = message["tool_calls"].as_array().cloned().unwrap_or_default();
    let mut reply = Reply::new(vec![message], text, calls);
    let reason = choice["finish_reason"].as_str();
    reply.cut_short =
        reason.filter(|it| ["length", "content_filter"].contains(it)).map(String::from);
    Some(reply)
}
