"""Grades programs against their tests on Ray, and prints one verdict per line.

Each line of the file is like {"id": "a1", "program": "def f(): ...", "tests": "assert f()"}.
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
            name, code = task.get("id", number), f"{task['program']}\n\n{task['tests']}"
        except (AttributeError, KeyError, ValueError) as error:
            why = f"line {number} is not an object with program and tests: {error!r}"
            verdicts.append({"id": number, "passed": False, "status": "rejected", "why": why})
            continue
        outcome = sandbox.run(code.encode(errors="replace"), seed=0)
        why = outcome.error.type if outcome.error else ""
        verdicts.append({"id": name, "passed": outcome.ok, "status": outcome.status, "why": why})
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
