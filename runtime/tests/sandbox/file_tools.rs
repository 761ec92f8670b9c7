//! The tools for files, and those that vendors define.

use std::fs;

use pollster::block_on;
use serde_json::{Value as Json, json};
use wardian::dispatch::{Answer, Dispatcher, Format, OutFolder, Tool, ToolCall};
use wardian::{Function, Policy, Sandbox};

use crate::dispatch::{body, call, dispatcher};
use crate::support::{assert_contains, sandbox};

const EDITOR: &str = "str_replace_based_edit_tool";

fn with_file(path: &str, content: &str) -> Dispatcher {
    let dispatcher = dispatcher();
    block_on(dispatcher.open_session(None, "default").unwrap().write_file(path, content)).unwrap();
    dispatcher
}

fn ask(dispatcher: &Dispatcher, tool: &str, arguments: Json) -> Answer {
    dispatcher.dispatch_blocking(call(tool, arguments).conversation("default"))
}

fn content(dispatcher: &Dispatcher, path: &str) -> String {
    let read = block_on(dispatcher.session(None, "default").unwrap().read_file(path));
    String::from_utf8(read.unwrap()).unwrap()
}

fn with_a_shell() -> Dispatcher {
    Dispatcher::new(Sandbox::new(Policy::load("unix").unwrap()).unwrap()).unwrap()
}

#[test]
fn an_edit_names_one_place_or_changes_nothing() {
    let dispatcher = with_file("/tmp/a", "aaa\nb\n");
    let edit =
        |old| ask(&dispatcher, "edit_file", json!({"path": "/tmp/a", "old": old, "new": ""}));
    for (old, why) in [("aa", "more than once"), ("c", "not in the file"), ("", "empty")] {
        assert_contains(edit(old).text(), why);
    }
    assert_eq!(body(&edit("b\n")), json!({"path": "/tmp/a", "size": 4}));
    assert_eq!(content(&dispatcher, "/tmp/a"), "aaa\n");
}

#[test]
fn an_edit_keeps_the_line_ends_and_the_mark_that_a_file_has() {
    let dispatcher = with_file("a", "\u{feff}one\r\ntwo\r\nend");
    let edited =
        ask(&dispatcher, "edit_file", json!({"path": "a", "old": "one\ntwo", "new": "1\n2"}));
    assert_eq!(edited.files()[0].path, "a");
    for (line, text) in [(0, "0"), (4, "5\n")] {
        let insert =
            json!({"command": "insert", "path": "a", "insert_line": line, "insert_text": text});
        assert!(!ask(&dispatcher, EDITOR, insert).is_error());
    }
    assert_eq!(content(&dispatcher, "a"), "\u{feff}0\r\n1\r\n2\r\nend\r\n5\r\n");
}

#[test]
fn a_long_file_is_read_in_parts_that_join_up() {
    let whole: String = (0..20_000).map(|number| format!("é \"{number}\"\n")).collect();
    let dispatcher = with_file("a", &whole);
    let part = body(&ask(&dispatcher, "read_file", json!({"path": "a", "offset": 2, "limit": 1})));
    assert_eq!((&part["content"], &part["truncated"]), (&json!("é \"2\"\n"), &json!(false)));
    let mut joined = String::new();
    let mut offset = json!(0);
    while !offset.is_null() {
        let part = body(&ask(&dispatcher, "read_file", json!({"path": "a", "offset": offset})));
        joined += part["content"].as_str().unwrap();
        offset = part["next_offset"].clone();
    }
    assert_eq!(joined, whole);
}

#[test]
fn a_listing_says_that_it_leaves_git_out() {
    let listed = body(&ask(&with_file("p/.git/HEAD", ""), "list_files", json!({})));
    assert_eq!(
        (&listed["files"], &listed["note"]),
        (&json!([]), &json!("what is in .git is left out"))
    );
}

#[test]
fn the_editor_creates_views_and_replaces() {
    let dispatcher = dispatcher();
    let editor = |arguments| dispatcher.dispatch_blocking(call(EDITOR, arguments));
    let path = "/workspace/p/a.py";
    assert!(
        !editor(json!({"command": "create", "path": path, "file_text": "a\nb\nc\n"})).is_error()
    );
    assert!(
        !editor(json!({"command": "str_replace", "path": path, "old_str": "b", "new_str": "B"}))
            .is_error()
    );
    assert_eq!(
        editor(json!({"command": "view", "path": path, "view_range": [2, -1]})).text(),
        "     2\tB\n     3\tc\n"
    );
    assert_eq!(editor(json!({"command": "view", "path": "/workspace"})).text(), "p/a.py\n");
    for (bad, why) in [
        (json!({"command": "create", "path": path}), "needs `file_text`"),
        (json!({"command": "undo_edit", "path": path}), "command"),
        (json!({"command": "view", "path": path, "view_range": [3, 1]}), "view_range"),
        (
            json!({"command": "insert", "path": path, "insert_line": 9, "insert_text": ""}),
            "only 3 lines",
        ),
    ] {
        assert_contains(editor(bad).text(), why);
    }
    let of_another = call(EDITOR, json!({"command": "view", "path": path})).caller("other");
    assert_contains(dispatcher.dispatch_blocking(of_another).text(), "no such file");
}

#[test]
fn bash_keeps_its_state_until_it_is_restarted() {
    let dispatcher = with_a_shell();
    let bash = |arguments| dispatcher.dispatch_blocking(call("bash", arguments));
    assert_eq!(bash(json!({"command": "cd /tmp; export A=1; echo x > f"})).text(), "");
    let failed = bash(json!({"command": "pwd; echo $A >&2; exit 3"}));
    assert_eq!((failed.text(), failed.is_error()), ("/tmp\n1\n\n[exit code 3]", true));
    assert!(!bash(json!({"restart": true})).is_error());
    assert_eq!(bash(json!({"command": "pwd; echo $A; cat /tmp/f"})).text(), "/work\n\nx\n");
    assert_contains(bash(json!({})).text(), "either `command` or");
    assert!(dispatcher.definitions(Format::Anthropic).iter().all(|tool| tool["name"] != "bash"));
}

#[test]
fn a_shell_call_gets_an_entry_for_each_command() {
    let answer = |dispatcher: Dispatcher, action: Json| {
        let item = json!({"type": "shell_call", "id": "i", "call_id": "c", "action": action});
        let answer = dispatcher.dispatch_blocking(ToolCall::parse(item.to_string()));
        serde_json::from_str::<Json>(&answer.to_json()).unwrap()
    };
    let commands = ["cd /tmp; echo e >&2; exit 2", "sleep 99", "pwd"];
    let done = answer(
        with_a_shell(),
        json!({"commands": commands, "timeout_ms": 3000, "max_output_length": 500}),
    );
    assert_eq!([&done["type"], &done["call_id"]], ["shell_call_output", "c"]);
    assert_eq!(done["max_output_length"], 500);
    assert_eq!(
        done["output"][0],
        json!({"stdout": "", "stderr": "e\n", "outcome": {"type": "exit", "exit_code": 2}})
    );
    assert_eq!(
        [&done["output"][1]["outcome"]["type"], &done["output"][2]["stdout"]],
        ["timeout", "/tmp\n"]
    );
    for (dispatcher, commands) in [(with_a_shell(), json!([])), (dispatcher(), json!(["ls"]))] {
        let refused = answer(dispatcher, json!({"commands": commands, "timeout_ms": null}));
        assert_eq!(refused["output"][0]["outcome"]["exit_code"], 126, "{refused}");
    }
}

#[test]
fn an_applications_own_tool_of_the_same_name_wins() {
    let names = ["bash", "edit_file", EDITOR];
    let own =
        |name| Tool::new(Function::new(name, |_| Ok("own".into())), json!({"type": "object"}));
    let dispatcher = Dispatcher::with_tools(sandbox().clone(), names.map(own)).unwrap();
    assert_eq!(names.map(|name| ask(&dispatcher, name, json!({})).text().to_owned()), ["own"; 3]);
}

#[test]
fn the_operators_folder_loses_nothing_and_has_a_bound() {
    let folder = tempfile::tempdir().unwrap();
    let (out, outside) = (folder.path().join("out"), folder.path().join("outside"));
    let opened = OutFolder::open(&out, 1 << 20).unwrap();
    fs::create_dir(&outside).unwrap();
    fs::write(out.join("a.tar.gz"), "mine").unwrap();
    std::os::unix::fs::symlink(&outside, out.join("link")).unwrap();
    let dispatcher = Dispatcher::of_one_caller(sandbox().clone(), "me", Some(opened)).unwrap();
    let code = "import os; os.mkdir('link')\n\
        for name in 'a.tar.gz', '.profile', 'link/x', 'b\\x1b\\n': open(name, 'w').write('new')\n\
        open('large', 'w').write('x' * 2**20)";
    let answer = dispatcher.dispatch_blocking(call("run_python", json!({"code": code})));
    let mut names: Vec<_> = out.read_dir().unwrap().map(|it| it.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["a (2).tar.gz", "a.tar.gz", "b__", "link"]);
    assert_eq!(fs::read(out.join("a.tar.gz")).unwrap(), b"mine");
    assert_eq!(outside.read_dir().unwrap().count(), 0);
    for note in ["a (2).tar.gz", "starts with a dot", "a link or a file", "may take 1MiB"] {
        assert_contains(answer.text(), note);
    }
}
