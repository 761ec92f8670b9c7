"""A fresh expression from Node, beside the same from Python. `scripts/test-node` builds Node's.

The two take short turns, in ten pairs of processes.
"""

from __future__ import annotations

import statistics
import subprocess
import sys
from pathlib import Path

_HERE = Path(__file__).parent
_PAIRS, _TURNS = 10, 40


def turn(worker: subprocess.Popen[bytes]) -> float:
    assert worker.stdin and worker.stdout
    worker.stdin.write(b"\n")
    return float(worker.stdout.readline())


def start(*command: str | Path) -> subprocess.Popen[bytes]:
    worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    assert worker.stdout and worker.stdout.readline(), "a worker has failed"
    return worker


def main() -> None:
    pairs = []
    for _ in range(_PAIRS):
        with (
            start("node", _HERE / "../../bindings/node/bench/turns.js") as node,
            start(sys.executable, _HERE / "turns.py", "expression") as python,
        ):
            turns = [(turn(node), turn(python)) for _ in range(_TURNS)]
        pairs.append([statistics.median(side) for side in zip(*turns, strict=True)])
    ours, theirs = (statistics.median(side) * 1e6 for side in zip(*pairs, strict=True))
    ratios = [one / other for one, other in pairs]
    print(f"Node {ours:.0f} µs, Python {theirs:.0f} µs")
    print(f"ratio {statistics.median(ratios):.2f}, from {min(ratios):.2f} to {max(ratios):.2f}")


if __name__ == "__main__":
    main()
