"""One side of `builds.py`. It prints its counts, and then a time for each line that it reads."""

from __future__ import annotations

import json
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import work

import wardian

_TURN_SECONDS = 0.005


def sandbox_with(guest: str | None) -> wardian.Sandbox:
    if guest is None:
        return wardian.Sandbox()
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as policy:
        print(f"version = 1\n[python]\nguest = {json.dumps(guest)}", file=policy, flush=True)
        return wardian.Sandbox(policy.name)


def dirty_pages() -> int:
    """A slot keeps them, as the private pages of its image and of the stack and heap beside it."""
    pattern = r"(?ms)^\w+-\w+ (\S+) \S+ \S+ \S+ *(.*?)$.*?^Anonymous: +(\d+)"
    mappings = re.findall(pattern, Path("/proc/self/smaps").read_text())
    images = [n for n, (mode, file, _) in enumerate(mappings) if "w" in mode and ".cwasm" in file]
    return sum(int(mappings[n + beside][2]) for n in images for beside in (-1, 0, 1)) // 4


def main(name: str, guest: str | None = None) -> None:
    sandbox = sandbox_with(guest)
    run: Callable[[], object]
    if name == "compiled":
        formula = sandbox.compile(work.EXPRESSION)
        run, outcome = lambda: formula(x=20), formula.run(inputs={"x": 20})
    elif name in ("expression", "paused"):
        run = lambda: sandbox.eval(work.EXPRESSION, x=20)  # noqa: E731
        outcome = sandbox.run(work.EXPRESSION, inputs={"x": 20})
    else:
        code = {"snippet": work.SNIPPET, **work.COMPUTE}.get(name) or Path(name).read_text()
        run, outcome = lambda: sandbox.eval(code), sandbox.run(code)
    counts = {"result": repr(outcome.result), "fuel": outcome.usage.fuel, "pages": dirty_pages()}
    print(json.dumps(counts), flush=True)
    for _ in sys.stdin:
        times: list[float] = []
        while sum(times) < _TURN_SECONDS:
            if name == "paused":
                time.sleep(work.PAUSE)
            started = time.perf_counter()
            run()
            times.append(time.perf_counter() - started)
        print(statistics.median(times), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
