//! From the options of `run` to a request.
//!
//! - Assumes: the options are the application's, so they may name the host's files.
//! - Does not trust: their types.

use std::time::Duration;

use napi_derive::napi;
use wardian::named::{self, Form};
use wardian::{Request, Value};

use crate::from_js::{Fields, content, entries, invalid, text};

/// The library's own options, as JavaScript spells them.
#[napi(catch_unwind)]
pub fn option_names() -> Vec<String> {
    named::ALL.iter().map(|option| in_camel_case(option.name)).collect()
}

pub fn build(mut request: Request, options: &mut Fields) -> napi::Result<Request> {
    for (name, value) in options.take("inputs", entries)?.unwrap_or_default() {
        request = request.input(name, value);
    }
    for (name, bytes) in options.take("files", each(content))?.unwrap_or_default() {
        request = request.file(name, bytes);
    }
    for (name, path) in options.take("hostFiles", each(text))?.unwrap_or_default() {
        request = request.host_file(name, path);
    }
    for (name, path) in options.take("mounts", each(text))?.unwrap_or_default() {
        request = request.mount(name, path);
    }
    if options.is_empty() {
        return Ok(request);
    }
    for option in named::ALL {
        let name = in_camel_case(option.name);
        if let Some(value) = options.take(&name, |value| in_form(option.form, value))? {
            request =
                option.set(request, value).map_err(|why| invalid(format!("{name}: {why}")))?;
        }
    }
    Ok(request)
}

/// Puts a case's time limit in seconds, as the library has it.
pub fn limits_of_case(mut case: Value) -> Result<Value, String> {
    if let Some(timeout) = field(&mut case, "limits").and_then(|limits| field(limits, "timeout")) {
        *timeout = in_form(Form::Duration, timeout.clone())?;
    }
    Ok(case)
}

fn field<'a>(object: &'a mut Value, name: &str) -> Option<&'a mut Value> {
    let Value::Dict(pairs) = object else { return None };
    pairs.iter_mut().find(|(key, _)| key.as_str() == Some(name)).map(|(_, value)| value)
}

pub fn in_camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let mut spelt = String::from(words.next().unwrap_or_default());
    for word in words {
        let (first, rest) = word.split_at(1);
        spelt += &first.to_uppercase();
        spelt += rest;
    }
    spelt
}

/// A time is in milliseconds, as everywhere in Node, or is text such as `"1.5s"`.
fn in_form(form: Form, value: Value) -> Result<Value, String> {
    if form != Form::Duration {
        return Ok(value);
    }
    if let Some(milliseconds) = value.as_f64() {
        return Ok(Value::Float(milliseconds / 1000.0));
    }
    match value.as_str() {
        // The library would take it for seconds.
        Some(bare) if bare.trim().parse::<f64>().is_ok() => Err(format!("{bare:?} needs a unit")),
        _ => Ok(value),
    }
}

fn each<T>(
    read: fn(Value) -> Result<T, String>,
) -> impl Fn(Value) -> Result<Vec<(String, T)>, String> {
    move |all| entries(all)?.into_iter().map(|(name, value)| Ok((name, read(value)?))).collect()
}

pub fn duration(value: Value) -> Result<Duration, String> {
    named::duration(in_form(Form::Duration, value)?).map_err(|why| why.to_string())
}

pub fn size(value: Value) -> Result<u64, String> {
    named::size(value).map_err(|why| why.to_string())
}
