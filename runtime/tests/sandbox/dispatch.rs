//! Tool calls, from their raw text to the answer.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value as Json, json};
use wardian::dispatch::agent::{Agent, Ending, Model, ModelError, Reply};
use wardian::dispatch::{Answer, Dispatcher, Format, Tool, ToolCall};
use wardian::{Function, Policy, Sandbox, Value};

use crate::audit::Memory;
use crate::support::{assert_contains, sandbox, sandbox_with};

pub fn dispatcher() -> Dispatcher {
    Dispatcher::new(sandbox().clone()).unwrap()
}

pub fn call(name: &str, arguments: Json) -> ToolCall {
    ToolCall::parse(json!({"name": name, "arguments": arguments}).to_string())
}

#[track_caller]
pub fn body(answer: &Answer) -> Json {
    serde_json::from_str(answer.text()).unwrap_or_else(|_| panic!("{answer:?}"))
}

fn names(dispatcher: &Dispatcher) -> Vec<Json> {
    dispatcher.definitions(Format::Mcp).iter().map(|tool| tool["name"].clone()).collect()
}

fn echo_tool() -> Tool {
    let schema = json!({
        "type": "object", "required": ["count"],
        "properties": {
            "count": {"type": "integer", "minimum": 1}, "loud": {"type": "boolean"}, "note": {"type": "string"},
            "rows": {"type": "array", "items": {"$ref": "#/$defs/row"}}, "mode": {"enum": ["a", "b"]},
            "either": {"oneOf": [{"type": "number"}, {"type": "null"}]},
        },
        "$defs": {"row": {"type": "object", "properties": {"n": {"type": "number"}}}},
    });
    Tool::new(Function::new("echo", |call| Ok(call.kwargs.into_iter().collect())), schema)
}

#[test]
fn each_format_is_answered_in_kind_with_its_id() {
    let text = r#"{"ok":true,"status":"ok","result":42,"isolation":"wasm"}"#;
    let (object, string) = (json!({"code": "6 * 7"}), r#"{"code": "6 * 7"}"#);
    for (raw, expected) in [
        (
            json!({"id": "a", "type": "function", "index": 0, "function": {"name": "run_python", "arguments": string}}),
            json!({"role": "tool", "tool_call_id": "a", "content": text}),
        ),
        (
            json!({"type": "function_call", "id": "item", "call_id": "b", "name": "run_python", "arguments": string}),
            json!({"type": "function_call_output", "call_id": "b", "output": text}),
        ),
        (
            json!({"type": "tool_use", "id": "c", "name": "run_python", "input": object}),
            json!({"type": "tool_result", "tool_use_id": "c", "content": text, "is_error": false}),
        ),
        (
            json!({"name": "run_python", "arguments": object}),
            json!({"content": [{"type": "text", "text": text}], "isError": false, "structuredContent": serde_json::from_str::<Json>(text).unwrap()}),
        ),
    ] {
        let answer = dispatcher().dispatch_blocking(ToolCall::parse(raw.to_string())).to_json();
        assert_eq!(serde_json::from_str::<Json>(&answer).unwrap(), expected);
    }
}

#[test]
fn what_models_really_send_is_coerced() {
    let dispatcher = Dispatcher::with_tools(sandbox().clone(), [echo_tool()]).unwrap();
    let sent = json!({"count": "5.0", "loud": "True", "note": "7", "rows": "[{\"n\": \"1.5\"}]", "mode": null, "either": "2"});
    let expected =
        json!({"count": 5, "loud": true, "note": "7", "rows": [{"n": 1.5}], "either": 2});
    assert_eq!(body(&dispatcher.dispatch_blocking(call("echo", sent))), expected);
    for arguments in [
        json!({"source": "```python\nx + 1\n```\n", "code": null, "inputs": "{\"x\": 41}", "timeout_s": "5", "files": null}),
        json!({"code": "````\n'''\n```\n'''\nlen(open('f').read()) + 41\n````", "files": "[{\"path\": \"f\", \"content\": \"1\"}]"}),
        json!(
            json!(r#"{"code": "x - 2 ** 70 + 41", "inputs": {"x": 1180591620717411303425}}"#)
                .to_string()
        ),
    ] {
        assert_eq!(
            body(&dispatcher.dispatch_blocking(call("run_python", arguments)))["result"],
            42
        );
    }
}

#[test]
fn anything_else_is_an_error_that_names_the_argument_and_the_form() {
    let dispatcher = Dispatcher::with_tools(sandbox().clone(), [echo_tool()]).unwrap();
    for (call, why) in [
        (call("run_python", json!({})), "`code` is missing; it must be a string"),
        (call("run_python", json!({"code": 5})), "`code` must be a string, not 5"),
        (
            call("run_python", json!({"code": "1", "source": "2"})),
            "`source` is not known; the accepted names are: code,",
        ),
        (
            call("run_python", json!({"code": "1", "timeout_s": "soon"})),
            "`timeout_s` must be a number (more than 0), not \"soon\"",
        ),
        (
            call("run_python", json!({"code": "1", "files": [{"path": "a"}]})),
            "`files[0].content` is missing",
        ),
        (
            call("run_python", json!({"code": "```\n1\n```\nor\n```\n2\n```"})),
            "`code` has Markdown around it",
        ),
        (call("run_python", json!("{\"code\": \"1")), "not valid JSON (EOF"),
        (call("run_python", json!("{\"code\": \"1\", \"code\": \"2\"}")), "`code` is given twice"),
        (call("run_python", json!([1])), "must be a JSON object, not [1]"),
        (call("echo", json!({"count": 0})), "`count` must be an integer (at least 1), not 0"),
        (call("echo", json!({"count": "1.5"})), "`count` must be an integer"),
        (call("echo", json!({"count": 1, "mode": "c"})), "`mode` must be \"a\" or \"b\""),
        (call("python", json!({})), "no tool \"python\"; the tools are: run_python, write_file"),
        (ToolCall::parse("{\"name\": "), "not a JSON object"),
        (ToolCall::parse("{}"), "has no name"),
    ] {
        let answer = dispatcher.dispatch_blocking(call);
        assert!(answer.is_error() && answer.text().starts_with("Error: "));
        assert_contains(answer.text(), why);
    }
}

#[test]
fn exported_schemas_are_fit_for_strict_mode() {
    fn check(schema: &Json, requires_all: bool) {
        assert!(
            ["minimum", "maxLength", "exclusiveMinimum", "oneOf", "$ref"]
                .iter()
                .all(|key| schema.get(key).is_none()),
            "{schema}"
        );
        let properties = schema["properties"].as_object();
        if schema["type"].to_string().contains("object") {
            assert_eq!(schema["additionalProperties"], false);
            assert!(
                !requires_all
                    || schema["required"] == json!(properties.unwrap().keys().collect::<Vec<_>>())
            );
        }
        let nested = properties.into_iter().flat_map(|all| all.values()).chain(schema.get("items"));
        nested
            .chain(schema["anyOf"].as_array().into_iter().flatten())
            .for_each(|inner| check(inner, requires_all));
    }
    let dispatcher = Dispatcher::with_tools(sandbox().clone(), [echo_tool()]).unwrap();
    for (format, at, requires_all) in [
        (Format::OpenAi, "/function/parameters", true),
        (Format::Responses, "/parameters", true),
        (Format::Anthropic, "/input_schema", false),
        (Format::Mcp, "/inputSchema", false),
    ] {
        let tools = dispatcher.definitions(format);
        tools.iter().for_each(|tool| check(tool.pointer(at).unwrap(), requires_all));
        assert_eq!(
            tools[6].pointer(at).unwrap()["properties"]["count"]["description"],
            "(at least 1)"
        );
    }
}

#[test]
fn the_policy_decides_what_is_listed_callable_and_said() {
    let mut policy = Policy::load("pure").unwrap();
    policy.tools.toolsets.insert("application".into(), false);
    let rate = Function::new("rate", |_| Ok(Value::None)).description("rate(currency) -> float");
    let pure = Dispatcher::with_tools(
        Sandbox::builder(policy).function(rate).build().unwrap(),
        [echo_tool()],
    )
    .unwrap();
    assert_eq!(names(&pure), ["run_python", "close_session"]);
    assert!(pure.dispatch_blocking(call("echo", json!({"count": 1}))).is_unknown_tool());
    let description = pure.definitions(Format::Mcp)[0]["description"].to_string();
    for said in [
        "1s, 64MiB of memory, 4000 characters",
        "Imports are not allowed",
        "no files",
        "- rate(currency) -> float",
    ] {
        assert_contains(&description, said);
    }
    let stateless = Dispatcher::new(sandbox_with(|policy| {
        _ = policy.tools.toolsets.insert("sessions".into(), false)
    }))
    .unwrap();
    assert_eq!(names(&stateless), ["run_python"]);
    assert!(
        stateless
            .dispatch_blocking(call("run_python", json!({"code": "1", "session": "s"})))
            .is_error()
    );
}

#[test]
fn a_tool_that_cannot_be_offered_is_refused_at_once() {
    let tool = |name: &str, schema| Tool::new(Function::new(name, |_| Ok(Value::None)), schema);
    let object = || json!({"type": "object"});
    for (tools, why) in [
        (vec![tool("a", object()), tool("a", object())], "two tools"),
        (vec![tool("run_python", object())], "two tools"),
        (vec![tool("a b", object())], "cannot name"),
        (
            vec![tool("a", json!({"type": "object", "properties": {"next": {"$ref": "#"}}}))],
            "refers to itself",
        ),
        (vec![tool("a", json!({"$ref": "file:///schema.json"}))], "not in the schema itself"),
    ] {
        assert_contains(
            &Dispatcher::with_tools(sandbox().clone(), tools).unwrap_err().to_string(),
            why,
        );
    }
}

#[test]
fn an_applications_tool_is_approved_checked_and_audited() {
    let sink = Arc::new(Memory::default());
    let sandbox = Sandbox::builder(Policy::default())
        .approve(|call| call.kwargs[0].1 != 0.into())
        .audit(sink.clone());
    let pay = Function::new("pay", |call| match call.kwargs[0].1.as_i64() {
        Some(1) => Ok([("receipt", "r1")].into_iter().collect()),
        Some(2) => Ok("a secret, by mistake".into()),
        _ => panic!(),
    });
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    let pay = Tool::new(pay.changes_state(), schema)
        .version("2.1")
        .output_schema(json!({"type": "object"}));
    let dispatcher = Dispatcher::with_tools(sandbox.build().unwrap(), [pay]).unwrap();
    for (n, said) in
        ["was not approved", "{\"receipt\":\"r1\"}", "does not match its output schema", "panicked"]
            .iter()
            .enumerate()
    {
        assert_contains(
            dispatcher.dispatch_blocking(call("pay", json!({"n": n})).caller("me")).text(),
            said,
        );
    }
    dispatcher.dispatch_blocking(call("nope", json!({})));
    dispatcher.dispatch_blocking(call("run_python", json!({"code": "1"})));
    let summary = |record: &Json| {
        json!([record["kind"], record["tool"]["name"], record["tool"]["version"], record["status"]])
    };
    let pay = |status| json!(["tool", "pay", "2.1", status]);
    let expected = [
        pay("rejected"),
        pay("ok"),
        pay("exception"),
        pay("crashed"),
        json!(["tool", "nope", null, "rejected"]),
        json!(["run", "run_python", "1", "ok"]),
    ];
    assert_eq!(sink.records().iter().map(summary).collect::<Vec<_>>(), expected);
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_on_one_session_run_in_turn_and_callers_are_apart() {
    let run = |code: &str| call("run_python", json!({"code": code, "session": "s"}));
    let files = |tool| call(tool, json!({"session": "s"}));
    let answers = dispatcher()
        .dispatch_all([
            call("write_file", json!({"session": "s", "path": "a/in.txt", "content": "é"})),
            run("import time; time.sleep(0.2); n = open('a/in.txt').read(); open('out', 'w').write(n * 2)"),
            run("n"),
            run("n").caller("someone else"),
            call("read_file", json!({"session": "s", "path": "out"})),
            files("list_files"),
            call("read_file", json!({"session": "s", "path": "../../usr/lib"})),
            files("close_session"),
            files("list_files"),
            run("n"),
        ])
        .await;
    assert_eq!([&body(&answers[2])["result"], &body(&answers[4])["content"]], ["é", "éé"]);
    assert_eq!(
        body(&answers[5])["files"],
        json!([{"path": "a/in.txt", "size": 2}, {"path": "out", "size": 4}])
    );
    for (place, why) in
        [(3, "NameError"), (6, "could leave"), (8, "no session is named \"s\""), (9, "NameError")]
    {
        assert_contains(answers[place].text(), why);
    }
}

#[test]
fn output_is_capped_with_its_head_and_tail() {
    let small = Dispatcher::new(sandbox_with(|policy| policy.tools.output = 2000)).unwrap();
    let code = "print('first', '\\0' * 99999, 'last')\nfor n in range(500): open(f'{n:0200}', 'w').close()\n\
                list(range(99999))";
    let answer = small.dispatch_blocking(call("run_python", json!({"code": code})));
    let (text, stdout) = (answer.text(), body(&answer)["stdout"].as_str().unwrap().to_owned());
    assert!(
        text.len() <= 2000 && stdout.starts_with("first") && stdout.ends_with("last\n"),
        "{text}"
    );
    assert!(
        body(&answer)["truncated"] == true
            && body(&answer)["result_repr"].as_str().unwrap().ends_with("99998]")
    );
}

/// Runs `code` twice in every turn, for ever.
struct Tireless(&'static str);

impl Model for Tireless {
    fn format(&self) -> Format {
        Format::Anthropic
    }

    async fn respond(&self, _: &[Json], _: &[Json]) -> Result<Reply, ModelError> {
        let calls = vec![
            json!({"type": "tool_use", "id": "t", "name": "run_python", "input": {"code": self.0}});
            2
        ];
        Ok(Reply::new(vec![json!({"role": "assistant", "content": calls})], "", calls))
    }
}

#[tokio::test]
async fn a_model_that_never_stops_is_stopped_at_a_cap() {
    let mut agent = Agent::new(dispatcher());
    let ended = agent.run(&Tireless("1"), Vec::new()).await;
    assert!(matches!((ended.ending, ended.turns, ended.calls), (Ending::TurnCap, 20, 40)));
    assert_eq!(ended.messages[1]["content"][1]["type"], "tool_result");
    agent.caps.calls = 5;
    let ended = agent.run(&Tireless("1"), Vec::new()).await;
    assert!(matches!((ended.ending, ended.turns, ended.calls), (Ending::CallCap, 3, 4)));
    agent.caps.time = Duration::from_millis(200);
    assert!(matches!(
        agent.run(&Tireless("while True: pass"), Vec::new()).await.ending,
        Ending::TimeCap
    ));
}

#[test]
fn a_conversations_session_is_not_the_models_to_choose() {
    let dispatcher = dispatcher();
    let run = |conversation: &str, arguments: Json| {
        body(
            &dispatcher.dispatch_blocking(call("run_python", arguments).conversation(conversation)),
        )
    };
    run("ours", json!({"code": "x = 1"}));
    assert_eq!(run("ours", json!({"code": "x", "session": ""}))["result"], 1);
    let twice = r#"{"session": "ours", "code": "x", "session": "ours"}"#;
    assert_eq!(run("theirs", twice.into())["error"]["type"], "NameError");
}

#[test]
fn a_conversations_errors_name_only_what_the_model_was_shown() {
    let wrong = call("read_file", json!({"path": "a", "file": "a"})).conversation("ours");
    let answer = dispatcher().dispatch_blocking(wrong);
    assert_contains(answer.text(), "`file` is not known; the accepted names are: ");
    assert!(!answer.text().contains("session"), "{}", answer.text());
}

#[test]
fn with_a_state_folder_its_sessions_outlive_their_sandbox() {
    let folder = tempfile::tempdir().unwrap();
    let in_a_new_sandbox = |code: &str| {
        let sandbox = Sandbox::builder(Policy::default()).state(folder.path()).build().unwrap();
        let call = call("run_python", json!({"session": "s", "code": code}));
        body(&Dispatcher::new(sandbox).unwrap().dispatch_blocking(call))
    };
    in_a_new_sandbox("x = 41");
    assert_eq!(in_a_new_sandbox("x + 1")["result"], 42);
}

/// Runs code in the conversation `name`, which goes on from `earlier`.
fn continued(dispatcher: &Dispatcher, name: &str, earlier: &str, code: &str) -> Json {
    let call = call("run_python", json!({"code": code})).conversation(name).continuing(earlier);
    body(&dispatcher.dispatch_blocking(call))
}

#[test]
fn conversations_that_go_on_from_one_share_its_past_and_nothing_later() {
    let dispatcher = dispatcher();
    continued(&dispatcher, "seed", "", "x = [0]");
    assert_eq!(continued(&dispatcher, "a", "seed", "x.append('a'); x")["result"], json!([0, "a"]));
    assert_eq!(continued(&dispatcher, "b", "seed", "x")["result"], json!([0]));
    assert_eq!(continued(&dispatcher, "a", "seed", "x")["result"], json!([0, "a"]));
}

#[test]
fn the_earlier_turns_of_one_conversation_never_crowd_out_another() {
    let folder = tempfile::tempdir().unwrap();
    let mut small_disk = Policy::default();
    small_disk.sessions.disk = 40 << 20;
    let durable = Sandbox::builder(small_disk).state(folder.path()).build().unwrap();
    for sandbox in [sandbox_with(|policy| policy.sessions.max = 4), durable] {
        let dispatcher = Dispatcher::new(sandbox).unwrap();
        continued(&dispatcher, "idle", "", "x = 'kept'");
        continued(&dispatcher, "0", "", "import os; n = 0; data = os.urandom(8 << 20)");
        for turn in 1..10 {
            let ran =
                continued(&dispatcher, &turn.to_string(), &(turn - 1).to_string(), "n += 1; n");
            assert_eq!(ran["result"], turn, "{ran}");
        }
        assert_eq!(continued(&dispatcher, "idle", "", "x")["result"], "kept");
        let late = continued(&dispatcher, "late", "0", "1");
        assert_contains(&late["warnings"].to_string(), "this session is new");
    }
}
