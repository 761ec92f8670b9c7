"""The tools of MCP servers, from guest code."""

import json
import os
import pickle
import subprocess
import sys
import time
from pathlib import Path

import pytest
from upstreams import TOKEN, WARDIAN, error_of, http_server, sandbox_of, scripted

import wardian


def dispatch(box, name, **arguments):
    answer = wardian.Dispatcher(box).dispatch({"name": name, "arguments": arguments})
    return answer["content"][0]["text"]


@pytest.fixture(scope="module")
def box():
    return sandbox_of({"crm": scripted(), "other-one": scripted()})


def test_results_are_python_values_and_any_name_works(box):
    assert box.eval("await crm.text(), await other_one.get_user(), await crm['get-user']()") == (
        "text",
        "get-user",
        "get-user",
    )
    assert list(box.eval("await crm.big()").items()) == [("z", 2**70 + 1), ("a", 0.1)]
    image = {"type": "image", "mimeType": "image/png", "data": b"\0\xff"}
    assert box.eval("await crm.image()") == ["a picture", image]


def test_gathered_calls_are_open_at_once(box):
    code = "import asyncio; await asyncio.gather(crm.meet(with_=0), crm.meet(**{'with': 1}))"
    assert box.eval(code) == ["meet", "meet"]


def test_arguments_are_coerced_and_none_stays_where_it_means_something(box):
    code = "await crm.echo(count='5', from_='x', tags=('a',), owner=None, tree={'count': 1})"
    sent = {"count": 5, "from": "x", "tags": ["a"], "owner": None, "tree": {"count": 1}}
    assert box.eval(code) == sent
    assert box.eval("await crm.echo(count=2**70, tags=None)") == {"count": 2**70}


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("crm.echo()", "TypeError: crm.echo(): `count` is missing"),
        ("crm.echo(count=0)", "`count` must be an integer (at least 1), not 0"),
        ("crm.echo(1)", "by keyword"),
        ("crm.echo(count=1, from_=b'')", "outside what JSON can hold"),
        ("crm.echo(count=1, from_='a', **{'from': 'b'})", "given twice"),
        ("crm.ecko()", 'AttributeError: crm has no tool "ecko"; the closest are ["echo"'),
        ("crm.fail()", "HostError: crm.fail: no luck"),
    ],
)
def test_an_error_is_an_exception_that_names_the_cause(box, code, error):
    assert error in error_of(box, f"await {code}")


def test_nothing_is_granted_by_default():
    box = sandbox_of({"crm": scripted()}, allow=())
    for name in ("get_user", "text"):
        error = error_of(box, f"await crm.{name}()")
        assert error.startswith("PermissionError") and f"--allow-tool 'crm.{name}'" in error


def test_grants_hold_for_their_own_server_and_a_hint_only_while_it_lasts():
    box = sandbox_of(
        {"a": scripted(), "b": scripted()}, allow=["a.*ow", "b.t*"], trust_read_only="a"
    )
    assert box.eval("await a.get_user(), await b.text()") == ("get-user", "text")
    for code in (
        "a.text()",
        "b.get_user()",
        "b.grow()",
        "a.grow(); await a.grown()",
        "a.get_user()",
    ):
        assert error_of(box, f"await {code}").startswith("PermissionError")


def test_the_approver_gets_the_arguments_that_are_sent_and_each_call_is_recorded():
    asked, records = [], []

    def approve(call):
        asked.append((call.name, call.args, call.kwargs))
        return call.kwargs["count"] == 1

    box = sandbox_of({"crm": scripted()}, allow="crm.text", approve=approve, audit=records.append)
    code = "await crm.text(); await crm.echo(count='1', from_='x'); await crm.echo(count=2)"
    assert error_of(box, code).startswith("PermissionError")
    assert asked == [("crm.echo", (), {"count": 1, "from": "x"}), ("crm.echo", (), {"count": 2})]
    logged = [(call["name"], call["result"]) for call in records[0]["calls"]]
    assert logged == [("crm.text", "ok"), ("crm.echo", "ok"), ("crm.echo", "refused")]


def test_an_approval_can_wait_in_a_saved_session():
    box = sandbox_of({"crm": scripted()}, allow=(), approve=lambda call: wardian.DEFER)
    with box.session() as session:
        [call] = session.run("await crm.echo(count='3')").pending
        assert (call.kind, call.name, call.kwargs) == ("approval", "crm.echo", {"count": 3})
        blob = session.save()
    with sandbox_of({"crm": scripted()}, allow=()).load(blob) as session:
        assert session.resume({call.id: True}).result == {"count": 3}


def test_calls_count_against_the_policy(tmp_path):
    (policy := tmp_path / "policy.toml").write_text("version = 1\nfunctions.calls = 2")
    box = sandbox_of({"crm": scripted()}, policy=policy)
    assert "limit of 2 host calls" in error_of(box, "[await crm.text() for _ in range(3)]")


def test_secrets_reach_their_server_alone(monkeypatch, caplog, tmp_path):
    monkeypatch.setenv("CRM_TOKEN", TOKEN)
    monkeypatch.setenv("UNRELATED", "1")
    servers = {"crm": {**scripted(), "env": {"API_TOKEN": "${CRM_TOKEN}", "REGION": "north-west"}}}
    box = sandbox_of(servers)
    seen = box.eval("await crm.variables()")
    assert seen["length"] == len(TOKEN) and not {"CRM_TOKEN", "UNRELATED"} & set(seen["names"])
    assert box.eval("await crm.leak()") == {"token": "[hidden]", "region": "north-west"}
    assert error_of(box, "await crm.fail()").endswith("no luck with [hidden] in [hidden]")
    assert "dying" not in error_of(box, "await crm.die()")
    eventually(lambda: "dying with [hidden]" in caplog.text)
    (policy := tmp_path / "policy.toml").write_text("version = 1\nenvironment.pass = ['CRM_TOKEN']")
    with pytest.raises(wardian.ConfigError, match="meant for an upstream server"):
        sandbox_of(servers, policy=policy)


@pytest.mark.parametrize(
    ("server", "tool", "error"),
    [
        ({"command": "/nonexistent/program"}, "text", "could not be started: No such file"),
        ({"command": "false"}, "text", "ConnectionError: the server bad could not be started"),
        (scripted("endless"), "text", "over 1000 pages"),
        (
            {**scripted("slow"), "timeout_s": 0.5},
            "text",
            "TimeoutError: the server bad is not ready",
        ),
        (scripted(), "die", "ConnectionError: the server bad ended during the call"),
        (scripted(), "flood", "16777216"),
    ],
)
def test_a_bad_server_costs_only_the_calls_to_it(server, tool, error):
    box = sandbox_of({"bad": server, "good": scripted()})
    code = f"await asyncio.gather(bad.{tool}(), good.text(), return_exceptions=True)"
    code = f"import asyncio; error, text = {code}; f'{{type(error).__name__}}: {{error}}', text"
    said, text = box.eval(code)
    assert error in said and "/nonexistent" not in said and text == "text"
    if tool != "text":
        assert box.eval("await bad.text()") == "text"


def test_a_call_that_hangs_raises_before_the_run_ends_and_is_cancelled():
    box = sandbox_of({"crm": scripted()})
    box.eval("await crm.text()")
    assert "TimeoutError: the server crm has not" in error_of(box, "await crm.hang()", timeout=5)
    eventually(lambda: box.eval("await crm.cancelled()") == {"count": 1})


def test_the_model_reads_signatures_and_can_search_hundreds_of_tools():
    box = sandbox_of({"crm": scripted(), "books": scripted("many")}, allow="crm.e*")
    box.run("import asyncio; await asyncio.gather(crm.text(), books.x(), return_exceptions=True)")
    description = wardian.Dispatcher(box).definitions("mcp")[0]["description"]
    signature = (
        "await crm.echo(*, count: int, from_: str = ..., owner: str | None = ..., "
        'tags: list[Literal["a", "b"]] = ..., tree: {"count": int, '
    )
    assert signature in description and "books has 500 tools: report_0" in description
    assert "await crm.get_user() -> str (each call needs approval)" in description
    assert len(description) < 10_000
    found = dispatch(box, "search_tools", query="an overdue invoice")
    assert found.startswith("- await books.report_321(*, quarter: int = ...) -> str")
    assert "count: How many; at least 1" in dispatch(box, "search_tools", query="crm.echo")
    assert "report_499" in dispatch(box, "search_tools", query="books")


def test_streamable_http_with_a_token():
    with http_server() as url:
        headers = {"Authorization": f"Bearer {TOKEN}"}
        box = sandbox_of({"web": {"url": url, "headers": headers}, "anon": {"url": url}})
        assert box.eval("await web.run_python(code='6 * 7')")["result"] == 42
        assert error_of(box, "await anon.run_python(code='1')").startswith("ConnectionError")
    error = error_of(box, "await web.run_python(code='1')")
    assert error.startswith("ConnectionError") and url not in error


def test_a_pickled_or_forked_sandbox_starts_servers_of_its_own(box):
    code = "(await crm.pids())['pids'][0]"
    own = box.eval(code)
    assert pickle.loads(pickle.dumps(box)).eval(code) != own
    if (child := os.fork()) == 0:
        os._exit(0 if box.run(code).result not in (None, own) else 1)
    assert os.waitpid(child, 0)[1] == 0 and box.eval(code) == own


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def eventually(is_so):
    assert any(is_so() or time.sleep(0.05) for _ in range(1200))


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_server_and_what_it_started_end_with_wardian(tmp_path, is_killed):
    file = tmp_path / "servers.json"
    text = json.dumps({"mcpServers": {"crm": scripted()}}, indent=1).replace("\n", "\r\n")
    file.write_text(text, encoding="utf-8-sig")
    command = [WARDIAN, "call", "--upstream", file, "--allow-tool", "crm.*"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b'{"name": "run_python", "arguments": {"code": "await crm.pids()"}}\n')
        process.stdin.flush()
        pids = json.loads(process.stdout.readline())["structuredContent"]["result"]["pids"]
        assert all(map(is_running, pids))
        if is_killed:
            process.kill()
    eventually(lambda: not any(map(is_running, pids)))


@pytest.mark.parametrize(
    ("servers", "allow", "why"),
    [
        ({"a": {}}, (), "either a command or a url"),
        ({"a": {"url": TOKEN}}, (), "must start with http"),
        ({"a": {"url": "http://127.0.0.1/", "type": "sse"}}, (), "streamable HTTP"),
        ({"a": {"command": sys.executable, "env": TOKEN}}, (), "env must be an object"),
        ({"a": {"command": "${WARDIAN_IS_NOT_SET}"}}, (), "WARDIAN_IS_NOT_SET, which is not set"),
        ({"a-b": scripted(), "a_b": scripted()}, (), "both a_b"),
        ({"crm": scripted()}, "cmr.*", 'the servers are \\["crm"\\]'),
        ({"crm": scripted()}, "crm", "is not SERVER.TOOL"),
    ],
)
def test_a_mistake_in_the_setup_is_named_without_any_value(servers, allow, why):
    with pytest.raises(wardian.ConfigError, match=why) as raised:
        sandbox_of(servers, allow=allow)
    assert TOKEN not in str(raised.value)
