"""Runs generated hot loops in the sandbox and in a native CPython, whose output must be equal."""

from __future__ import annotations

import argparse
import difflib
import json
import os
import subprocess
import sys
from pathlib import Path

from hot_programs import program

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "guest-python"))

from recipe import cache, native  # noqa: E402

PREAMBLE = (ROOT / "fixtures/hot_loops/preamble.py").read_text(encoding="utf-8")
# Both sides run this, on programs that only this script has made.
RUNNER = r"""
import json, re, sys, warnings
warnings.simplefilter("ignore")
sys.unraisablehook = lambda _: None
preamble, *programs = json.load(sys.stdin)
preamble = compile(preamble, "preamble", "exec")
for program in programs:
    names = {"__name__": "program"}
    exec(preamble, names)
    exec(compile(program, "program", "exec"), names)
    print(json.dumps(re.sub(r"0x[0-9a-f]+", "ADDRESS", names["finish"]())))
"""
PROGRAMS_AT_ONCE = 100


def pinned_python() -> Path:
    with cache.locked():
        return native.interpreter(native.build())


def outputs(command: list[str], programs: list[str]) -> list[str]:
    given = json.dumps([PREAMBLE, *programs])
    env = os.environ | {"PYTHONHASHSEED": "0", "PYTHONDONTWRITEBYTECODE": "1"}
    printed = subprocess.check_output([*command, "-c", RUNNER], input=given, text=True, env=env)
    return [json.loads(line) for line in printed.splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--native", type=Path, help="quicker than the build's own, which is -O0")
    args = parser.parse_args()
    theirs = [str(args.native or pinned_python())]
    ours = [str(ROOT / "target/release/wardian"), "run", "--policy=data", "--output=256MiB"]
    all_seeds = range(args.first_seed, args.first_seed + args.count)
    for start in range(0, args.count, PROGRAMS_AT_ONCE):
        seeds = all_seeds[start : start + PROGRAMS_AT_ONCE]
        programs = [program(seed) for seed in seeds]
        results = zip(seeds, outputs(theirs, programs), outputs(ours, programs), strict=True)
        for seed, expected, found in results:
            if found != expected:
                difference = difflib.unified_diff(expected.splitlines(), found.splitlines())
                print(program(seed), *list(difference)[:20], sep="\n")
                sys.exit(f"the program of seed {seed} differs from native CPython")
    print(f"{args.count} programs agree with native CPython")


if __name__ == "__main__":
    main()
