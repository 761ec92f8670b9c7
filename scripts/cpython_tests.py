"""Runs CPython's own regression suite, from the pinned source, inside the sandbox.

Each test module gets a fresh instance. A test that never reports, because its module crashed or
ran out of time, counts as failed, and so does a module that cannot be imported.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SUITE = ROOT / "fixtures/cpython"
REQUIRED_SHARE = 0.999
POLICY = """
version = 1
extends = "data"
limits = {{ timeout = "10min", fuel = 10_000_000_000_000, output = "64MiB" }}
workspace = {{ size = "4GiB", depth = 256, mount_roots = [{root}] }}
"""


def listed(name: str) -> list[str]:
    """The first word of each line that is not blank or a comment."""
    lines = (SUITE / name).read_text(encoding="utf-8").splitlines()
    return [line.split()[0] for line in lines if line.strip() and not line.startswith("#")]


def find_tests() -> Path:
    command = [sys.executable, "-B", "-m", "recipe", "source"]
    source = subprocess.check_output(command, cwd=ROOT / "guest-python", text=True)
    return Path(source.strip()) / "Lib/test"


def run(tests: Path, modules: list[str], jobs: int | None) -> Iterator[dict[str, Any]]:
    runner = (SUITE / "runner.py").read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as scratch:
        policy, requests = Path(scratch, "policy.toml"), Path(scratch, "requests.jsonl")
        policy.write_text(POLICY.format(root=json.dumps(str(tests))), encoding="utf-8")
        lines = (json.dumps({"id": m, "code": runner, "inputs": {"module": m}}) for m in modules)
        requests.write_text("\n".join(lines), encoding="utf-8")
        command = [str(ROOT / "target/release/wardian"), "batch", str(requests)]
        command += ["--policy", str(policy), "--mount", f"{tests}:lib/test"]
        command += ["--jobs", str(jobs)] if jobs else []
        with subprocess.Popen(command, stdout=subprocess.PIPE) as batch:
            yield from map(json.loads, batch.stdout or ())
        if batch.returncode:
            sys.exit(f"wardian batch exited with {batch.returncode}")


def tally(outcome: dict[str, Any], *, verbose: bool) -> Counter[str]:
    marked = (line.partition("@@wardian ")[2] for line in outcome["stdout"].split("\n"))
    reports = [json.loads(report) for report in marked if report]
    counts = Counter(report["verdict"] for report in reports if "verdict" in report)
    for report in reports:
        if report.get("verdict") == "failed":
            print(f"  FAILED {report['test']}", report["why"] if verbose else "")
    if not outcome["ok"]:
        planned = sum(report.get("planned", 0) for report in reports)
        counts["failed"] += max(1, planned - counts.total())
        print(f"  FAILED {outcome['id']}: {outcome['status']}", outcome["error"] if verbose else "")
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", help="such as test_json; all of them by default")
    parser.add_argument("--quick", action="store_true", help="a slice, with no failure allowed")
    parser.add_argument("--verbose", action="store_true", help="say why each test failed")
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()

    tests = find_tests()
    found = (path for path in tests.glob("test_*") if path.suffix in (".py", ""))
    everything = {path.stem for path in found} - set(listed("excluded.txt"))
    modules = args.modules or (listed("quick.txt") if args.quick else sorted(everything))
    total: Counter[str] = Counter()
    modules_run = 0
    for outcome in run(tests, modules, args.jobs):
        counts = tally(outcome, verbose=args.verbose)
        seconds = outcome["usage"]["wall_us"] / 1e6
        print(f"{outcome['id']}: {dict(counts)} in {seconds:.1f} s", flush=True)
        modules_run += bool(counts["passed"] or counts["failed"])
        total += counts

    share = total["passed"] / max(1, total["passed"] + total["failed"])
    print(f"{share:.2%} passed, in the {modules_run} modules that CPython does not skip whole")
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    is_enough = not total["failed"] if args.quick else share >= REQUIRED_SHARE
    return 0 if is_enough else 1


if __name__ == "__main__":
    sys.exit(main())
