"""Runs the same programs in the sandbox and natively, in turns, and checks their results."""

from __future__ import annotations

import ast
import statistics
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import wardian

TURNS = 9
TIMED = """
import multiprocessing, subprocess, sys, time

def run_python():
    assert subprocess.run([sys.executable, "-c", "print(1)"], capture_output=True).stdout == b"1\\n"

def start_and_join():
    child = multiprocessing.Process(target=int)
    child.start()
    child.join()
    assert child.exitcode == 0

def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started

print(sorted(seconds({}) for _ in range(41))[20])
"""
# HumanEval's own harness starts a process and a manager for each task.
HUMAN_EVAL = """
import time
from human_eval.data import read_problems
from human_eval.execution import check_correctness

started = time.perf_counter()
tasks = read_problems().values()
verdicts = [check_correctness(task, task["canonical_solution"], 3) for task in tasks]
assert sum(verdict["passed"] for verdict in verdicts) == 164
print(time.perf_counter() - started)
"""


def compare(name: str, code: str, files: dict[str, bytes], turns: int) -> None:
    sandbox = wardian.Sandbox(timeout=120, fuel=10**13)
    pairs = []
    for _ in range(turns):
        native = subprocess.check_output([sys.executable, "-c", code], text=True)
        outcome = sandbox.run(code, files=files)
        assert outcome.ok, outcome
        pairs.append((ast.literal_eval(native), ast.literal_eval(outcome.stdout)))
    theirs, ours = (statistics.median(side) * 1000 for side in zip(*pairs, strict=True))
    ratio = statistics.median(pair[1] / pair[0] for pair in pairs)
    print(f"| {name} | {theirs:.4g} | {ours:.4g} | {ratio:.2g} |", flush=True)


def human_eval_files() -> dict[str, bytes]:
    spec = find_spec("human_eval")
    assert spec and spec.origin
    package = Path(spec.origin).parent
    files = [file for file in package.rglob("*") if file.suffix in (".py", ".gz")]
    return {str(file.relative_to(package.parent)): file.read_bytes() for file in files}


def seconds_for_external_calls(count: int) -> float:
    sandbox = wardian.Sandbox(functions={"ask": wardian.Function(external=True)})
    with sandbox.session() as session:
        started = time.perf_counter()
        outcome = session.run(f"sum([ask(n) for n in range({count})])")
        while outcome.pending:
            outcome = session.resume({outcome.pending[0].id: 1})
        assert outcome.result == count, outcome
        return time.perf_counter() - started


def main() -> None:
    print("| Work | Native, ms | Wardian, ms | Ratio |")
    compare("`subprocess.run` of `python3 -c`", TIMED.format("run_python"), {}, TURNS)
    compare("Starting and joining a `Process`", TIMED.format("start_and_join"), {}, TURNS)
    compare("HumanEval's harness", HUMAN_EVAL, human_eval_files(), 3)
    pairs = [[seconds_for_external_calls(count) for count in (1000, 2000)] for _ in range(TURNS)]
    thousand = statistics.median(pair[0] for pair in pairs)
    ratio = statistics.median(pair[1] / pair[0] for pair in pairs)
    print(f"1,000 external calls take {thousand:.2f} s, and 2,000 take {ratio:.2f} times as long")


main()
