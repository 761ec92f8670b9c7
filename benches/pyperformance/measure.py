"""Runs each benchmark natively and in the sandbox, in turns, and prints the median ratios."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
COMMAND = HERE.parent.parent / "target/release/wardian"
HEADLINE = """richards raytrace nbody go nqueens scimark spectral_norm json_dumps regex_dna
    generators comprehensions logging"""
OTHERS = """chaos coroutines deepcopy deltablue fannkuch float hexiom json_loads meteor_contest
    pidigits pyflate regex_v8"""
# These are ours, and are in this folder.
HABITS = "print min_in_thread bitset"
POLICY = 'version = 1\nextends = "data"\nlimits.output = "64MiB"\n'

Times = dict[str, float]


def times_of(command: list[str], folder: Path) -> Times:
    output = subprocess.check_output(command, cwd=folder, stdin=subprocess.DEVNULL, text=True)
    lines = (line.split() for line in output.splitlines() if line.startswith("time "))
    return {name: float(seconds) for _, name, seconds in lines}


def command_of(build: Path, folder: Path) -> list[str]:
    is_guest = build.suffix == ".guest"
    policy = folder.parent / f"{build.name}.toml"
    policy.write_text(POLICY + f"python.guest = {json.dumps(str(build))}" * is_guest)
    files = [file.relative_to(folder) for file in folder.rglob("*") if file.is_file()]
    given = [f"--file={file}:{file}" for file in files]
    program = COMMAND if is_guest else build
    return [str(program), "run", "run_benchmark.py", f"--policy={policy}", *given]


def ratios_of(source: Path, builds: list[Path], turns: int) -> list[float]:
    """A benchmark with several parts counts as their geometric mean."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(source, Path(scratch, "benchmark"))
        shutil.copy(HERE / "pyperf.py", folder)
        commands = [command_of(build, folder) for build in builds]
        ratios: list[list[float]] = [[] for _ in builds]
        for _ in range(turns):
            native = times_of([sys.executable, "-BE", "run_benchmark.py"], folder)
            for command, found in zip(commands, ratios, strict=True):
                ours = times_of(command, folder)
                found.append(statistics.geometric_mean(ours[it] / native[it] for it in native))
    return [statistics.median(found) for found in ratios]


def print_row(name: str, ratios: list[float]) -> None:
    print(f"| {name} | {' | '.join(f'{ratio:.2f}' for ratio in ratios)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/pyperformance/run", description=__doc__)
    parser.add_argument("suite", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("names", nargs="*", help="benchmarks (default: all)")
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument(
        "--build",
        type=Path,
        action="append",
        help="a command or a guest's bundle, for each column (default: this checkout)",
    )
    args = parser.parse_intermixed_args()
    builds = [build.absolute() for build in args.build or [COMMAND]]
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for group in [args.names] if args.names else map(str.split, (HEADLINE, OTHERS, HABITS)):
        rows = []
        for name in group:
            folder = HERE if name in HABITS.split() else args.suite
            rows.append(ratios_of(folder / f"bm_{name}", builds, args.turns))
            print_row(name, rows[-1])
        columns = zip(*rows, strict=True)
        print_row("Geometric mean", [statistics.geometric_mean(column) for column in columns])


main()
