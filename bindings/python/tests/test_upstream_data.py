"""Data passes through code mode unchanged, and other clients' files work as they are."""

import json
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from children import passes
from upstreams import TOKEN, error_of, sandbox_of, scripted

import wardian

DATABASE = "postgresql://postgres:postgres@localhost/shop"


@pytest.fixture(scope="module")
def box():
    return sandbox_of({"db": scripted("loose")})


def test_ordinary_words_stay_and_a_credential_is_hidden_with_a_warning():
    names = {"GIT_AUTHOR_NAME": "The Release Robot", "JIRA_PROJECT_KEY": "PLATFORM"}
    env = {**names, "DATABASE_URL": DATABASE, "API_TOKEN": TOKEN}
    box = sandbox_of({"db": {**scripted("loose", DATABASE), "env": env}})
    assert box.eval("await db.list_postgres_tables()") == "list_postgres_tables"
    outcome = box.run("await db.settings()")
    assert outcome.result["word"] == "postgres"
    assert names.items() <= outcome.result["env"].items()
    assert TOKEN not in repr(outcome) and "postgres:postgres@" not in repr(outcome)
    assert any("[hidden]" in warning for warning in outcome.warnings)


def test_what_the_schema_allows_is_sent_as_it_is(box):
    given = {"b": {"z": None, "n": "5"}, "a": {"x": [2**70]}, "url": "https://x/Köln", "more": 1}
    assert repr(box.eval("await db.echo(**given)", given=given)) == repr(given)


def test_a_tool_with_no_schema_or_a_broken_one_costs_at_most_itself():
    box = sandbox_of({"db": scripted("loose", "schemaless")})
    assert box.eval("await db.bare(), await db.list_postgres_tables()")[0] == "bare"


def test_structured_content_comes_with_its_image(box):
    image = {"type": "image", "mimeType": "image/png", "data": b"\0\xff"}
    assert box.eval("await db.chart()") == {"points": 3, "_content": [image]}


@pytest.mark.parametrize("kind", ["loose", "many"])
def test_the_model_reads_a_servers_instructions_within_the_budget(kind):
    box = sandbox_of({"db": scripted(kind)})
    box.run("await db.anything()")
    description = wardian.Dispatcher(box).definitions("mcp")[0]["description"]
    assert "Amounts are in cents." in description and len(description) < 10_000


def test_an_editors_file_works_and_a_bad_entry_costs_only_itself(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("THE_REGION", "north")
    (tmp_path / ".env").write_text("# for the server\r\nFROM_FILE=yes\r\n", encoding="utf-8-sig")
    server = {**scripted("loose", "${workspaceFolder}"), "type": "stdio", "colour": "red"}
    server |= {"env": {"REGION": "${env:THE_REGION}"}, "envFile": "${workspaceFolder}/.env"}
    (file := tmp_path / ".vscode/mcp.json").parent.mkdir()
    file.write_text(f"""{{
        // The project's servers
        "inputs": [],
        "servers": {{
            "old": {{"type": "sse", "url": "http://127.0.0.1:1/sse"}},
            "db": {json.dumps(server)},
        }},
    }}""")
    box = wardian.Sandbox(upstream=wardian.Upstream(file, allow="*"), timeout=120)
    seen = box.eval("await db.settings()")
    assert seen["args"] == ["loose", str(tmp_path)]
    assert (seen["env"]["REGION"], seen["env"]["FROM_FILE"]) == ("north", "yes")
    assert "sse is not supported" in error_of(box, "await old.anything()")
    assert "sse" in caplog.text and '"colour" is ignored' in caplog.text


def test_what_is_turned_off_cannot_run():
    off, limited = {**scripted(), "enabled": False}, {**scripted(), "disabledTools": ["get-user"]}
    box = sandbox_of({"off": off, "crm": limited})
    assert box.eval("await crm.text()") == "text"
    assert error_of(box, "await off.text()").startswith("NameError")
    for code in ("crm.get_user()", "crm['get-user']()"):
        assert error_of(box, f"await {code}").startswith("AttributeError")


@contextmanager
def forgetful_server(refusal):
    """Gives its address, and the sessions that it knows."""
    sessions = set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            session = self.headers["Mcp-Session-Id"]
            if request.get("method") == "initialize":
                sessions.add(session := str(uuid.uuid4()))
            if session not in sessions:
                return self.answer(400, refusal, session)
            if "id" not in request:
                return self.answer(202, None, session)
            result = {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "forgetful", "version": "1"},
            }
            if request["method"] == "tools/list":
                result = {"tools": [{"name": "hello", "inputSchema": {"type": "object"}}]}
            if request["method"] == "tools/call":
                result = {"content": [{"type": "text", "text": "hello"}]}
            return self.answer(200, {"id": request["id"], "result": result}, session)

        def answer(self, status, message, session):
            body = json.dumps({"jsonrpc": "2.0", **message}).encode() if message else b""
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Mcp-Session-Id", session)
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/mcp", sessions
        finally:
            server.shutdown()


@pytest.mark.parametrize("more", [{}, {"id": None}])
def test_a_server_that_has_restarted_is_connected_again(more):
    refusal = {"error": {"code": -32000, "message": "Bad Request: No valid session ID"}, **more}
    with forgetful_server(refusal) as (url, sessions):
        box = sandbox_of({"web": {"url": url}}, timeout=30)
        for _ in range(3):
            assert box.eval("await web.hello()") == "hello"
            sessions.clear()


@pytest.mark.parametrize(
    "code", ["await db.chatter(count=150_000)", "await db.large(count=2_400_000)"]
)
def test_a_server_that_floods_costs_little_and_delays_no_timer(code):
    upstream = {"mcpServers": {"db": scripted("loose")}}
    finished = passes(f"""
        box = wardian.Sandbox(upstream=wardian.Upstream({upstream!r}, allow="*"), timeout=300)
        other, waits = wardian.Sandbox(), []
        box.eval("await db.chart()")
        peak()
        before = peak()
        (flooded := threading.Thread(target=box.run, args=[{code!r}])).start()
        while flooded.is_alive():
            started = time.monotonic()
            other.eval("import time; time.sleep(0.01)")
            waits.append(time.monotonic() - started)
        print(peak() - before, max(waits), sum(waits))
        assert box.eval("await db.chart()")
        """)
    grown, longest, whole = map(float, finished.stdout.split())
    print(f"{grown:.0f} MiB; the longest wait was {longest:.3f} s of {whole:.3f} s")
    assert grown < 100 and longest < whole / 3
