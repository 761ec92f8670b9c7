"""Times the guest `analysis` and native CPython in turns, and checks that their results agree."""

from __future__ import annotations

import argparse
import ast
import math
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Any

import wardian

FRESH = {
    "import pandas, and group a small frame": """
import pandas as pd
frame = pd.DataFrame({"shop": list("abcabc"), "total": range(6)})
print(frame.groupby("shop").total.sum().tolist())
""",
    "draw and save a chart": """
import matplotlib.pyplot as plt
plt.plot(range(50), [n * n for n in range(50)]); plt.title("Squares"); plt.savefig("chart.png")
print(open("chart.png", "rb").read(4))
""",
}

SET_UP = """
import io, time
import numpy as np, pandas as pd
random = np.random.default_rng(0)
a, b = random.random((2, 10**6)) + 0.5
whole = random.integers(0, 10**6, 10**6)
frame = pd.DataFrame({"key": whole % 10**4, "id": whole, "value": a})
names = pd.DataFrame({"key": np.arange(10**4), "weight": b[: 10**4]})
text = frame.to_csv(index=False).encode()
"""
STEADY = {
    "pandas": {
        "read_csv": "pd.read_csv(io.BytesIO(text)).value.sum()",
        "groupby": "frame.groupby('key').value.agg(['mean', 'max']).iloc[5].sum()",
        "merge": "frame.merge(names, on='key').weight.iloc[5]",
        "sort_values": "frame.sort_values('value').id.iloc[5]",
    },
    "numpy": {
        "a * b + a": "(a * b + a)[5]",
        "a / b": "(a / b)[5]",
        "sqrt": "np.sqrt(a)[5]",
        "exp": "np.exp(a)[5]",
        "log": "np.log(a)[5]",
        "sin": "np.sin(a)[5]",
        "a > b": "(a > b)[5]",
        "integers": "(whole * 3 + whole)[5]",
        "sum": "a.sum()",
        "std": "a.std()",
        "max": "a.max()",
        "argmax": "a.argmax()",
    },
}
# The quickest of three, timed from inside, so that a session's own cost is left out.
TIMED = """
def timed():
    started = time.perf_counter(); value = {}
    return time.perf_counter() - started, float(value)
result = min(timed() for _ in range(3))
"""


def show(name: str, pairs: list[tuple[float, float]]) -> float:
    native, ours = (statistics.median(side) * 1000 for side in zip(*pairs, strict=True))
    ratio = statistics.median(theirs_and_ours[1] / theirs_and_ours[0] for theirs_and_ours in pairs)
    verdict = f"{ratio:.2f}" if ratio > 0.5 else f"1/{1 / ratio:.1f}"
    print(f"| {name} | {native:.3g} | {ours:.3g} | {verdict} |", flush=True)
    return ratio


def fresh_pair(sandbox: wardian.Sandbox, code: str, folder: str) -> tuple[float, float]:
    started = time.perf_counter()
    expected = subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True)
    between = time.perf_counter()
    outcome = sandbox.run(code)
    assert outcome.stdout == expected, outcome
    return between - started, time.perf_counter() - between


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=9)
    turns = range(parser.parse_args().turns)
    sandbox = wardian.Sandbox("analysis")
    print("| Work | Native, ms | Wardian, ms | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, code in FRESH.items():
            fresh_pair(sandbox, code, folder)
            show(name, [fresh_pair(sandbox, code, folder) for _ in turns])

    session = sandbox.session()
    scope: dict[str, Any] = {}
    exec(SET_UP, scope)
    assert session.run(SET_UP).ok
    for group, works in STEADY.items():
        ratios = []
        for name, expression in works.items():
            code, pairs = TIMED.format(expression), []
            for _ in turns:
                exec(code, scope)
                seconds, value = ast.literal_eval(session.run(code).result_repr or "")
                assert math.isclose(value, scope["result"][1]), (name, value, scope["result"])
                pairs.append((scope["result"][0], seconds))
            ratios.append(show(f"`{name}`", pairs))
        print(f"| {group}, geometric mean | | | {statistics.geometric_mean(ratios):.2f} |")


if __name__ == "__main__":
    main()
