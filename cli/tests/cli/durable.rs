//! Suspended calls over HTTP, and sessions that outlive their process.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value as Json, json};
use tempfile::TempDir;

use crate::server::{Server, eventually};
use crate::support::{Drive, wardian};

struct Home(TempDir);

impl Home {
    fn with_policy(settings: &str) -> Self {
        let home = Self(TempDir::new().unwrap());
        fs::write(home.0.path().join("policy.toml"), format!("version = 1\n{settings}")).unwrap();
        home
    }

    fn command(&self, args: &[&str]) -> std::process::Command {
        let mut command = wardian(args);
        command.args(["--state", "state", "--policy", "policy.toml"]).current_dir(self.0.path());
        command
    }

    fn serve(&self) -> Server {
        Server::start_with(&mut self.command(&["serve", "--listen", "127.0.0.1:0"]))
    }

    fn call(&self, tool: &str, input: Json) -> Json {
        let call = json!({"type": "tool_use", "id": "t", "name": tool, "input": input});
        let answer = self.command(&["call"]).feed(call.to_string()).json_lines().remove(0);
        let text = answer["content"].as_str().or(answer["content"][0]["text"].as_str()).unwrap();
        serde_json::from_str(text).unwrap_or(text.into())
    }

    fn sessions(&self) -> Vec<PathBuf> {
        let below = |folder: PathBuf| folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
        below(self.0.path().join("state/sessions")).flat_map(below).collect()
    }
}

fn open(server: &Server, body: Json) -> String {
    server.ask("POST /v1/sessions", "", body).1["id"].as_str().unwrap().into()
}

fn post(server: &Server, session: &str, action: &str, body: Json) -> (u16, Json) {
    server.ask(&format!("POST /v1/sessions/{session}/{action}"), "", body)
}

fn run(server: &Server, session: &str, code: &str) -> Json {
    post(server, session, "run", json!({"code": code})).1
}

#[test]
fn a_suspended_call_is_answered_after_its_server_was_killed() {
    let home = Home::with_policy("");
    let server = home.serve();
    let session =
        open(&server, json!({"functions": [{"name": "pay", "description": "In cents."}]}));
    assert_eq!(run(&server, &session, "pay.__doc__")["result"], "In cents.");
    assert_eq!(run(&server, &session, "pay({1})")["error"]["type"], "TypeError");
    let outcome =
        run(&server, &session, "try: pay(0)\nexcept KeyError: result = pay((5,), to='x') + 1");
    let fork = post(&server, &session, "fork", Json::Null).1["id"].as_str().unwrap().to_owned();
    assert_eq!(outcome["status"], "suspended");
    drop(server);

    let server = home.serve();
    assert_eq!(
        server.ask(&format!("GET /v1/sessions/{session}"), "", Json::Null).1["pending"],
        outcome["pending"]
    );
    let resume = |id: &Json, answer| {
        post(&server, &session, "resume", json!({"results": {id.as_str().unwrap(): answer}}))
    };
    let first = &outcome["pending"][0]["id"];
    for (answer, status) in [
        (json!({"approved": true}), 409),
        (json!(41), 400),
        (json!({"value": 1, "error": {}}), 400),
    ] {
        assert_eq!(resume(first, answer).0, status);
    }
    let call = resume(first, json!({"error": {"type": "KeyError", "message": "no"}})).1["pending"]
        [0]
    .clone();
    assert_eq!(
        json!([call["kind"], call["name"], call["args"], call["kwargs"]]),
        json!(["call", "pay", [[5]], {"to": "x"}])
    );
    assert_eq!(resume(first, json!({"value": 1})).0, 409);
    assert_eq!(resume(&call["id"], json!({"value": 41})).1["result"], 42);
    assert_eq!(post(&server, &fork, "cancel", Json::Null).1["cancelled"], true);
    drop(server);

    let server = home.serve();
    assert_eq!(
        [&session, &fork].map(|one| run(&server, one, "'result' in dir()")["result"].clone()),
        [true, false]
    );
    for functions in [json!([{"name": "not one"}]), json!([{"nam": "x"}]), json!("pay")] {
        assert_eq!(server.ask("POST /v1/sessions", "", json!({"functions": functions})).0, 400);
    }
}

#[test]
fn tool_calls_go_on_in_the_next_process_from_the_last_whole_state() {
    let home = Home::with_policy("");
    let python = |code: &str| home.call("run_python", json!({"session": "../a b", "code": code}));
    python("numbers = iter(range(9))");
    home.call("write_file", json!({"session": "../a b", "path": "f", "content": "kept"}));
    assert_eq!(python("[next(numbers), open('f').read()]")["result"], json!([0, "kept"]));
    let [file] = <[_; 1]>::try_from(home.sessions()).unwrap();
    let length = file.metadata().unwrap().len();
    python("next(numbers)");
    fs::File::options().write(true).open(&file).unwrap().set_len(length + 100).unwrap();
    assert_eq!([(); 2].map(|()| python("next(numbers)")["result"].clone()), [1, 2]);

    let state = |args: &[&str]| wardian(&["state"]).args(args).current_dir(home.0.path()).finish();
    let digest = state(&["guests", "state"]).success()[..64].to_owned();
    state(&["remove", "state", &digest]).fails(2, "still need");
    home.call("close_session", json!({"session": "../a b"}));
    assert_eq!(home.sessions(), [""; 0].map(PathBuf::from));
    assert!(state(&["guests", "state"]).success().ends_with("\t0 sessions\n"));
    state(&["remove", "state", &digest]).success();
    assert_eq!(state(&["guests", "state"]).success(), "");
}

#[test]
fn sessions_leave_memory_when_they_are_idle_or_others_need_it() {
    let home = Home::with_policy("sessions = { memory = '50MiB', resident = '100ms' }");
    let server = home.serve();
    let sessions = [(); 4].map(|()| open(&server, Json::Null));
    for (byte, session) in (1..).zip(&sessions) {
        assert_eq!(
            run(&server, session, &format!("data = bytes([{byte}]) * (20 << 20)"))["status"],
            "ok"
        );
    }
    for (byte, session) in (1..).zip(&sessions) {
        assert_eq!(run(&server, session, &format!("data.count({byte}) >> 20"))["result"], 20);
    }
    let descriptors = PathBuf::from(format!("/proc/{}/fd", server.process.id()));
    let is_arena = |path: &PathBuf| {
        path.read_link().is_ok_and(|to| to.to_string_lossy().contains("wardian-sessions"))
    };
    let arena =
        descriptors.read_dir().unwrap().map(|entry| entry.unwrap().path()).find(is_arena).unwrap();
    eventually(|| std::os::unix::fs::MetadataExt::blocks(&arena.metadata().unwrap()) == 0);
}

#[test]
fn expired_sessions_are_removed_whether_or_not_a_server_runs() {
    let home = Home::with_policy("sessions.idle = '2s'");
    let server = home.serve();
    open(&server, Json::Null);
    eventually(|| home.sessions().is_empty());
    let session = open(&server, Json::Null);
    drop(server);
    std::thread::sleep(std::time::Duration::from_millis(2100));
    assert_eq!(post(&home.serve(), &session, "run", json!({"code": "1"})).0, 404);
    assert!(home.sessions().is_empty());
}

#[test]
fn each_caller_has_only_its_own_and_one_process_has_them() {
    let home = Home::with_policy("");
    let caller = |name| format!("[[callers]]\nname = '{name}'\ntoken_env = '{name}'\n");
    fs::write(
        home.0.path().join("callers.toml"),
        format!("version = 1\n{}{}", caller("A"), caller("B")),
    )
    .unwrap();
    let mut serve = home.command(&["serve", "--listen", "127.0.0.1:0", "--tokens", "callers.toml"]);
    serve.env("A", "a".repeat(32)).env("B", "b".repeat(32));
    let token = |letter: &str| format!("Authorization: Bearer {}\r\n", letter.repeat(32));
    let server = Server::start_with(&mut serve);
    let id = server.ask("POST /v1/sessions", &token("a"), Json::Null).1["id"].clone();
    serve.finish().fails(2, "another process is using the sessions of");
    drop(server);
    let (server, route) =
        (Server::start_with(&mut serve), format!("GET /v1/sessions/{}", id.as_str().unwrap()));
    assert_eq!(
        ["a", "b"].map(|letter| server.ask(&route, &token(letter), Json::Null).0),
        [200, 404]
    );
}

#[test]
fn a_session_cannot_tell_that_it_has_left_memory() {
    let home = Home::with_policy("");
    let python = |code: &str| home.call("run_python", json!({"session": "s", "code": code}));
    python(
        "import random, time; twin = random.Random(0); twin.setstate(random.getstate()); t = time.monotonic()",
    );
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert_eq!(
        python("[random.random() == twin.random(), time.monotonic() > t + 0.5]")["result"],
        json!([true, true])
    );
}
