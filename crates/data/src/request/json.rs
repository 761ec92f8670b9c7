//! A request as `wardian batch` and the HTTP server take it. It can name nothing on the host.
//!
//! - Assumes: the caller has bounded the text's size.
//! - Does not trust: every byte.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::{Request, named};
use crate::value::{Value, parse_checked, with_words_masked};

/// The options that may also stand in the object `limits`.
const LIMITS: [&str; 3] = ["timeout", "fuel", "memory"];
const HAS_NO_SOURCE: &str =
    "code is missing; it holds the Python source, or else command holds bash";
const HAS_CASES: &str = "a run does not check `cases`; give this request to `wardian judge`, or \
                         to `Sandbox.judge` in a library";

/// A request that could not be read. `Sandbox::reject` answers it.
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

/// Each as serde_json can read it, and as it was written.
pub struct Fields<'a>(BTreeMap<String, (&'a RawValue, &'a [u8])>);

impl Fields<'_> {
    /// Null counts as absent.
    fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>, String> {
        let Some((raw, _)) = self.0.remove(name) else { return Ok(None) };
        serde_json::from_str(raw.get()).map_err(|why| format!("{name}: {}", without_position(&why)))
    }

    fn take_source(&mut self, name: &str) -> Result<Option<String>, String> {
        let Some(mut source) = self.take_value(name, 0)? else { return Ok(None) };
        source.escape_surrogates();
        let Value::Str(source) = source else { return Err(format!("{name}: expected a string")) };
        Ok(Some(source))
    }

    /// Likewise. Its first `outer_levels` do not count against the depth of what they hold.
    pub fn take_value(&mut self, name: &str, outer_levels: usize) -> Result<Option<Value>, String> {
        let Some((_, written)) = self.0.remove(name) else { return Ok(None) };
        let value = parse_checked(&String::from_utf8_lossy(written), outer_levels);
        let value = value.map_err(|why| format!("{name}: {}", without_position(&why)))?;
        Ok(Some(value).filter(|value| *value != Value::None))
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
    /// Reads a request in JSON, which may have `NaN` and `Infinity` as Python writes them. An unknown
    /// field becomes a warning in the outcome.
    pub fn from_json(json: &[u8]) -> Result<Self, InvalidRequest> {
        Self::from_json_with(json, r#"{"code": "1 + 1"}"#, |_| Ok(())).map(|(request, ())| request)
    }

    /// `read_more` takes the fields that are not a request's.
    pub(crate) fn from_json_with<T>(
        json: &[u8],
        example: &str,
        read_more: impl FnOnce(&mut Fields<'_>) -> Result<T, String>,
    ) -> Result<(Self, T), InvalidRequest> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let masked = with_words_masked(json);
        let fields: BTreeMap<String, &RawValue> =
            serde_json::from_slice(&masked).map_err(|why| {
                let cause = without_position(&why);
                let column = why.column();
                InvalidRequest::new(format!(
                    "not a JSON object like {example}: {cause} (column {column})"
                ))
            })?;
        let as_written = |raw: &RawValue| {
            &json[raw.get().as_ptr().addr() - masked.as_ptr().addr()..][..raw.get().len()]
        };
        let mut fields =
            Fields(fields.into_iter().map(|(name, raw)| (name, (raw, as_written(raw)))).collect());
        let id = fields.take_value("id", 0).map_err(InvalidRequest::new)?;
        match read_more(&mut fields).and_then(|more| Ok((read(fields)?, more))) {
            Ok((request, more)) => Ok((Self { id, ..request }, more)),
            Err(message) => Err(InvalidRequest { id, caller: None, message }),
        }
    }
}

fn read(mut fields: Fields<'_>) -> Result<Request, String> {
    // Ignoring them would pass a wrong solution as `ok`.
    if fields.0.get("cases").is_some_and(|(raw, _)| raw.get() != "null") {
        return Err(HAS_CASES.into());
    }
    let mut request = match (fields.take_source("code")?, fields.take_source("command")?) {
        (Some(code), None) => Request::new(code),
        (None, Some(command)) => Request::shell(command),
        (None, None) => return Err(HAS_NO_SOURCE.into()),
        (Some(_), Some(_)) => return Err("give either code or command, not both".into()),
    };
    let inputs = match fields.take_value("inputs", 1)? {
        Some(Value::Dict(inputs)) => inputs,
        Some(_) => return Err("inputs must be an object, like {\"x\": 20}".into()),
        None => Vec::new(),
    };
    let named = |(name, value): (Value, Value)| Some((name.as_str()?.to_owned(), value));
    let inputs: Option<BTreeMap<_, _>> = inputs.into_iter().map(named).collect();
    request.program.inputs.extend(inputs.ok_or("inputs: a name has a lone surrogate")?);
    for file in fields.take::<Vec<JsonFile>>("files")?.unwrap_or_default() {
        let (name, content) = file.into_parts()?;
        request = request.file(name, content);
    }
    if let Some(limits) = fields.take_value("limits", 0)? {
        request = with_limits(request, limits).map_err(|why| format!("limits: {why}"))?;
    }
    for option in named::ALL {
        if let Some(value) = fields.take_value(option.name, 0)? {
            request =
                option.set(request, value).map_err(|why| format!("{}: {why}", option.name))?;
        }
    }
    if !fields.0.is_empty() {
        let unknown: Vec<_> = fields.0.keys().take(10).collect();
        let options: Vec<_> = named::ALL.iter().map(|option| option.name).collect();
        request.warnings.push(format!(
            "ignored {unknown:?}; a request's fields are id, code, command, inputs, files, limits, {}",
            options.join(", ")
        ));
    }
    Ok(request)
}

/// As JSON has them, or as the libraries do: a dictionary from each name to its content.
pub(crate) fn files_of(files: Value) -> Result<Vec<(String, Vec<u8>)>, String> {
    let Value::Dict(pairs) = files else {
        let listed = files.as_json().ok_or("files must be a list or a dictionary")?;
        let listed = serde_json::to_value(listed).and_then(serde_json::from_value::<Vec<JsonFile>>);
        let listed = listed.map_err(|why| format!("files: {why}"))?;
        return listed.into_iter().map(JsonFile::into_parts).collect();
    };
    let read = |pair| match pair {
        (Value::Str(name), Value::Str(text)) => Ok((name, text.into_bytes())),
        (Value::Str(name), Value::Bytes(bytes) | Value::ByteArray(bytes)) => Ok((name, bytes)),
        _ => Err("files: each name must be text, and each content text or bytes".into()),
    };
    pairs.into_iter().map(read).collect()
}

pub(crate) fn with_limits(mut request: Request, limits: Value) -> Result<Request, String> {
    let Value::Dict(pairs) = limits else {
        return Err("expected an object with timeout, fuel or memory".into());
    };
    for (name, value) in pairs {
        let name = name.as_str().unwrap_or_default();
        let Some(option) = named::find(name).filter(|_| LIMITS.contains(&name)) else {
            return Err(format!(
                "unknown field `{name}`, expected one of `timeout`, `fuel`, `memory`"
            ));
        };
        if value != Value::None {
            request = option.set(request, value).map_err(|why| why.to_string())?;
        }
    }
    Ok(request)
}
