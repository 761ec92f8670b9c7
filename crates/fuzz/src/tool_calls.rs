//! JSON from outside: a model's tool calls with their coercion, and requests.

use std::sync::LazyLock;

use arbitrary::Result;
use serde_json::json;

use super::generate::{damage, json, object, pick};
use super::{Input, allocation, scene};
use wardian::dispatch::{Dispatcher, Tool, ToolCall};
use wardian_data::{Request, Value};
use wardian_run::functions::Function;

/// Panics if it gets what its schema does not allow.
fn typed_tool() -> Tool {
    let function = Function::new("typed", |call| {
        let is_whole = |value: &Value| matches!(value, Value::Int(_) | Value::BigInt(_));
        for (name, value) in &call.kwargs {
            let fits = match (name.as_str(), value) {
                ("count", Value::Int(count)) => (0..=7).contains(count),
                ("flag", Value::Bool(_)) => true,
                ("either", value) => is_whole(value) || value.as_str().is_some(),
                ("list", Value::List(items)) => items.iter().all(is_whole),
                ("inner", Value::Dict(pairs)) => pairs.iter().all(|(key, flag)| {
                    key.as_str() == Some("flag") && matches!(flag, Value::Bool(_))
                }),
                _ => false,
            };
            assert!(fits, "{name} is {value:?}");
        }
        Ok(call.kwargs.into_iter().collect())
    });
    let flag = json!({"type": "boolean"});
    let properties = json!({
        "count": {"type": "integer", "minimum": 0, "maximum": 7},
        "flag": flag,
        "either": {"anyOf": [{"type": "integer"}, {"type": "string"}]},
        "list": {"type": "array", "items": {"type": "integer"}},
        "inner": {"type": "object", "properties": {"flag": flag}, "additionalProperties": false},
    });
    let schema = json!({"type": "object", "properties": properties, "additionalProperties": false});
    Tool::new(function, schema)
}

pub fn tool_calls(input: &mut Input<'_>) -> Result<()> {
    static DISPATCHER: LazyLock<Dispatcher> =
        LazyLock::new(|| Dispatcher::with_tools(scene::sandbox().clone(), [typed_tool()]).unwrap());
    static CATALOG: LazyLock<Vec<serde_json::Value>> =
        LazyLock::new(|| DISPATCHER.definitions(wardian::dispatch::Format::Anthropic));

    let tool = if input.arbitrary()? { CATALOG.last().unwrap() } else { input.choose(&CATALOG)? };
    let keys = tool["input_schema"]["properties"].as_object().unwrap().keys();
    let keys: Vec<_> = keys.map(String::as_str).collect();
    let (name, id) = (&tool["name"], json(input, &keys, 1)?);
    let mut members = Vec::new();
    for key in &keys {
        let is_required =
            tool["input_schema"]["required"].as_array().into_iter().flatten().any(|one| one == key);
        if is_required || input.ratio(1, 3)? {
            let value = match input.arbitrary()? {
                true => json(input, &keys, 2)?,
                false => {
                    json!(pick(input, &["a", "7", "```py\nprint(7)\n```", "1/0", "'é' * 999"])?)
                        .to_string()
                }
            };
            members.push(format!("{key:?}:{value}"));
        }
    }
    let arguments = match input.ratio(1, 4)? {
        true => object(input, &keys, 3)?,
        false => format!("{{{}}}", members.join(",")),
    };
    let quoted = json!(arguments);
    let raw = match input.int_in_range(0..=3)? {
        0 => format!(r#"{{"id":{id},"function":{{"name":{name},"arguments":{quoted}}}}}"#),
        1 => format!(r#"{{"call_id":{id},"name":{name},"arguments":{quoted}}}"#),
        2 => format!(r#"{{"type":"tool_use","id":{id},"name":{name},"input":{arguments}}}"#),
        _ => format!(r#"{{"name":{name},"arguments":{arguments}}}"#),
    };
    let raw = damage(input, raw)?;
    let answer =
        allocation::within(8 << 20, || DISPATCHER.dispatch_blocking(ToolCall::parse(&raw)));
    let (shown, text) = (String::from_utf8_lossy(&raw), answer.text());
    assert!(answer.host_error().is_none() && !text.contains("panicked"), "{shown}: {text}");
    assert!(text.len() as u64 <= scene::policy().tools.output, "{shown}: {text}");
    serde_json::from_str::<serde::de::IgnoredAny>(&answer.to_json()).unwrap();
    Ok(())
}

pub fn requests(input: &mut Input<'_>) -> Result<()> {
    let code = ["x", "input()", "import time; time.time()", "open('a', 'w').write('b')"];
    let field = |input: &mut Input<'_>| {
        Ok(match pick(input, &["id", "inputs", "stdin", "seed", "clock", "files", "limits"])? {
            "inputs" => format!("\"inputs\":{}", object(input, &["x", "", "__name__"], 3)?),
            "limits" => format!("\"limits\":{}", object(input, &["timeout", "fuel", "memory"], 1)?),
            "files" => {
                let (path, key) = (json(input, &[], 0)?, pick(input, &["", "_base64"])?);
                format!(r#""files":[{{"path":{path},"content{key}":{}}}]"#, json(input, &[], 0)?)
            }
            name => format!("{name:?}:{}", json(input, &["x"], 1)?),
        })
    };
    let (code, first, second) = (pick(input, &code)?, field(input)?, field(input)?);
    let raw = damage(input, format!(r#"{{"code":{code:?},{first},{second}}}"#))?;
    let sandbox = scene::sandbox();
    let outcome = allocation::within(8 << 20, || match Request::from_json(&raw) {
        Ok(request) => sandbox.run_blocking(request),
        Err(invalid) => sandbox.reject(invalid),
    });
    scene::check_outcome(&outcome.unwrap(), sandbox.policy());
    Ok(())
}
