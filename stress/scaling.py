"""A benchmark: the time at a tenth of each limit, at the limit, and just beyond it."""

from __future__ import annotations

import json
import subprocess
import time

import product
from limits import LIMITS

ROUNDS = 5


def best_times(batch: subprocess.Popen[str], lines: list[str]) -> list[float]:
    """In milliseconds, from the first byte of a request to the last of its outcome."""
    assert batch.stdin and batch.stdout
    times: list[list[float]] = [[] for _ in lines]
    for _ in range(ROUNDS):
        for line, taken in zip(lines, times, strict=True):
            started = time.perf_counter()
            print(line, file=batch.stdin, flush=True)
            assert batch.stdout.readline()
            taken.append((time.perf_counter() - started) * 1000)
    return [min(taken) for taken in times]


def batch_time(lines: int) -> float:
    started = time.perf_counter()
    assert product.run("batch", input='{"code": "1"}\n' * lines).stdout.count("\n") == lines
    return (time.perf_counter() - started) * 1000


def main() -> None:
    print("| ms | A tenth | The limit | Ratio | Just beyond |\n|---|---|---|---|---|")
    with product.started("batch") as batch:
        for limit in LIMITS:
            sizes = (limit.most // 10, limit.most, limit.most + 1)
            tenth, whole, beyond = best_times(batch, [json.dumps(limit.request(n)) for n in sizes])
            print(
                f"| {limit.name} | {tenth:.1f} | {whole:.1f} | {whole / tenth:.1f} | {beyond:.1f} |"
            )
    tenth, whole = batch_time(10_000), batch_time(100_000)
    print(f"| batch, to 100,000 lines | {tenth:.0f} | {whole:.0f} | {whole / tenth:.1f} | |")


if __name__ == "__main__":
    main()
