//! Nothing is sent that a vendor or a client would refuse or misread.

use std::io::Cursor;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{ImageFormat, RgbImage};
use serde_json::{Value as Json, json};
use wardian::dispatch::{Dispatcher, Format, Tool, ToolCall};
use wardian::{Function, Request, Value};

use crate::dispatch::{body, call, dispatcher};
use crate::support::{assert_contains, sandbox, sandbox_with};

const FORMATS: [ImageFormat; 4] =
    [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Gif, ImageFormat::WebP];

fn picture(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    let (mut bytes, color) =
        (Vec::new(), |x: u32, y: u32| [x as u8, y as u8, (x * y) as u8].into());
    RgbImage::from_fn(width, height, color).write_to(&mut Cursor::new(&mut bytes), format).unwrap();
    bytes
}

/// The whole result, in Anthropic's format, of code that saves `bytes` and then does `then`.
fn saving(dispatcher: &Dispatcher, bytes: &[u8], then: &str) -> Json {
    let code = format!("import base64; open('plot', 'wb').write(base64.b64decode(x)); {then}");
    let input = json!({"code": code, "inputs": {"x": BASE64_STANDARD.encode(bytes)}});
    let raw = json!({"type": "tool_use", "id": "t", "name": "run_python", "input": input});
    dispatcher.dispatch_blocking(ToolCall::parse(raw.to_string())).to_json().parse().unwrap()
}

fn image_in(result: &Json) -> Vec<u8> {
    BASE64_STANDARD.decode(result["content"][1]["source"]["data"].as_str().unwrap()).unwrap()
}

#[test]
fn a_whole_image_is_sent_as_it_is_but_not_beside_an_error() {
    for format in FORMATS {
        let bytes = picture(40, 30, format);
        let result = saving(&dispatcher(), &bytes, "");
        assert_eq!(result["content"][1]["source"]["media_type"], format.to_mime_type());
        assert_eq!(image_in(&result), bytes);
        let failed = saving(&dispatcher(), &bytes, "1 / 0");
        assert_eq!(failed["is_error"], true);
        assert_contains(failed["content"].as_str().unwrap(), r#""path":"plot""#);
    }
}

#[test]
fn an_image_that_would_be_refused_is_named_and_not_sent() {
    let png = picture(40, 30, ImageFormat::Png);
    let mut flipped = png.clone();
    flipped[png.len() / 2] ^= 1;
    let mut cases = vec![
        (flipped, "damaged"),
        (png[..png.len() - 12].into(), "damaged"),
        (b"GIF89a".into(), "damaged"),
        ([png, vec![0; 3_700_000]].concat(), "over 3700000 bytes"),
    ];
    for format in FORMATS {
        let whole = picture(200, 200, format);
        cases.push((whole[..whole.len() * 2 / 3].into(), "damaged"));
        cases.extend([(8001, 1), (1, 8001)].map(|(x, y)| (picture(x, y, format), "8000 pixels")));
    }
    for (bytes, why) in cases {
        let result = saving(&dispatcher(), &bytes, "");
        let text = result["content"].as_str().unwrap_or_else(|| panic!("{:?}", &bytes[..6]));
        assert!(text.contains("cannot be shown") && text.contains(why), "{text}");
    }
}

#[test]
fn a_large_image_is_scaled_to_what_a_long_conversation_allows() {
    for format in FORMATS {
        let sent = image_in(&saving(&dispatcher(), &picture(8000, 8, format), ""));
        let sent = image::load_from_memory(&sent).unwrap();
        assert_eq!((sent.width(), sent.height()), (2000, 2));
    }
}

#[test]
fn an_integer_that_javascript_would_round_is_not_structured() {
    let big = Function::new("big", |_| Ok([("id", (1_i64 << 53) + 1)].into_iter().collect()));
    let tool = Tool::new(big, json!({"type": "object"}));
    let dispatcher = Dispatcher::with_tools(sandbox().clone(), [tool]).unwrap();
    let sent = |call| dispatcher.dispatch_blocking(call).to_json().parse::<Json>().unwrap();
    let run = |code| sent(call("run_python", json!({"code": code})))["structuredContent"].take();
    assert_eq!(run("[2**53]")["result"], json!([1_i64 << 53]));
    assert_eq!(run("[2**53 + 1]")["result_repr"], "[9007199254740993]");
    assert_eq!(run("{'a': -2**53 - 1}")["result_repr"], r#"{"a":-9007199254740993}"#);
    let own = sent(call("big", json!({})));
    assert_eq!(own["content"][0]["text"], r#"{"id":9007199254740993}"#);
    assert_eq!(own["structuredContent"], Json::Null);
}

#[test]
fn a_lone_surrogate_is_read_as_python_reads_it() {
    let fields = r#"{"code": "[ord(c) for c in x[0] + '\udfff']", "inputs": {"x": ["\"\ud800\\\ud83d\ude00"]}}"#;
    let expected = [34, 0xd800, 92, 0x1f600, 0xdfff];
    let request = Request::from_json(fields.as_bytes()).unwrap();
    assert_eq!(sandbox().run_blocking(request).unwrap().result, Some(Vec::from(expected).into()));
    for arguments in [fields.into(), json!(fields).to_string()] {
        let raw = format!(r#"{{"name": "run_python", "arguments": {arguments}}}"#);
        assert_eq!(
            body(&dispatcher().dispatch_blocking(ToolCall::parse(raw)))["result"],
            json!(expected)
        );
    }
    let raw = r#"{"name": "write_file", "arguments": {"session": "s", "path": "a", "content": "\ud800"}}"#;
    assert_contains(dispatcher().dispatch_blocking(ToolCall::parse(raw)).text(), "lone surrogate");
    let refused = Request::from_json(br#"{"id": 7, "code": "1", "stdin": "\ud800"}"#).unwrap_err();
    assert_eq!(refused.id, Some(Value::Int(7)));
    assert_contains(&refused.message, "stdin: it has a lone surrogate");
}

#[test]
fn empty_arguments_are_absent() {
    let dispatcher = dispatcher();
    for timeout in [json!(0), json!(0.0), json!("0"), json!("")] {
        let code = "n = globals().get('n', 0) + 1; n";
        let sent =
            json!({"code": code, "inputs": "", "files": "", "session": "", "timeout_s": timeout});
        assert_eq!(body(&dispatcher.dispatch_blocking(call("run_python", sent)))["result"], 1);
    }
}

#[test]
fn files_may_be_binary_and_named_as_the_code_sees_them() {
    let dispatcher = dispatcher();
    let send = |name, mut arguments: Json| {
        arguments["session"] = "s".into();
        dispatcher.dispatch_blocking(call(name, arguments))
    };
    let written =
        send("write_file", json!({"path": "/work/x", "content": "", "content_base64": "AP8="}));
    assert_eq!(body(&written)["size"], 2);
    let code = "list(open('x', 'rb').read() + open('y', 'rb').read())";
    let read =
        send("run_python", json!({"code": code, "files": [{"path": "/work/y", "content": "A"}]}));
    assert_eq!(body(&read)["result"], json!([0, 255, 65]));
    for (arguments, why) in [
        (json!({"path": "x"}), "`content` is missing"),
        (json!({"path": "x", "content": "a", "content_base64": "AP8="}), "not both"),
        (json!({"path": "x", "content_base64": "?"}), "not base64"),
    ] {
        assert_contains(send("write_file", arguments).text(), why);
    }
    assert!(send("write_file", json!({"path": "/work/../x", "content": ""})).is_error());
    send("write_file", json!({"path": "a.gif", "content": "GIF89a"}));
    assert_contains(send("read_file", json!({"path": "/work/a.gif"})).text(), "it is damaged");
}

#[test]
fn the_operator_chooses_whether_an_exception_is_an_error() {
    let lenient = Dispatcher::new(sandbox_with(|it| it.tools.exception_is_error = false)).unwrap();
    let bytes = picture(4, 4, ImageFormat::Png);
    for failure in ["1 / 0", "raise SystemExit(3)"] {
        let result = saving(&lenient, &bytes, failure);
        assert!(result["is_error"] == false && image_in(&result) == bytes);
        assert_contains(result["content"][0]["text"].as_str().unwrap(), r#""ok":false"#);
    }
    let endless = json!({"code": "while True: pass", "timeout_s": 0.01});
    assert!(lenient.dispatch_blocking(call("run_python", endless)).is_error());
}

#[test]
fn a_model_is_told_whenever_its_session_is_new() {
    let run = |dispatcher: &Dispatcher| {
        body(
            &dispatcher.dispatch_blocking(call("run_python", json!({"code": "1", "session": "s"}))),
        )
    };
    let lasting = dispatcher();
    assert_eq!(
        [&run(&lasting)["new_session"], &run(&lasting)["new_session"]],
        [&json!(true), &Json::Null]
    );
    let brief = sandbox_with(|policy| policy.sessions.idle = Duration::from_secs(1));
    let brief = Dispatcher::new(brief).unwrap();
    run(&brief);
    std::thread::sleep(Duration::from_millis(1500));
    let again = run(&brief);
    assert_eq!(again["new_session"], true);
    assert_contains(again["warnings"][0].as_str().unwrap(), "this session is new");
}

#[test]
fn closing_a_session_is_destructive() {
    let tools = dispatcher().definitions(Format::Mcp);
    let close = tools.iter().find(|tool| tool["name"] == "close_session").unwrap();
    assert_eq!(close["annotations"]["destructiveHint"], true);
}

/// What OpenAI's and Anthropic's strict modes and Gemini all take.
fn assert_portable(schema: &Json) {
    let keys: Vec<_> = schema.as_object().unwrap().keys().map(String::as_str).collect();
    if let Some(branches) = schema["anyOf"].as_array() {
        assert_eq!(keys, ["anyOf"]);
        assert!(branches.iter().all(|branch| branch.get("anyOf").is_none()), "{schema}");
        return branches.iter().for_each(assert_portable);
    }
    let known = "type description enum items properties required additionalProperties";
    assert!(keys.iter().all(|key| known.split(' ').any(|it| it == *key)), "{schema}");
    match schema["type"].as_str().unwrap_or_else(|| panic!("{schema}")) {
        "array" => assert_portable(&schema["items"]),
        "object" => schema["properties"].as_object().unwrap().values().for_each(assert_portable),
        _ => {}
    }
}

#[test]
fn any_schema_is_exported_in_a_form_that_is_accepted_and_is_still_enforced() {
    let object =
        |name: &str, kind: Json| json!({"properties": {name: {"type": kind}}, "required": [name]});
    let (id, name) = (object("id", json!("integer")), object("name", json!(["string", "null"])));
    let nested = json!({"properties": {
        "id": {"allOf": [{"$ref": "#/$defs/count"}, {"maximum": 5}], "description": "How many"},
        "tags": {"type": ["array", "null"], "items": {"enum": ["a", 1, null]}},
        "kind": {"const": "x"}, "any": {},
    }, "type": "object", "$defs": {"count": {"type": "integer", "maximum": 9}}});
    let either = json!({"type": "object", "properties": {"id": {"type": "integer"}, "name": {}},
                        "oneOf": [{"required": ["id"]}, {"required": ["name"]}]});
    for (schema, good, bad, why) in [
        (
            json!({"anyOf": [id, name]}),
            json!({"id": "1", "name": null}),
            json!({}),
            "give id; or name",
        ),
        (either, json!({"id": 1}), json!({"id": 1, "name": 2}), "give id; or name"),
        (
            json!({"type": "object", "allOf": [id, name]}),
            json!({"id": 1, "name": "a"}),
            json!({"id": 1}),
            "`name` is missing",
        ),
        (nested, json!({"id": "1", "tags": ["a", 1]}), json!({"id": 6}), "`id` must be"),
    ] {
        let echo = Function::new("echo", |call| Ok(call.kwargs.into_iter().collect()));
        let dispatcher =
            Dispatcher::with_tools(sandbox().clone(), [Tool::new(echo, schema)]).unwrap();
        for (format, at) in [(Format::Responses, "parameters"), (Format::Mcp, "inputSchema")] {
            let tools = dispatcher.definitions(format);
            tools.iter().for_each(|tool| assert_portable(&tool[at]));
            assert!(tools.last().unwrap()[at]["properties"]["id"].is_object());
        }
        assert_eq!(body(&dispatcher.dispatch_blocking(call("echo", good)))["id"], 1);
        assert_contains(dispatcher.dispatch_blocking(call("echo", bad)).text(), why);
    }
}
