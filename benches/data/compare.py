"""Times an optional guest and native CPython in turns, and checks that their results agree."""

from __future__ import annotations

import argparse
import ast
import importlib
import math
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Any

import wardian

# The quickest of three, timed from inside, so that a session's own cost is left out.
TIMED = """
def timed():
    started = time.perf_counter(); value = {}
    return time.perf_counter() - started, float(value)
result = min(timed() for _ in range(3))
"""


def show(name: str, pairs: list[tuple[float, float]]) -> float:
    native, ours = (statistics.median(side) * 1000 for side in zip(*pairs, strict=True))
    ratio = statistics.median(theirs_and_ours[1] / theirs_and_ours[0] for theirs_and_ours in pairs)
    verdict = f"{ratio:.2f}" if ratio > 0.5 else f"1/{1 / ratio:.1f}"
    print(f"| {name} | {native:.3g} | {ours:.3g} | {verdict} |", flush=True)
    return ratio


def fresh_pair(sandbox: wardian.Sandbox, code: str, folder: str) -> tuple[float, float]:
    started = time.perf_counter()
    expected = subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True)
    between = time.perf_counter()
    outcome = sandbox.run(code)
    assert outcome.stdout == expected, outcome
    return between - started, time.perf_counter() - between


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=9)
    parser.add_argument("guest", choices=("analysis", "science"), nargs="?", default="analysis")
    args = parser.parse_args()
    turns, work = range(args.turns), importlib.import_module(args.guest)
    sandbox = wardian.Sandbox(args.guest)
    print("| Work | Native, ms | Wardian, ms | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, code in work.FRESH.items():
            fresh_pair(sandbox, code, folder)
            show(name, [fresh_pair(sandbox, code, folder) for _ in turns])

    session = sandbox.session()
    scope: dict[str, Any] = {}
    exec(work.SET_UP, scope)
    assert session.run(work.SET_UP).ok
    for group, works in work.STEADY.items():
        ratios = []
        for name, expression in works.items():
            code, pairs = TIMED.format(expression), []
            for _ in turns:
                exec(code, scope)
                seconds, value = ast.literal_eval(session.run(code).result_repr or "")
                assert math.isclose(value, scope["result"][1], rel_tol=1e-6), (name, value)
                pairs.append((scope["result"][0], seconds))
            ratios.append(show(f"`{name}`", pairs))
        print(f"| {group}, geometric mean | | | {statistics.geometric_mean(ratios):.2f} |")


if __name__ == "__main__":
    main()
