//! From the options of `run` to a request.
//!
//! - Assumes: the options are the application's, so they may name the host's files.
//! - Does not trust: their types.

use std::time::{Duration, SystemTime};

use wardian::{Request, ResultFormat, Value, units};

use crate::from_js::{Fields, content, count, entries, list, text};

/// Takes the options that a resumed call has too.
pub fn label(request: Request, options: &mut Fields) -> napi::Result<Request> {
    let request = options.apply(request, "id", Ok, Request::id)?;
    options.apply(request, "caller", text, Request::caller)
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
    let request = options.apply(request, "args", list(text), Request::args)?;
    let request = options.apply(request, "stdin", content, Request::stdin)?;
    let request = options.apply(request, "seed", seed, Request::seed)?;
    let request = options.apply(request, "clock", clock, Request::fixed_clock)?;
    let request = options.apply(request, "timeout", duration, Request::timeout)?;
    let request = options.apply(request, "fuel", count, Request::fuel)?;
    let request = options.apply(request, "memory", size, Request::memory)?;
    options.apply(request, "resultFormat", format, Request::result_format)
}

fn each<T>(
    read: fn(Value) -> Result<T, String>,
) -> impl Fn(Value) -> Result<Vec<(String, T)>, String> {
    move |all| entries(all)?.into_iter().map(|(name, value)| Ok((name, read(value)?))).collect()
}

fn seed(value: Value) -> Result<u64, String> {
    value.as_i64().map_or_else(|| count(value), |number| Ok(number.cast_unsigned()))
}

fn clock(moment: Value) -> Result<SystemTime, String> {
    match (&moment, moment.to_plain(u64::MAX)) {
        (Value::DateTime(..), Some(Value::Str(iso))) => units::parse_time(&iso),
        _ => Err("give a Date".into()),
    }
}

/// Milliseconds, as everywhere in Node, or text such as `"1.5s"`.
pub fn duration(value: Value) -> Result<Duration, String> {
    match value.as_f64() {
        Some(milliseconds) => units::parse_duration(&(milliseconds / 1000.0).to_string()),
        None => match text(value)? {
            // The library would take it for seconds.
            bare if bare.trim().parse::<f64>().is_ok() => Err(format!("{bare:?} needs a unit")),
            text => units::parse_duration(&text),
        },
    }
}

/// Bytes, or text such as `"64MiB"`.
pub fn size(value: Value) -> Result<u64, String> {
    value.as_str().map(units::parse_size).unwrap_or_else(|| count(value))
}

fn format(value: Value) -> Result<ResultFormat, String> {
    match value.as_str() {
        Some("exact") => Ok(ResultFormat::Exact),
        Some("plain") => Ok(ResultFormat::Plain),
        Some("none") => Ok(ResultFormat::None),
        _ => Err("give \"exact\", \"plain\" or \"none\"".into()),
    }
}
