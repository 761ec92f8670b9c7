"""Compares this checkout with another build, closely enough to see a few percent.

The two take short turns on one core, so a drift in the machine's speed meets both alike. A process
keeps its own bias from where its memory happens to lie, so the interval is over pairs of processes.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import zipfile
from contextlib import ExitStack
from pathlib import Path

import work

_QUICK_TURNS = {"expression": 15, "compiled": 15, "snippet": 15, "paused": 5}
# Student's t for a two-sided 95% interval, with one degree of freedom fewer than there are pairs.
_PAIRS, _T = 10, 2.262


class Worker:
    """A process that has one build and does one kind of work."""

    def __init__(self, build: str | None, name: str, stack: ExitStack) -> None:
        is_guest = build is not None and build.endswith(".guest")
        self.process = stack.enter_context(
            subprocess.Popen(
                [sys.executable, str(Path(__file__).with_name("turns.py")), name]
                + ([build] if build and is_guest else []),
                env=os.environ | ({"PYTHONPATH": build} if build and not is_guest else {}),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
            )
        )
        self.counts = json.loads(self._answer())

    def _answer(self) -> bytes:
        assert self.process.stdout
        return self.process.stdout.readline() or sys.exit("a worker has failed")

    def turn(self) -> float:
        assert self.process.stdin
        self.process.stdin.write(b"\n")
        return float(self._answer())


def compare(ours: str | None, theirs: str, name: str, turns: int) -> str:
    logs, seconds = [], []
    for _ in range(_PAIRS):
        with ExitStack() as stack:
            new, old = Worker(ours, name, stack), Worker(theirs, name, stack)
            if new.counts["result"] != old.counts["result"]:
                sys.exit(f"the builds disagree on {name}")
            ratios = []
            for _ in range(turns):
                first, before, after, last = new.turn(), old.turn(), old.turn(), new.turn()
                ratios.append((first + last) / (before + after))
                seconds.append(first)
            logs.append(math.log(statistics.median(ratios)))
    mean, error = statistics.fmean(logs), _T * statistics.stdev(logs) / math.sqrt(_PAIRS)
    ratio, low, high = (f"{math.exp(mean + side * error):.3f}" for side in (0, -1, 1))
    fuel = new.counts["fuel"] / old.counts["fuel"]
    cells = (name, f"{statistics.median(seconds) * 1000:.3g}", ratio, f"{low} to {high}")
    return f"| {' | '.join(cells)} | {fuel:.3f} | {new.counts['pages']}; {old.counts['pages']} |"


def unpacked(build: str, stack: ExitStack) -> str:
    if not build.endswith(".whl"):
        return str(Path(build).absolute())
    folder = stack.enter_context(tempfile.TemporaryDirectory())
    stack.enter_context(zipfile.ZipFile(build)).extractall(folder)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/peers/run builds", description=__doc__)
    parser.add_argument("other", help="a wheel, or a guest's bundle")
    parser.add_argument("work", nargs="*", help="a row's name, or a file (default: every row)")
    parser.add_argument("--ours", help="another wheel or bundle, in this checkout's place")
    args = parser.parse_intermixed_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print("| Work | ms | To the other | 95% interval | Fuel | Dirty pages: ours; the other's |")
    print("|---" * 6 + "|")
    with ExitStack() as stack:
        ours, theirs = args.ours and unpacked(args.ours, stack), unpacked(args.other, stack)
        for name in args.work or (*_QUICK_TURNS, *work.COMPUTE):
            print(compare(ours, theirs, name, _QUICK_TURNS.get(name, 1)), flush=True)


if __name__ == "__main__":
    main()
