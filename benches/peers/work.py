"""The programs that are measured. Each leaves a `result`."""

from __future__ import annotations

from pathlib import Path

PAUSE = 0.005
EXPRESSION = "x * 2 + 1"
SNIPPET = """
import datetime, json, re
day = datetime.date(2024, 3, 9) + datetime.timedelta(days=30)
result = json.dumps({"day": day.isoformat(), "numbers": re.findall(r"\\d+", "a1 b22 c333")})
"""
COMPUTE = {
    file.stem.replace("_", " "): file.read_text()
    for file in sorted(Path(__file__).parent.glob("workloads/*.py"))
}
# It touches a few megabytes.
LARGER = "result = len([str(number) for number in range(60_000)])"
