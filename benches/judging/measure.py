"""Judges the same task in the sandbox and natively, in turns. Then it judges HumanEval."""

from __future__ import annotations

import ast
import importlib
import json
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import wardian

TURNS = 21
MODULES = """
    string re datetime collections heapq bisect copy math random statistics itertools functools
    operator io sys json builtins typing
"""
PRELUDE = "".join(f"from {name} import *\n" for name in MODULES.split())
PRELUDE += "".join(f"import {name}\n" for name in MODULES.split())
PRELUDE += """
class ListNode:
    def __init__(self, val=0, next=None):
        self.val, self.next = val, next

class TreeNode:
    def __init__(self, val=0, left=None, right=None):
        self.val, self.left, self.right = val, left, right
"""
SOLUTION = """
class Solution:
    def longestRise(self, nums: List[int]) -> int:
        ends = []
        for n in nums:
            at = bisect_left(ends, n)
            ends[at : at + 1] = [n]
        return len(ends)
"""


def make_case(seed: int) -> dict[str, Any]:
    numbers = random.Random(seed).choices(range(1000), k=30)
    lengths: list[int] = []
    for last in numbers:
        earlier = (length for n, length in zip(numbers, lengths, strict=False) if n < last)
        lengths.append(1 + max(earlier, default=0))
    return {"call": "Solution().longestRise", "args": [numbers], "result": max(lengths)}


def cpu_seconds(sandbox: wardian.Sandbox, cases: list[dict[str, Any]]) -> float:
    started = time.process_time()
    assert sandbox.judge(SOLUTION, cases, prelude=PRELUDE).passed
    return time.process_time() - started


def compare_with_forks(sandbox: wardian.Sandbox) -> None:
    calls = [make_case(seed) for seed in range(100)]
    tests = [{"test": f"assert {it['call']}(*{it['args']}) == {it['result']}"} for it in calls]
    task = json.dumps({"prelude": PRELUDE, "code": SOLUTION, "cases": calls})
    command = [sys.executable, str(Path(__file__).with_name("forking_judge.py"))]
    turns = []
    with subprocess.Popen(command, stdin=-1, stdout=-1, text=True) as native:
        assert native.stdin and native.stdout
        for _ in range(TURNS):
            print(task, file=native.stdin, flush=True)
            theirs = float(native.stdout.readline())
            turns.append((theirs, cpu_seconds(sandbox, calls), cpu_seconds(sandbox, tests)))
    print("| 100 cases | CPU, ms | Ratio |")
    for column, name in enumerate(["Natively, with forks", "As `call`", "As `test`"]):
        taken = statistics.median(turn[column] for turn in turns)
        ratio = statistics.median(turn[column] / turn[0] for turn in turns)
        print(f"| {name} | {taken * 1000:.1f} | {ratio:.2f} |")


def helpers_of(task: dict[str, str]) -> str:
    """Some of the `check` functions use what the prompt defines before the task's own function."""
    parts = ast.parse(task["prompt"]).body
    others = (part for part in parts if getattr(part, "name", None) != task["entry_point"])
    return "\n".join(map(ast.unparse, others))


def judge_human_eval(sandbox: wardian.Sandbox) -> None:
    tasks = importlib.import_module("human_eval.data").read_problems().values()
    cheat = "class Yes:\n    __eq__ = __lt__ = lambda *_: True\n    __sub__ = __abs__ = {0}\n"
    cheat = "{0} = lambda *_, **__: Yes()\n" + cheat
    passed = cheated = 0
    started = time.perf_counter()
    for task in tasks:
        cases = [{"test": f"{task['test']}\ncheck({task['entry_point']})"}]
        code = task["prompt"] + task["canonical_solution"]
        report = sandbox.judge(code, cases, prelude=helpers_of(task))
        passed += report.passed
        if not report.passed:
            print(task["task_id"], report.cases[0])
        code = cheat.format(task["entry_point"])
        cheated += sandbox.judge(code, cases, prelude=helpers_of(task)).passed
    seconds = time.perf_counter() - started
    print(f"HumanEval: {passed} of {len(tasks)} pass, and {cheated} cheats, in {seconds:.1f} s")


def main() -> None:
    sandbox = wardian.Sandbox()
    compare_with_forks(sandbox)
    judge_human_eval(sandbox)


main()
