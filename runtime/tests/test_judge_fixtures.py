"""The suites in `fixtures/judging/` give natively what `judging_by_tests.rs` expects."""

import subprocess
import sys
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[2] / "fixtures/judging"


@pytest.mark.parametrize("runner", ["unittest", "pytest"])
@pytest.mark.parametrize(("slack", "exit_code"), [("", 0), (" + 1", 1)])
def test_a_suite_fails_just_the_solution_that_is_wrong(tmp_path, runner, slack, exit_code):
    check = "amount > self._balance"
    solution = (FIXTURES / "bank.py").read_text().replace(check, check + slack)
    (tmp_path / "solution.py").write_text(solution)
    (tmp_path / "test_bank.py").write_text((FIXTURES / f"bank_by_{runner}.py").read_text())
    ended = subprocess.run([sys.executable, "-m", runner], cwd=tmp_path, capture_output=True)
    assert ended.returncode == exit_code, ended
