"""A machine in trouble gives a working product or a clear error, and loses no audit record."""

import json
import os
import resource
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

import product
import pytest

WRITES = "open('f', 'w').write('x' * 200_000) // 1000"
SMALL_DISK = "mkdir -p disk; mount -t tmpfs -o size=64k none disk"


def works(finished):
    return (finished.returncode, finished.stdout) == (0, "200\n")


def fails_with(finished, cause):
    is_tidy = finished.stderr.startswith("wardian: ") and finished.stderr.count("\n") == 1
    return finished.returncode in (2, 125) and is_tidy and cause in finished.stderr


def requests(ids):
    return "".join(json.dumps({"id": id, "code": "1"}) + "\n" for id in ids)


def ids_of_whole_lines(text):
    ids = []
    for line in text.splitlines():
        with suppress(json.JSONDecodeError):
            ids.append(json.loads(line)["id"])
    return ids


def test_killed_in_a_run(temp):
    code = f"{WRITES}; print('written'); import time; time.sleep(9)"
    with product.started("run", "-c", code) as running:
        assert running.stdout.readline() == "written\n"
    assert len(os.listdir(temp)) == 1
    assert works(product.run("eval", WRITES))
    assert os.listdir(temp) == []


def test_killed_while_writing_the_cache(monkeypatch):
    monkeypatch.setenv("WARDIAN_CACHE_DIR", "cache")

    def is_killed_midway():
        shutil.rmtree("cache", ignore_errors=True)
        os.mkdir("cache", 0o700)
        with product.started("prepare") as preparing:
            while preparing.poll() is None and set(os.listdir("cache")) <= {"cwasm.lock"}:
                time.sleep(0.001)
        return any(name.startswith("partial-") for name in os.listdir("cache"))

    assert any(is_killed_midway() for _ in range(5))
    assert works(product.run("eval", WRITES))
    assert sorted(name[:7] for name in os.listdir("cache")) == ["cwasm.l", "wardian"]


def test_killed_while_writing_the_audit_log():
    acknowledged = []
    for round in range(30):
        Path("requests").write_text(requests(f"{round}.{n}" for n in range(5000)))
        with product.started("batch", "requests", "--audit", "log", "--jobs", "4") as batch:
            answered = "".join(batch.stdout.readline() for _ in range(1 + 7 * round))
        acknowledged += ids_of_whole_lines(answered + batch.stdout.read())
        # The kernel rarely stops a short write midway, so every other round does that for it.
        with open("log", "a") as log:
            log.write('{"version":1,"ki' * (round % 2))
    assert len(acknowledged) > 3000
    assert set(acknowledged) <= set(ids_of_whole_lines(Path("log").read_text()))


@pytest.mark.parametrize(
    ("setting", "flags", "action"),
    [
        ("export TMPDIR=$PWD/disk", [], "workspace"),
        ("", ["--out", "disk"], 'save "f"'),
        ("cat /dev/zero >disk/filler 2>&- || true", ["--audit", "disk/log"], "audit log"),
    ],
)
def test_a_full_disk_is_named(setting, flags, action):
    finished = product.run("eval", WRITES, *flags, before=f"{SMALL_DISK}; {setting}")
    assert fails_with(finished, action), finished
    assert "no space left on device" in finished.stderr.lower(), finished


def test_a_batch_stops_when_its_audit_log_fills_the_disk():
    keep_the_log = f'{SMALL_DISK}; "$@" || status=$?; cp disk/log .; exit $status'
    arguments = ("batch", "--audit", "disk/log")
    finished = product.run(*arguments, before=keep_the_log, input=requests(range(999)))
    assert fails_with(finished, "audit log"), finished
    acknowledged = ids_of_whole_lines(finished.stdout)
    assert acknowledged
    assert set(acknowledged) <= set(ids_of_whole_lines(Path("log").read_text()))


@pytest.mark.parametrize(
    "options", ["", "mount -o remount,bind,ro disk"], ids=["full", "read-only"]
)
def test_a_home_that_takes_no_cache(options):
    home = "export HOME=$PWD/disk; unset XDG_CACHE_HOME XDG_STATE_HOME WARDIAN_CACHE_DIR"
    finished = product.run("eval", WRITES, before=f"{SMALL_DISK}\n{options}\n{home}")
    assert works(finished), finished
    assert "WARDIAN_CACHE_DIR" in finished.stderr, "it says why it is slow"


@pytest.mark.parametrize("limit", range(4, 25))
def test_few_descriptors(limit, temp):
    finished = product.run("eval", WRITES, "--audit", "log", before=f"ulimit -n {limit}")
    assert works(finished) or (limit < 24 and fails_with(finished, "Too many open files")), finished
    assert not works(finished) or ids_of_whole_lines(Path("log").read_text()) == [None]
    assert works(product.run("eval", WRITES))
    assert os.listdir(temp) == []


def test_a_server_with_few_descriptors():
    def lower_the_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))

    code = "fs = [open(str(i), 'wb', 0) for i in range(5)]; sum(f.write(b'x') for f in fs * 99)"
    with product.serving(preexec_fn=lower_the_limit) as (server, port):

        def ask(_):
            with closing(HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
                response, body = product.post(connection, "/v1/run", {"code": code})
                return body["result"] if response.status == 200 else response.status

        with ThreadPoolExecutor(100) as pool:
            answers = set(pool.map(ask, range(300)))
        assert {495} <= answers <= {495, 500} and ask(0) == 495
        server.terminate()
        assert (500 in answers) == ("Too many open files" in server.stderr.read())


def test_a_cap_on_address_space():
    # The first fills the cache for the others.
    for mebibytes in (8192, 2048, 1024, 512, 384, 256, 192, 160, 128, 96):
        finished = product.run("eval", WRITES, before=f"ulimit -v {mebibytes << 10}")
        is_explained = mebibytes < 1024 and fails_with(finished, "address space")
        assert works(finished) or is_explained, (mebibytes, finished)

    # Without the pool, checks in the code keep the guest inside its memory.
    for code, status in [
        ("x = []\nwhile True: x.append(bytearray(1 << 20))", "out_of_memory"),
        ("while True: pass", "timeout"),
    ]:
        arguments = ("run", "--json", "--timeout", "3s", "-c", code)
        finished = product.run(*arguments, before="ulimit -v 2000000")
        assert json.loads(finished.stdout)["status"] == status
    session = product.run("repl", input="x = 6\nx * 7\n", before="ulimit -v 2000000")
    assert "42" in session.stdout, session


@pytest.mark.parametrize("mebibytes", range(448, 1025, 64))
def test_a_session_that_outgrows_the_address_space_gets_an_error(mebibytes):
    product.run("prepare", before="ulimit -v 8000000")
    code = "x = b'a' * (200 << 20)\nlen(x)\nprint(end='.' * 999999); x[:16_000_000]\n"
    finished = product.run("repl", input=code, before=f"ulimit -v {mebibytes << 10}")
    has_worked = finished.returncode == 0 and str(200 << 20) in finished.stdout
    assert has_worked or fails_with(finished, f"capped at {mebibytes}MiB"), finished.stderr


def test_a_reader_that_goes_away():
    with product.started("run", "-c", "while True: print(1)", stderr=subprocess.PIPE) as running:
        running.stdout.close()
        assert (running.wait(), running.stderr.read()) == (141, "")
