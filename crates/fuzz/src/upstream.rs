//! What an upstream server sends: its tools' schemas, whose signatures must be Python, and results.

use arbitrary::Result;
use rmcp::model::{JsonRpcMessage, ServerResult};
use serde_json::{Value as Json, json};

use super::generate::{damage, json, object, pick, several, text};
use super::{Input, allocation, scene};
use wardian_data::{Request, Value};
use wardian_upstream::results;
use wardian_upstream::screen::{self, Screen};
use wardian_upstream::secrets::Secrets;
use wardian_upstream::signature::signature;
use wardian_upstream::tools::Tools;

const NAMES: [&str; 14] =
    ["a", "a-b", "a_b", "a b", "from", "from_", "", "-", "+", "1", "__a", "é", "\n\"", "_others"];
const ROOM: usize = 300;

fn name(input: &mut Input<'_>) -> Result<String> {
    if input.ratio(1, 8)? { text(input) } else { Ok(pick(input, &NAMES)?.into()) }
}

fn schema(input: &mut Input<'_>, depth: u8) -> Result<Json> {
    let any = |input: &mut Input<'_>| {
        Ok(json(input, &NAMES[..3], 1)?.parse::<Json>().unwrap_or_default())
    };
    let kind = |input: &mut Input<'_>| {
        pick(input, &["object", "array", "string", "integer", "number", "boolean", "null", "?"])
    };
    if depth == 0 || input.ratio(1, 12)? {
        return any(input);
    }
    let inner = |input: &mut Input<'_>| schema(input, depth - 1);
    let member = |input: &mut Input<'_>| Ok((name(input)?, inner(input)?));
    let keyword = |input: &mut Input<'_>| {
        Ok(match input.int_in_range(0..=10)? {
            0 => ("type", json!(kind(input)?)),
            1 => ("type", json!(several(input, 3, kind)?)),
            2..=4 => (
                pick(input, &["properties", "properties", "$defs"])?,
                several(input, 4, member)?.into_iter().collect(),
            ),
            5 => (
                pick(input, &["anyOf", "oneOf", "allOf", "items"])?,
                several(input, 3, inner)?.into(),
            ),
            6 => (
                pick(input, &["items", "additionalProperties", "not", "properties"])?,
                inner(input)?,
            ),
            7 => {
                ("$ref", json!(pick(input, &["#", "#/$defs/a", "#/properties/a", "#/type", "x"])?))
            }
            8 => (pick(input, &["required", "enum"])?, several(input, 3, name)?.into()),
            9 => ("enum", several(input, 3, any)?.into()),
            _ => (
                pick(input, &["default", "const", "description", "minimum", "anyOf"])?,
                any(input)?,
            ),
        })
    };
    Ok(several(input, 4, keyword)?.into_iter().collect())
}

pub fn signatures(input: &mut Input<'_>) -> Result<()> {
    let mut tools = Tools::default();
    for _ in 0..input.int_in_range(1..=3)? {
        let (name, taken, given) = (name(input)?, schema(input, 4)?, schema(input, 3)?);
        let entry = json!({"name": name, "inputSchema": taken, "outputSchema": given});
        tools.add(&entry.to_string(), |_| true).unwrap();
    }
    let (tools, mut source) = (tools.named(&Secrets::default()), String::new());
    for tool in &tools.all {
        let written = allocation::within(64 << 20, || signature(tool, ROOM));
        assert!(written.len() <= tool.python_name.len() + ROOM && !written.contains('\n'));
        source += &format!("async def {written}: ...\n");
        for name in [&tool.name, &tool.python_name] {
            assert_eq!(tools.find(name).unwrap().name, tool.name);
        }
        if let Ok(Value::Dict(pairs)) = serde_json::from_str(&object(input, &NAMES[..5], 2)?) {
            let named = |(key, value): (Value, _)| (key.as_str().unwrap().into(), value);
            let _ = tool.check(&[], pairs.into_iter().map(named).collect());
        }
    }
    let request = Request::new("compile(source, '', 'exec') and None").input("source", &*source);
    let outcome = scene::sandbox().run_blocking(request).unwrap();
    assert!(outcome.ok(), "{source}: {:?}", outcome.error);
    Ok(())
}

pub fn upstream_results(input: &mut Input<'_>) -> Result<()> {
    let keys = ["text", "data", "type"];
    let (parts, structured) =
        (several(input, 3, |it| object(it, &keys, 2))?, json(input, &keys, 3)?);
    let (parts, is_error) = (parts.join(","), input.ratio(1, 8)?);
    let text =
        format!(r#"{{"content":[{parts}],"structuredContent":{structured},"isError":{is_error}}}"#);
    let key = pick(input, &["result", "result", "result", "error", "params"])?;
    let first =
        pick(input, &[r#""id":7"#, r#""id":7"#, r#""id":"a","method":"ping""#, r#""a":1"#])?;
    let line = damage(input, format!(r#"{{"jsonrpc":"2.0",{first},"{key}":{text}}}"#))?;
    let most = 200 * line.len() + (64 << 10);
    let message = allocation::within(most, || Screen::new(|| {}).incoming(&line));
    let Some(JsonRpcMessage::Response(response)) = message else { return Ok(()) };
    let ServerResult::CallToolResult(result) = response.result else { return Ok(()) };
    let text = screen::text_in(result.meta);
    assert!(text == "null" || String::from_utf8_lossy(&line).contains(&text));
    let value = allocation::within(most, || results::to_value(&text, 1 << 20));
    assert!(value.is_err() || text.parse::<Json>().map_or(true, |it| it["isError"] != true));
    Ok(())
}
