"""Runs the same commands in each shell, in turns, and checks their output against native bash's."""

from __future__ import annotations

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import bashkit

import wardian

SMALL, LARGE = 2_000, 50_000_000
ROWS = [
    ("`echo hi`", "echo hi", 0),
    ("A pipeline of four tools", "grep ERROR log | cut -d' ' -f3 | sort | head -3", SMALL),
    ("`python3 -c 'print(1)'`", "python3 -c 'print(1)'", 0),
    ("`grep`, 50 MB", "grep -cE '[0-9]+ WARN [a-f].*z ' log", LARGE),
    ("`sed`, 50 MB", "sed 's/ERROR/error/' log | wc -c", LARGE),
    ("`sed` with groups, 50 MB", r"sed -E 's/([0-9]+) ([A-Z]+)/\2 \1/' log | wc -c", LARGE),
    ("`sort`, 50 MB", "sort log | tail -1", LARGE),
    ("`awk`, 50 MB", "awk '{ sum[$2] += $NF } END { print int(sum[\"WARN\"]) }' log", LARGE),
    ("A loop of bash", "for ((i = 0; i < 100000; i++)); do x=$i; done; echo $x", 0),
]
POLICY = """
version = 1
extends = "unix"
limits.memory = "1GiB"
workspace = {{ size = "1GiB", mount_roots = [{root}] }}
"""
LONGEST_SECONDS = 300
# A shell that has taken this long gets no more turns.
ENOUGH_SECONDS = 15

Shell = Callable[[str, Path], tuple[str, float]]


def write_log(file: Path, size: int) -> None:
    chance = random.Random(1)
    letters = "abcdefghijklmnopqrstuvwxyz"
    words = ["".join(chance.choices(letters, k=chance.randint(3, 9))) for _ in range(5000)]
    with file.open("w") as log:
        while log.tell() < size:
            level, text = chance.choice(["INFO", "WARN", "ERROR"]), chance.choices(words, k=6)
            print(chance.randint(1, 10**6), level, *text, f"{chance.random() * 100:.2f}", file=log)


def timed(work: Callable[[], str]) -> tuple[str, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def native(command: str, file: Path) -> tuple[str, float]:
    env = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin", "LANG": "C.UTF-8"}
    words = ["/bin/bash", "-c", command]
    return timed(lambda: subprocess.check_output(words, cwd=file.parent, env=env, text=True))


def in_wardian(folder: Path) -> Shell:
    policy = folder / "policy.toml"
    policy.write_text(POLICY.format(root=json.dumps(str(folder))))
    sandbox = wardian.Sandbox(policy)

    def run(command: str, file: Path) -> tuple[str, float]:
        mounts = {file.name: file} if file.stat().st_size else {}
        return timed(lambda: sandbox.shell(command, mounts=mounts).stdout)

    return run


def in_just_bash() -> Shell:
    words = ["node", "--max-old-space-size=8192", sys.argv[1]]
    node = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def run(command: str, file: Path) -> tuple[str, float]:
        assert node.stdin and node.stdout
        print(json.dumps({"command": command, "file": str(file)}), file=node.stdin, flush=True)
        output, seconds = json.loads(node.stdout.readline())
        return output, seconds

    return run


def in_bashkit(command: str, file: Path) -> tuple[str, float]:
    def run() -> str:
        shell = bashkit.Bash(
            cwd="/work",
            mounts=[{"host_path": str(file.parent), "vfs_path": "/work"}],
            allowed_mount_paths=[str(file.parent)],
            python="python" in command,
            max_commands=10**9,
            max_loop_iterations=10**9,
            timeout_seconds=LONGEST_SECONDS,
        )
        return str(shell.execute_sync(command).stdout)

    return timed(run)


def compare(name: str, command: str, file: Path, shells: dict[str, Shell]) -> None:
    turns = 3 if file.stat().st_size > SMALL * 2 or "for " in command else 101
    natively: list[float] = []
    ratios: dict[str, list[float]] = {shell: [] for shell in shells}
    for _ in range(turns):
        expected, own_seconds = native(command, file)
        natively.append(own_seconds)
        for shell in [it for it in ratios if sum(ratios[it]) * own_seconds < ENOUGH_SECONDS]:
            output, seconds = shells[shell](command, file)
            ratios[shell].append(seconds / own_seconds)
            if output.split() != expected.split():
                del ratios[shell]
    cells = [f"{statistics.median(ratios[it]):.3g}" if it in ratios else "fails" for it in shells]
    print(
        f"| {name} | {statistics.median(natively) * 1000:.3g} | {' | '.join(cells)} |", flush=True
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for size in {size for _, _, size in ROWS}:
            (folder / str(size)).mkdir()
            write_log(folder / str(size) / "log", size)
        shells = {"Wardian": in_wardian(folder), "just-bash": in_just_bash(), "bashkit": in_bashkit}
        print(f"| A fresh command | Native, ms | {' | '.join(shells)} |")
        for name, command, size in ROWS:
            compare(name, command, folder / str(size) / "log", shells)


main()
