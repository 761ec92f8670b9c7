"""The programs in `fixtures/` that this guest can run, and the docs' examples that name it."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent
FOLDERS = {"analysis", os.environ.get("GUEST", "analysis")}
PROGRAMS = sorted(file for name in FOLDERS for file in (ROOT / "fixtures" / name).glob("*.py"))
PAGES = "".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
EXAMPLES = re.findall(r"(?s)```python\n(.*?)```", PAGES)


def case_of(program):
    return json.loads(program.with_suffix(".json").read_text())


@pytest.fixture(scope="module")
def outcomes(guest):
    requests = ({**case_of(p), "code": p.read_text(), "id": p.stem} for p in PROGRAMS)
    lines = "\n".join(json.dumps({k: v for k, v in r.items() if k != "expect"}) for r in requests)
    command = [sys.executable, "-m", "wardian", "batch", "--policy", guest]
    printed = subprocess.run(command, input=lines, stdout=subprocess.PIPE, text=True, check=True)
    return {one["id"]: one for one in map(json.loads, printed.stdout.splitlines())}


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.stem)
def test_a_program_gives_what_it_gives_on_linux(outcomes, program):
    outcome, expected = outcomes[program.stem], case_of(program)["expect"]
    assert {field: outcome[field] for field in expected} == expected, outcome["error"]


def test_the_examples_run(guest):
    policies = "analysis|workbench" if guest == "analysis" else guest
    examples = [code for code in EXAMPLES if re.search(f'"({policies})"', code)]
    assert examples
    for code in examples:
        exec(code, {})
