//! A host call's frame, which is `(args, kwargs)`, and its answer's, which is `(None, value)` or
//! `(exception's type, message)`.
//!
//! - Assumes: the limits are the policy's.
//! - Does not trust: a call's frame.

use std::collections::HashSet;

use super::FunctionError;
use wardian_base::units::format_size;
use wardian_base::workers::sized_step;
use wardian_data::value::check_objects;
use wardian_data::value::wire::{Reader, WireError, Writer};
use wardian_data::{Value, policy};

pub(super) type Arguments = (Vec<Value>, Vec<(String, Value)>);

fn unfit(what: &str, name: &str, limits: &policy::Functions, why: WireError) -> FunctionError {
    let why = match why {
        WireError::TooLarge => {
            format!("is larger than functions.size, {}", format_size(limits.size))
        }
        other => other.to_string(),
    };
    FunctionError::new("ValueError", format!("the {what} of {name}() {why}"))
}

pub(super) fn arguments(
    name: &str,
    frame: &[u8],
    limits: &policy::Functions,
) -> Result<Arguments, FunctionError> {
    let decode = || {
        let mut reader = Reader(frame);
        let (Value::Tuple(parts), []) = (reader.value(limits.size)?, reader.0) else {
            return Err(WireError::Malformed);
        };
        let Ok([Value::Tuple(args), Value::Dict(pairs)]) = <[Value; 2]>::try_from(parts) else {
            return Err(WireError::Malformed);
        };
        // With a name given twice, the approver and the function could each pick another value.
        let mut names = HashSet::new();
        if !pairs.iter().all(|(name, _)| name.as_str().is_some_and(|name| names.insert(name))) {
            return Err(WireError::Malformed);
        }
        let named = |(name, value): (Value, _)| (name.as_str().unwrap_or_default().into(), value);
        Ok((args, pairs.into_iter().map(named).collect()))
    };
    check_objects(frame, limits.size, "functions.size")
        .map_err(|why| FunctionError::new("ValueError", format!("the call of {name}() {why}")))?;
    sized_step(frame.len() as u64, decode).map_err(|why| unfit("call", name, limits, why))
}

/// The frame of a call with these arguments.
pub(super) fn calling(
    name: &str,
    kwargs: &[(String, Value)],
    limits: &policy::Functions,
) -> Result<Vec<u8>, FunctionError> {
    let mut writer = Writer::new();
    let kwargs = kwargs.iter().cloned().collect();
    let call = Value::Tuple(vec![Value::Tuple(Vec::new()), kwargs]);
    writer.value(&call, limits.size).map_err(|why| unfit("call", name, limits, why))?;
    Ok(writer.finish())
}

pub(super) fn returning(
    name: &str,
    value: &Value,
    limits: &policy::Functions,
) -> Result<Vec<u8>, FunctionError> {
    let mut writer = Writer::new();
    writer.tuple(2);
    writer.none();
    writer.value(value, limits.size).map_err(|why| unfit("result", name, limits, why))?;
    Ok(writer.finish())
}

pub(super) fn raising(error: FunctionError) -> Vec<u8> {
    let mut writer = Writer::new();
    writer.tuple(2);
    for text in [&error.type_name, &error.message] {
        writer.str(&text[..text.floor_char_boundary(32 << 10)]);
    }
    writer.finish()
}

/// A third item tells the guest to draw new entropy.
pub(super) fn with_new_entropy(answer: &[u8]) -> Vec<u8> {
    let mut writer = Writer::new();
    writer.tuple(3);
    writer.encoded(answer.get(8..).unwrap_or_default());
    writer.none();
    writer.finish()
}
