//! `serve` for those who train a model: `/v1/judge` and `/run_code`.

use serde_json::{Value as Json, json};

use crate::server::{Server, reply};
use crate::support::wardian;

/// As verl sends it.
fn request(code: &str, stdin: &str) -> Json {
    json!({
        "compile_timeout": 10, "run_timeout": 10, "code": code, "stdin": stdin,
        "memory_limit_MB": 1024, "language": "python", "files": {}, "fetch_files": [],
    })
}

fn with(mut request: Json, key: &str, value: Json) -> Json {
    request[key] = value;
    request
}

fn run_code(server: &Server, request: Json) -> Json {
    let (status, answer) = server.ask("POST /run_code", "", request);
    assert_eq!(status, 200, "{answer}");
    answer
}

#[test]
fn a_submission_gets_its_report_in_the_order_of_its_cases() {
    let server = Server::start(&[]);
    let code = "def f(n): time.sleep(0.2 * (n == 0)); return n";
    let cases = json!([
        {"call": "f", "args": [0], "result": 0},
        {"test": "assert f((1,)) == [1]"},
        {"test": "assert f({1: 2}) == {1: 2}"},
    ]);
    let submission = json!({"id": 7, "code": code, "cases": cases, "prelude": "import time"});
    let verdicts = |submission| {
        let report = server.ask("POST /v1/judge", "", submission).1;
        assert_eq!((&report["id"], &report["passed"]), (&json!(7), &json!(false)));
        report["cases"].as_array().unwrap().iter().map(|it| it["verdict"].clone()).collect::<Json>()
    };
    assert_eq!(verdicts(submission.clone()), json!(["accepted", "wrong_answer", "accepted"]));
    let stopping = with(submission.clone(), "stop_at_first_failure", json!(true));
    assert_eq!(verdicts(stopping), json!(["accepted", "wrong_answer"]));

    let (status, refusal) = server.ask("POST /v1/judge", "", with(submission, "cases", json!([])));
    assert_eq!((status, &refusal["id"]), (400, &json!(7)));
    assert_eq!(server.ask("POST /run_code", "", request("1", "")).0, 404);
}

#[test]
fn a_client_that_leaves_takes_its_cases_along() {
    let server = Server::start(&["--timeout", "10min"]);
    let cases = vec![json!({"test": "f()"}); 50];
    let submission = json!({"code": "import time\ndef f(): time.sleep(500)", "cases": cases});
    let client = server.begin("POST /v1/judge", "", &submission);
    server.wait_for_calls(1);
    drop(client);
    let next = json!({"code": "print(1)", "cases": [{"stdout": "1"}]});
    assert_eq!(server.ask("POST /v1/judge", "", next).1["passed"], true);
}

#[test]
fn each_ending_is_told_as_sandbox_fusion_tells_it() {
    let server = Server::start(&["--sandbox-fusion", "--memory", "1GiB"]);
    for (code, status, return_code, stderr) in [
        ("print(input())", "Success", json!(0), ""),
        ("print(input()); exit(0)", "Success", json!(0), ""),
        ("print(input()); exit(3)", "Failed", json!(3), ""),
        ("print(input()); 1 / 0", "Failed", json!(1), "ZeroDivisionError: division by zero"),
        ("print(input()); bytearray(1500 << 20)", "Failed", json!(1), "Memory"),
        ("print(input()); import time; time.sleep(9)", "Failed", Json::Null, ""),
    ] {
        let answer = run_code(&server, with(request(code, "é\n"), "run_timeout", json!(2)));
        let ran = &answer["run_result"];
        assert_eq!((&answer["status"], &ran["return_code"]), (&json!(status), &return_code));
        assert_eq!(ran["status"] == "TimeLimitExceeded", return_code.is_null());
        assert_eq!(ran["stdout"], "é\n");
        assert!(ran["stderr"].as_str().unwrap().contains(stderr), "{answer}");
    }
    let copy = request("open('b', 'w').write(open('in/a').read() * 2)", "");
    let copy = with(with(copy, "files", json!({"in/a": "aGk="})), "fetch_files", json!(["b", "c"]));
    assert_eq!(
        run_code(&server, with(copy, "stdin", Json::Null))["files"],
        json!({"b": "aGloaQ=="})
    );
}

#[test]
fn what_the_policy_alone_has_stopped_is_the_sandboxs_error() {
    let limits = ["--timeout", "2s", "--fuel", "100000000", "--output", "1KiB"];
    let server = Server::start(&[&["--sandbox-fusion"], &limits[..]].concat());
    for (request, cause) in [
        (request("import time; time.sleep(3)", ""), "limits.timeout"),
        (request("while True: pass", ""), "limits.fuel"),
        (request("bytearray(900 << 20)", ""), "limits.memory"),
        (request("print('a' * 2000)", ""), "limits.output"),
        (with(request("int main() {}", ""), "language", json!("cpp")), "\"cpp\""),
        (with(request("echo", ""), "language", json!("bash")), "shell"),
    ] {
        let answer = run_code(&server, request);
        assert_eq!(answer["status"], "SandboxError", "{answer}");
        assert!(answer["message"].as_str().unwrap().contains(cause), "{answer}");
    }
}

#[test]
fn bash_runs_where_the_policy_has_it() {
    let server = Server::start(&["--sandbox-fusion", "--policy", "unix"]);
    let answer = run_code(&server, with(request("sort", "b\na\n"), "language", json!("bash")));
    assert_eq!(answer["run_result"]["stdout"], "a\nb\n");
}

#[test]
fn five_hundred_clients_at_once_all_get_their_own_answers() {
    let server = Server::start(&["--sandbox-fusion"]);
    let code = "n = int(input()); print(sum(i % 7 for i in range(70_000)) + n)";
    let begin = |n: u32| server.begin("POST /run_code", "", &request(code, &n.to_string()));
    for (n, client) in (0..500).map(begin).collect::<Vec<_>>().into_iter().enumerate() {
        let (status, answer) = reply(client);
        assert_eq!((status, &answer["status"]), (200, &json!("Success")), "{answer}");
        assert_eq!(answer["run_result"]["stdout"], format!("{}\n", 210_000 + n));
    }
}

#[test]
fn time_in_the_queue_is_not_the_runs_and_a_full_queue_answers_504() {
    let server = Server::start(&["--sandbox-fusion", "--concurrency", "1", "--queue", "2"]);
    let nap = with(request("import time; time.sleep(2)", ""), "run_timeout", json!(3));
    let clients = [(); 3].map(|()| server.begin("POST /run_code", "", &nap));
    server.wait_for_calls(3);
    assert_eq!(server.ask("POST /run_code", "", nap).0, 504);
    assert_eq!(clients.map(|client| reply(client).1["status"].take()), ["Success"; 3]);
}

#[test]
fn only_this_route_takes_a_token_in_its_query_and_no_log_has_it() {
    let folder = tempfile::tempdir().unwrap();
    let callers = "version = 1\n[[callers]]\nname = 'trainer'\ntoken_env = 'TOKEN'";
    std::fs::write(folder.path().join("callers.toml"), callers).unwrap();
    let token = "0123456789+bcdef";
    let mut command = wardian(&["serve", "--listen", "127.0.0.1:0", "--sandbox-fusion"]);
    command.args(["--tokens", "callers.toml", "--audit", "log"]).current_dir(&folder);
    let mut server = Server::start_with(command.env("TOKEN", token));
    for (path, status) in [
        (format!("/run_code?token={token}"), 200),
        (format!("/run_code?token={token}0"), 401),
        ("/run_code".into(), 401),
        (format!("/v1/run?token={token}"), 401),
    ] {
        assert_eq!(server.ask(&format!("POST {path}"), "", request("1", "")).0, status, "{path}");
    }
    server.process.kill().unwrap();
    let said = std::io::read_to_string(server.process.stderr.take().unwrap()).unwrap();
    let log = std::fs::read_to_string(folder.path().join("log")).unwrap();
    assert!(log.contains("trainer") && !(log + &said).contains("bcdef"));
}
