//! A request as `wardian batch` and the HTTP server take it. It can name nothing on the host.
//!
//! - Assumes: the caller has bounded the text's size.
//! - Does not trust: every byte.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::Request;
use crate::data::value::Value;

const FIELDS: &str = "id, code, inputs, stdin, seed, clock, files and limits";

/// A request that could not be read. [`Sandbox::reject`](crate::Sandbox::reject) answers it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct InvalidRequest {
    /// The request's id, if that much could be read.
    pub id: Option<Value>,
    /// Who was asking, for the audit record.
    pub caller: Option<String>,
    /// The cause.
    pub message: String,
}

impl InvalidRequest {
    /// One with no id.
    pub fn new(message: impl Into<String>) -> Self {
        Self { id: None, caller: None, message: message.into() }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with path and content")]
struct JsonFile {
    path: String,
    content: Option<String>,
    content_base64: Option<String>,
}

impl JsonFile {
    fn into_parts(self) -> Result<(String, Vec<u8>), String> {
        let content = match (self.content, self.content_base64) {
            (Some(text), None) => Ok(text.into_bytes()),
            (None, Some(encoded)) => {
                let unwrapped: String = encoded.split_ascii_whitespace().collect();
                BASE64_STANDARD.decode(unwrapped).map_err(|why| format!("is not base64: {why}"))
            }
            _ => Err("needs either content or content_base64".into()),
        };
        let content = content.map_err(|why| format!("the file {:?} {why}", self.path))?;
        Ok((self.path, content))
    }
}

struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl Fields<'_> {
    /// Null counts as absent.
    fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>, String> {
        let Some(raw) = self.0.remove(name) else { return Ok(None) };
        serde_json::from_str(raw.get()).map_err(|why| format!("{name}: {}", without_position(&why)))
    }
}

/// Positions inside one field would only mislead.
fn without_position(error: &serde_json::Error) -> String {
    let text = error.to_string();
    match text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause) {
        "unexpected end of hex escape" | "lone leading surrogate in hex escape" => {
            "it has a lone surrogate, which UTF-8 cannot hold".into()
        }
        cause => cause.into(),
    }
}

impl Request {
    /// Reads a request in JSON. An unknown field becomes a warning in the outcome.
    pub fn from_json(json: &[u8]) -> Result<Self, InvalidRequest> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let mut fields = Fields(serde_json::from_slice(json).map_err(|why| {
            let (cause, column) = (without_position(&why), why.column());
            InvalidRequest::new(format!(
                "not a JSON object like {{\"code\": \"1 + 1\"}}: {cause} (column {column})"
            ))
        })?);
        let id = fields.take("id").map_err(InvalidRequest::new)?;
        match read(fields) {
            Ok(request) => Ok(Self { id, ..request }),
            Err(message) => Err(InvalidRequest { id, caller: None, message }),
        }
    }
}

fn read(mut fields: Fields<'_>) -> Result<Request, String> {
    let mut code: Value =
        fields.take("code")?.ok_or("code is missing; it holds the Python source")?;
    code.escape_surrogates();
    let Value::Str(code) = code else { return Err("code: expected a string".into()) };
    let mut request = Request::new(code);
    if fields.0.get("inputs").is_some_and(|raw| !raw.get().starts_with(['{', 'n'])) {
        return Err("inputs must be an object, like {\"x\": 20}".into());
    }
    // Not as one value, whose own level would count against each input's depth.
    for (name, value) in fields.take::<BTreeMap<String, Value>>("inputs")?.unwrap_or_default() {
        request = request.input(name, value);
    }
    if let Some(text) = fields.take::<String>("stdin")? {
        request = request.stdin(text);
    }
    if let Some(text) = fields.take::<String>("clock")? {
        request = request.fixed_clock(crate::base::units::parse_time(&text)?);
    }
    for file in fields.take::<Vec<JsonFile>>("files")?.unwrap_or_default() {
        let (name, content) = file.into_parts()?;
        request = request.file(name, content);
    }
    request.seed = fields.take::<Seed>("seed")?.map(Seed::bits);
    request.limits = fields.take("limits")?.unwrap_or_default();
    if !fields.0.is_empty() {
        let unknown: Vec<_> = fields.0.keys().take(10).collect();
        request.warnings.push(format!("ignored {unknown:?}; a request's fields are {FIELDS}"));
    }
    Ok(request)
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a whole number of at most 64 bits")]
enum Seed {
    Unsigned(u64),
    Signed(i64),
}

impl Seed {
    fn bits(self) -> u64 {
        match self {
            Self::Unsigned(seed) => seed,
            Self::Signed(seed) => seed.cast_unsigned(),
        }
    }
}
