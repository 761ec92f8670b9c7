import asyncio
import contextlib
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import wardian


def test_the_wheel_runs_shell_commands_on_a_sessions_files():
    with wardian.Sandbox("shell").session() as session:
        assert session.shell("tr a b < in > out", files={"in": "aa"}).isolation.startswith(
            "microvm"
        )
        assert session.eval("open('out').read()") == "bb"
        assert asyncio.run(session.shell_async("cat out; exit 2")).exit_code == 2


def test_a_passed_variable_keeps_the_value_it_had_when_the_sandbox_was_made(tmp_path, monkeypatch):
    policy = tmp_path / "passing.toml"
    policy.write_text("version = 1\nextends = 'shell'\nenvironment.pass = ['EARLY', 'LATE']")
    monkeypatch.setenv("EARLY", "before")
    sandbox = wardian.Sandbox(policy)
    monkeypatch.setenv("EARLY", "after")
    monkeypatch.setenv("LATE", "after")
    assert sandbox.shell('echo "$EARLY,$LATE"').stdout == "before,\n"


def running_qemus():
    found = set()
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parent = int(stat.read_text().rpartition(")")[2].split()[1])
            if parent == os.getpid() and b"qemu" in stat.with_name("cmdline").read_bytes():
                found.add(stat)
    # Those that are still there have all been running at one moment.
    return {stat for stat in found if os.path.exists(stat)}


def test_calls_that_are_abandoned_start_no_more_vms_than_the_policy_allows(tmp_path):
    policy = tmp_path / "one.toml"
    policy.write_text("version = 1\nextends = 'shell'\nmicrovm.concurrency = 1")
    sandbox = wardian.Sandbox(policy)
    assert sandbox.shell("true").ok
    others = running_qemus()

    async def most_at_once():
        most = 0
        for _ in range(200):
            call = asyncio.ensure_future(sandbox.shell_async("sleep 9"))
            await asyncio.sleep(0.003)
            call.cancel()
            await asyncio.wait([call])
            most = max(most, len(running_qemus() - others))
        return most

    assert asyncio.run(most_at_once()) == 1


def test_a_function_can_run_a_command_while_other_commands_wait_for_its_turn():
    def command():
        waiting.extend(threads.submit(sandbox.shell, "true") for _ in range(5))
        time.sleep(0.2)
        return sandbox.shell("echo inner").stdout

    waiting = []
    sandbox = wardian.Sandbox("shell", functions={"command": command}, concurrency=1)
    with ThreadPoolExecutor(5) as threads:
        assert sandbox.eval("command()") == "inner\n"
        assert all(call.result().ok for call in waiting)
