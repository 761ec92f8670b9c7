"""Runs the engines in turns, checks every result, and prints Markdown tables."""

from __future__ import annotations

import os
import statistics
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import chart
from engines import Eryx, Monty, Native, Run, Wardian
from work import COMPUTE, LARGER, PAUSE, SNIPPET

HERE = Path(__file__).parent
# Many short turns, so that a drift in the machine's speed meets all the engines alike.
ROUNDS, HOST_CALLS = 15, 100
# The others spend most of their time in the engine's own native code.
INTERPRETED = ("calls", "classes", "dicts and strings", "floats")

MIXED = "expression among larger runs"


@dataclass
class Samples:
    seconds: list[float] = field(default_factory=list)
    cpu_seconds: float = 0
    medians_of_turns: list[float] = field(default_factory=list)

    def ratio_to(self, other: Samples) -> float:
        """Turn by turn, so that both sides saw the machine at nearly the same speed."""
        pairs = zip(self.medians_of_turns, other.medians_of_turns, strict=True)
        return statistics.median(ours / theirs for ours, theirs in pairs)

    def percentile(self, percent: int) -> float:
        return sorted(self.seconds)[(len(self.seconds) - 1) * percent // 100]

    @property
    def median(self) -> float:
        return self.percentile(50)

    @property
    def cpu(self) -> float:
        return self.cpu_seconds / len(self.seconds)


def children_cpu_time() -> float:
    """Monty does its work in a child process."""
    children = 0
    for status in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(status.read_text().rpartition(")")[2].split()[1]) == os.getpid():
                threads = status.parent.glob("task/*/schedstat")
                children += sum(int(thread.read_text().split()[0]) for thread in threads)
    return children / 1e9


def measure(
    runs: dict[str, Run], calls: int, pause: float = 0, before_turn: dict[str, Run] | None = None
) -> dict[str, Samples]:
    expected, measured = runs["Native"](), {name: Samples() for name in runs}
    for run in runs.values():
        run()
    for _ in range(ROUNDS):
        for name, run in runs.items():
            if before_turn:
                before_turn[name]()
            children, own = children_cpu_time(), time.process_time()
            for _ in range(calls):
                if pause:
                    time.sleep(pause)
                started = time.perf_counter()
                result = run()
                measured[name].seconds.append(time.perf_counter() - started)
                if result != expected:
                    raise SystemExit(f"{name} gave {result!r}, not {expected!r}")
            measured[name].medians_of_turns.append(
                statistics.median(measured[name].seconds[-calls:])
            )
            measured[name].cpu_seconds += time.process_time() - own + children_cpu_time() - children
    return measured


def speed_up_of_two_threads(run: Run) -> float:
    def rate(count: int) -> float:
        threads = [
            threading.Thread(target=lambda: [run() for _ in range(2000)]) for _ in range(count)
        ]
        started = time.perf_counter()
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return count / (time.perf_counter() - started)

    return statistics.median(rate(2) / rate(1) for _ in range(ROUNDS))


def print_table(rows: dict[str, dict[str, Samples]]) -> None:
    names = ("Native", "Wardian", "Monty", "Eryx")
    print("| ms: p50 / p99 / CPU |", " | ".join(names), "|\n|" + "---|" * 5)
    for work, row in rows.items():
        figures = [
            (row[n].median, row[n].percentile(99), row[n].cpu) if n in row else () for n in names
        ]
        print(
            f"| {work} |",
            " | ".join(" / ".join(f"{s * 1000:.3g}" for s in cell) for cell in figures),
            "|",
        )


def print_targets(rows: dict[str, dict[str, Samples]], compute: list[str], threads: float) -> None:
    def ratio(work: str, peer: str) -> float:
        return rows[work]["Wardian"].ratio_to(rows[work][peer])

    def host_call(engine: str) -> float:
        many, one = rows[f"{HOST_CALLS + 1} host calls"], rows["1 host call"]
        return (many[engine].median - one[engine].median) / HOST_CALLS

    fresh, compiled = rows["expression"], rows["compiled expression"]["Wardian"]
    to_peers = [ratio(work, peer) for work in INTERPRETED for peer in ("Monty", "Eryx")]
    print("\n| Work | Measured | Target | |\n|---|---|---|---|")
    for work, figure, most in [
        ("Fresh expression, to Monty", ratio("expression", "Monty"), 0.35),
        ("Fresh expression's CPU, to Eryx", fresh["Wardian"].cpu / fresh["Eryx"].cpu, 0.04),
        ("Compiled expression, to Monty", compiled.ratio_to(fresh["Monty"]), 0.15),
        ("Expression among larger runs, to Monty", ratio(MIXED, "Monty"), 0.45),
        ("Library snippet, to Monty", ratio("library snippet", "Monty"), 0.9),
        ("Expression 5 ms apart, to Monty", ratio("expression, 5 ms apart", "Monty"), 0.7),
        ("One more host call, to Monty", host_call("Wardian") / host_call("Monty"), 0.1),
        ("Compute, to native", statistics.geometric_mean(ratio(w, "Native") for w in compute), 1.8),
        ("Interpreted code, to the better peer at worst", max(to_peers), 0.9),
    ]:
        print(
            f"| {work} | {figure:.3f} | at most {most} | {'met' if figure <= most else 'missed'} |"
        )
    verdict = "met" if threads >= 1.7 else "missed"
    print(f"| Two threads, to one | {threads:.2f} | at least 1.7 | {verdict} |")


def main() -> None:
    ours = Wardian()
    engines = (Native(), ours, Monty(), Eryx())
    for engine in engines:
        engine.program("leaked = result = 1")()
        probe = "try:\n    result = leaked\nexcept NameError:\n    result = 0"
        if engine.program(probe)() != 0:
            raise SystemExit(f"{engine.name} does not start fresh")

    expression = {engine.name: engine.expression() for engine in engines}
    snippet = {engine.name: engine.program(SNIPPET) for engine in engines}
    in_turn = {"Native": expression["Native"], "Compiled": ours.compiled_expression(), **expression}
    rows = {"expression": measure(in_turn, 100)}
    rows["compiled expression"] = {"Wardian": rows["expression"].pop("Compiled")}
    larger = {engine.name: engine.program(LARGER) for engine in engines}
    rows[MIXED] = measure(expression, 50, before_turn=larger)
    rows["library snippet"] = measure(snippet, 40)
    rows["expression, 5 ms apart"] = measure(expression, 10, PAUSE)
    rows["library snippet, 5 ms apart"] = measure(snippet, 10, PAUSE)
    for count, work in ((1, "1 host call"), (HOST_CALLS + 1, f"{HOST_CALLS + 1} host calls")):
        rows[work] = measure({engine.name: engine.host_calls(count) for engine in engines}, 5)
    for work, code in COMPUTE.items():
        rows[work] = measure({engine.name: engine.program(code) for engine in engines}, 1)

    print_table(rows)
    print_targets(rows, list(COMPUTE), speed_up_of_two_threads(expression["Wardian"]))
    charted = ["expression", "library snippet", *COMPUTE]
    medians = {work: {name: row.median for name, row in rows[work].items()} for work in charted}
    (HERE.parent.parent / "docs/performance.svg").write_text(chart.draw(medians))


if __name__ == "__main__":
    main()
