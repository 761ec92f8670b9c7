"""Judges solutions by their cases on Ray, and prints one report per line.

Each line of the file is like this, as for `wardian judge`:
{"id": "a1", "code": "def f(): ...", "cases": [{"call": "f", "result": 1}]}
"""

import argparse
import json
import os
import sys
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

import ray

import wardian

LINES_PER_TASK = 64
TASKS_IN_FLIGHT = 256


def grade(sandbox: wardian.Sandbox, lines: list[tuple[int, str]]) -> list[dict[str, Any]]:
    """Runs on a worker. The sandbox arrives as its configuration, and is rebuilt there."""
    verdicts = []
    for number, line in lines:
        try:
            task = json.loads(line)
            report = sandbox.judge(task["code"], task["cases"], stop_at_first_failure=True)
        except (KeyError, TypeError, ValueError) as error:
            why = f"line {number} is not an object with code and cases: {error!r}"
            verdicts.append({"id": number, "passed": False, "verdict": "rejected", "why": why})
            continue
        name, last = task.get("id", number), report.cases[-1]
        why = last.error.type if last.error else last.difference or ""
        verdicts.append({"id": name, "passed": report.passed, "verdict": last.verdict, "why": why})
    return verdicts


def grade_file(path: str, sandbox: wardian.Sandbox) -> Iterator[dict[str, Any]]:
    remote_grade, shared = ray.remote(grade), ray.put(sandbox)
    running: deque[Any] = deque()
    with open(path, encoding="utf-8-sig") as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        while chunk := list(islice(lines, LINES_PER_TASK)):
            running.append(remote_grade.remote(shared, chunk))
            if len(running) >= TASKS_IN_FLIGHT:
                yield from ray.get(running.popleft())
    while running:
        yield from ray.get(running.popleft())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--address", help="a Ray cluster; by default, one is started on loopback")
    parser.add_argument("--timeout", default="10s")
    args = parser.parse_args()

    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if args.address:
        ray.init(args.address)
    else:
        ray.init("local", include_dashboard=False, _node_ip_address="127.0.0.1")
    passed = total = 0
    for verdict in grade_file(args.file, wardian.Sandbox(timeout=args.timeout)):
        print(json.dumps(verdict))
        passed, total = passed + verdict["passed"], total + 1
    print(f"{passed} of {total} passed", file=sys.stderr)


if __name__ == "__main__":
    main()
