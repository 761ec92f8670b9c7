"""What was stored on purpose is not lost by accident."""

import json
import os
import signal
import subprocess
import time

import pytest
from children import passes, run
from upstreams import WARDIAN

import wardian

HOUR = 3600


def as_call(code):
    return json.dumps({"name": "run_python", "arguments": {"session": "s", "code": code}}) + "\n"


def result_in(answer):
    return str(json.loads(answer)["structuredContent"].get("result"))


class Home:
    """Each use of its state folder is by a process of its own."""

    def __init__(self, path):
        self.path, self.state = path, path / "state"

    def policy(self, settings):
        (self.path / "policy.toml").write_text(f"version = 1\n{settings}")
        return str(self.path / "policy.toml")

    def opening(self, settings=""):
        sandbox = f"wardian.Sandbox({self.policy(settings)!r}, state={str(self.state)!r})"
        return f"dispatcher = wardian.Dispatcher({sandbox})\n"

    def command(self, settings=""):
        return [WARDIAN, "call", "--state", str(self.state), "--policy", self.policy(settings)]

    def python(self, code, settings=""):
        options = {"input": as_call(code), "capture_output": True, "text": True}
        return result_in(subprocess.run(self.command(settings), **options, check=False).stdout)

    def call_under_filter(self, name, action, call):
        (self.path / "call").write_text(call)
        command = [*self.command(), str(self.path / "call")]
        return run(f"filter_system_call({name!r}, {action!r}); os.execv({WARDIAN!r}, {command!r})")

    def files(self):
        return list(self.state.glob("sessions/*/*.session"))

    def let_pass(self, seconds):
        for file in self.files():
            os.utime(file, (time.time() - seconds,) * 2)


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


def test_a_conversation_lasts_for_thirty_idle_days(home):
    home.python("x = 1")
    home.let_pass(29 * 24 * HOUR)
    assert home.python("x") == "1"
    home.let_pass(31 * 24 * HOUR)
    assert home.python("x") == "None"


def test_a_session_keeps_the_expiry_that_it_was_stored_with(home):
    home.python("x = 1", "sessions = { idle = '2000h', lifetime = '2000h' }")
    home.let_pass(1000 * HOUR)
    assert home.python("x") == "1"
    home.let_pass(1000 * HOUR)
    assert home.python("x", "sessions.idle = '1m'") == "1"


def test_an_expiry_that_a_policy_sets_holds(home):
    home.python("x = 1", "sessions.idle = '30m'")
    home.let_pass(HOUR)
    assert home.python("x", "sessions.idle = '30m'") == "None"


def test_the_disk_is_bounded_at_the_cost_of_whoever_fills_it(home):
    passes(
        home.opening("sessions.disk = '8MiB'"),
        """
        python(dispatcher, "s", "x = 1", caller="modest")
        answer = python(dispatcher, "greedy", "import os; noise = os.urandom(20 << 20)")
        assert "sessions.disk" in answer["error"]["message"], answer
        for name in range(400):
            code = "import os; x = os.urandom(30_000)"
            assert python(dispatcher, str(name), code)["status"] == "ok"
        assert python(dispatcher, "0", "x")["new_session"]
        assert python(dispatcher, "s", "x", caller="modest")["result"] == 1
        """,
    )
    assert 0 < sum(file.stat().st_size for file in home.files()) <= 8 << 20


@pytest.mark.parametrize("tail", [bytes(4096), b"\xff" * 4096, b"\1"], ids=["zeros", "ones", "one"])
def test_the_last_whole_state_opens_after_a_power_cut(home, tail):
    home.python("x = 1")
    with home.files()[0].open("ab") as file:
        file.write(tail)
    assert [home.python("x += 1; x") for _ in range(2)] == ["2", "3"]


def test_small_calls_work_after_a_write_has_failed(home):
    home.state.mkdir()
    mount = f'mount -t tmpfs -o size=150m,mode=700 none {home.state}; exec "$@"'
    script = f"""
        import http.client, shutil, upstreams

        def post(route, body):
            connection = http.client.HTTPConnection(url.removeprefix("http://"))
            connection.request("POST", "/v1/sessions" + route, json.dumps(body))
            return json.load(connection.getresponse())

        with upstreams.serving("--state", "{home.state}") as url:
            route = f"/{{post('', None)['id']}}/run"
            assert post(route, dict(code="import os; n, noise = 1, os.urandom(30 << 20)"))["ok"]
            with open("{home.state}/filler", "wb") as filler:
                filler.write(bytes(shutil.disk_usage("{home.state}").free - (10 << 20)))
            assert "ok" not in post(route, dict(code="n, more = 2, os.urandom(20 << 20)"))
            results = [post(route, dict(code="n += 10; n")).get("result") for _ in range(2)]
            assert results == [11, 21], results
        """
    passes(script, before=["unshare", "--map-root-user", "--mount", "sh", "-ec", mount, "sh"])


def test_a_second_host_whose_locks_are_its_own_is_refused(home):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(home.command(), **pipes) as first:
        print(as_call("x = 1"), file=first.stdin, flush=True)
        first.stdout.readline()
        second = home.call_under_filter("flock", "succeed", as_call("x = 7"))
        last, _ = first.communicate(as_call("x += 1; x"))
    assert "another process is using" in second.stderr
    assert (result_in(last), home.python("x")) == ("2", "2")


def test_closing_syncs_the_folder_once_the_file_is_gone(home):
    home.python("x = 1")
    assert home.files()
    close = json.dumps({"name": "close_session", "arguments": {"session": "s"}})
    finished = home.call_under_filter("fsync", "kill", close)
    assert (finished.returncode, home.files()) == (-signal.SIGSYS, [])


def test_a_librarys_session_outlives_its_process_as_it_was_restored(home):
    script = """
        python(dispatcher, "s", "x = 1")
        checkpoint = dispatcher.session("s").checkpoint()
        python(dispatcher, "s", "x = 2")
        dispatcher.session("s").restore(checkpoint)
        os._exit(0)
        """
    passes(home.opening(), script)
    passes(home.opening(), "assert python(dispatcher, 's', 'x')['result'] == 1")


def test_a_mounted_file_that_is_gone_costs_only_itself(tmp_path, caplog):
    (tmp_path / "policy.toml").write_text(f"version = 1\nworkspace.mount_roots = ['{tmp_path}']")
    sandbox = wardian.Sandbox(tmp_path / "policy.toml")
    mounts = {name: tmp_path / name for name in ("lost.txt", "there")}
    for name, path in mounts.items():
        path.write_text(name)
    with sandbox.session() as session:
        session.eval("x = 1")
        assert session.run("", mounts=mounts).ok
        saved = session.save()
    mounts["lost.txt"].unlink()
    with sandbox.load(saved) as session:
        assert session.eval("x, open('there').read()") == (1, "there")
        assert session.run("open('lost.txt')").error.type == "FileNotFoundError"
    assert "lost.txt" in caplog.text


def test_the_history_of_small_sessions_does_not_fill_the_disk(home):
    script = """
        for count in range(1, 301):
            for name in "abcd":
                answer = python(dispatcher, name, "n = globals().get('n', 0) + 1; n")
                assert answer["result"] == count
        """
    passes(home.opening(), script)
    assert max(file.stat().st_size for file in home.files()) < 512 << 10
