"""Has an earlier commit save a real session, and checks that this checkout's build goes on with it.

Run it after any change to the guest, the file tree or the format. The first run for a commit builds
that commit, and its session then stays in `target/earlier-sessions/`.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

ROOT = Path(__file__).parent.parent
TARGET = ROOT / "target"
# So that the session does not expire while it is kept.
POLICY = "version = 1\nsessions = { idle = '365d', lifetime = '365d', suspended = '365d' }"

START = """
import os, queue, sqlite3, threading
numbers = (n for n in range(9)); next(numbers)
big = bytearray(b'x') * (8 << 20)
log = open('log', 'ab', 0); log.write(b'a'); os.symlink('log', 'link')
source, sink = os.pipe(); os.write(sink, b'unread')
db = sqlite3.connect('db'); db.execute('create table t as select 7')
jobs, done = queue.Queue(), queue.Queue()
threading.Thread(target=lambda: done.put(2 * jobs.get()), daemon=True).start()
"""
SUSPENDS = """
import fractions, xml.dom.minidom
log.write(b'b'); jobs.put(sorted([0], key=lambda _: jobs.put(ask(os.urandom(4).hex()))))
import email.utils
[done.get(), next(numbers), big.count(b'x'), open('link').read(), os.read(source, 9).decode(),
 *db.execute('select * from t').fetchone(), email.utils.quote('"')]
"""
EXPECTED = [42, 1, 8 << 20, "ab", "unread", 7, '\\"']


def git(*args: str) -> str:
    return subprocess.check_output(["git", *args], cwd=ROOT, text=True).strip()


def build(checkout: Path) -> None:
    command = ["cargo", "build", "--release", "--workspace", "--locked"]
    env = os.environ | {"CARGO_TARGET_DIR": str(TARGET)}
    subprocess.run(command, cwd=checkout, env=env, check=True)


@contextmanager
def serving(folder: Path) -> Iterator[Callable[[str, object], Any]]:
    (folder / "policy.toml").write_text(POLICY)
    flags = ["--listen=127.0.0.1:0", "--state=state", "--policy=policy.toml"]
    command = [str(TARGET / "release/wardian"), "serve", *flags]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
        address = next(line.split()[-1] for line in server.stderr or () if "http://" in line)

        def post(route: str, body: object) -> Any:
            url, data = f"{address}/v1/sessions{route}", json.dumps(body).encode()
            return json.load(build_opener(ProxyHandler({})).open(url, data))

        try:
            yield post
        finally:
            server.kill()


def save(commit: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as checkout:
        git("clone", "--quiet", "--no-checkout", ".", checkout)
        git("-C", checkout, "checkout", "--quiet", commit)
        build(Path(checkout))
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with serving(folder) as post:
        session = post("", {"functions": [{"name": "ask"}]})["id"]
        post(f"/{session}/run", {"code": START})
        [call] = post(f"/{session}/run", {"code": SUSPENDS})["pending"]
    (folder / "ids").write_text(f"{session} {call['id']}")
    # Cargo goes by times, and would take the other commit's build for this checkout's.
    for file in git("ls-files", "*/lib.rs", "*/build.rs").split():
        (ROOT / file).touch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", nargs="?", help="by default, the one that fixed version 1")
    first = git("log", "--diff-filter=A", "--format=%H", "--", "fixtures/stored/session-1")
    commit = git("rev-parse", parser.parse_args().commit or first)
    if not (saved := TARGET / "earlier-sessions" / commit).joinpath("ids").exists():
        save(commit, saved)
    build(ROOT)
    session, call = (saved / "ids").read_text().split()
    with tempfile.TemporaryDirectory() as scratch:
        with serving(Path(shutil.copytree(saved, scratch, dirs_exist_ok=True))) as post:
            outcome = post(f"/{session}/resume", {"results": {call: {"value": 21}}})
        if outcome["result"] != EXPECTED:
            raise SystemExit(f"the session of {commit} gave {outcome}")
    print(f"the session of {commit} goes on, whole")


if __name__ == "__main__":
    main()
