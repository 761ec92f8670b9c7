"""An outcome tells the truth about files, limits and requests."""

import json
import subprocess

import pytest
from children import call, python
from upstreams import WARDIAN

import wardian


def test_a_call_that_is_rolled_back_names_no_file_and_asks_for_those_given(sandbox):
    with sandbox.session() as session:
        code = "with open('made', 'w') as file: file.write('x')\nwhile True: pass"
        outcome = session.run(code, files={"given": "x"}, fuel=10**8)
        assert (outcome.rolled_back, outcome.files) == (True, [])
        assert any("must be sent again" in warning for warning in outcome.warnings)
        assert session.eval("import os; os.listdir()") == []


def test_a_model_is_told_of_files_that_are_not_kept(sandbox):
    dispatcher, code = wardian.Dispatcher(sandbox), "open('report.md', 'w').write('x')"
    [warning] = call(dispatcher, "run_python", code=code)["warnings"]
    assert "not kept" in warning and "`session`" in warning
    assert "warnings" not in python(dispatcher, "s", code)


def test_the_message_names_the_limit_that_applied(sandbox):
    dispatcher = wardian.Dispatcher(sandbox)
    answer = call(dispatcher, "run_python", code="import time; time.sleep(9)", timeout_s=0.05)
    assert "50ms, which this call set itself" in answer["error"]["message"]
    for own in ({"timeout": 0.05}, {"fuel": 10**7}, {"memory": "32MiB"}):
        message = sandbox.run("held = []\nwhile True: held.append(1)", **own).error.message
        assert "this call set itself" in message and "policy" not in message, message


def test_a_request_with_cases_is_sent_to_the_judge():
    request = json.dumps({"code": "print(1)", "cases": [{"stdout": "2"}]})
    options = {"input": request, "capture_output": True, "text": True}
    outcome = json.loads(subprocess.run([WARDIAN, "batch"], **options, check=False).stdout)
    assert outcome["status"] == "rejected" and "judge" in outcome["error"]["message"]


def test_a_dispatcher_takes_no_session(sandbox):
    with sandbox.session() as session, pytest.raises(TypeError, match="not a Session"):
        wardian.Dispatcher(session)
