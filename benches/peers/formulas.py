"""A formula over a million rows, from a list of dicts to a list. Only Wardian isolates anything."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import asteval
import simpleeval

import wardian

Rows = list[dict[str, Any]]
Column = Callable[[Rows], list[Any]]

FORMULAS = ("x * 2 + 1", "round(math.sqrt(x) * rate, 2)", "x * rate if kind == 'b' else min(x, 50)")
ROUNDS, ROWS, TARGET = 7, 1_000_000, 6
# The slow ones get a part of the rows.
SHARES = {"simpleeval": 10, "asteval": 20, "A call for each row": 500}


def native(formula: str) -> Column:
    code, shared = compile(formula, "", "eval"), {"math": math}
    return lambda rows: [eval(code, shared, row) for row in rows]


def with_simpleeval(formula: str) -> Column:
    evaluator = simpleeval.SimpleEval(functions={"round": round, "min": min, "sqrt": math.sqrt})
    # It refuses modules.
    formula = formula.replace("math.", "")
    parsed = evaluator.parse(formula)

    def evaluate(row: dict[str, Any]) -> Any:
        evaluator.names = row
        return evaluator.eval(formula, previously_parsed=parsed)

    return lambda rows: [evaluate(row) for row in rows]


def with_asteval(formula: str) -> Column:
    evaluator = asteval.Interpreter(use_numpy=False)
    parsed = evaluator.parse(formula.replace("math.", ""))

    def evaluate(row: dict[str, Any]) -> Any:
        evaluator.symtable.update(row)
        return evaluator.run(parsed)

    return lambda rows: [evaluate(row) for row in rows]


def engines(formula: str) -> dict[str, Column]:
    compiled = wardian.Sandbox("formula").compile(formula)
    return {
        "Native `eval`": native(formula),
        "`map`": compiled.map,
        "`imap`": lambda rows: list(compiled.imap(rows)),
        "simpleeval": with_simpleeval(formula),
        "asteval": with_asteval(formula),
        "A call for each row": lambda rows: [compiled(**row) for row in rows],
    }


def microseconds_per_row(columns: dict[str, Column], rows: Rows) -> dict[str, list[float]]:
    expected = columns["Native `eval`"](rows)
    measured: dict[str, list[float]] = {name: [] for name in columns}
    for _ in range(ROUNDS):
        for name, column in columns.items():
            given = rows[: ROWS // SHARES.get(name, 1)]
            started = time.perf_counter()
            results = column(given)
            measured[name].append((time.perf_counter() - started) / len(given) * 1e6)
            if results != expected[: len(given)]:
                raise SystemExit(f"{name} gave other results")
    return measured


def main() -> None:
    rows = [{"x": n % 1000, "rate": 1 + n % 7 / 8, "kind": "ab"[n % 2]} for n in range(ROWS)]
    names = list(engines(FORMULAS[0]))
    print("| µs for a row |", " | ".join(names), f"| `map` to native: at most {TARGET} |")
    print("|" + "---|" * (len(names) + 2))
    for formula in FORMULAS:
        measured = microseconds_per_row(engines(formula), rows)
        turns = zip(measured["`map`"], measured["Native `eval`"], strict=True)
        ratio = statistics.median(ours / theirs for ours, theirs in turns)
        cells = " | ".join(f"{statistics.median(times):.3g}" for times in measured.values())
        print(f"| `{formula}` | {cells} | {ratio:.1f}: {'met' if ratio <= TARGET else 'missed'} |")


if __name__ == "__main__":
    main()
