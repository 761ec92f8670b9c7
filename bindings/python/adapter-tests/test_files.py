"""An upload, a restart of the process, and a file that comes back."""

import subprocess
import sys
from pathlib import Path

import pytest

START = """
import sys, wardian, drivers
from test_smolagents import CodeAgent, Executor, Scripted
"""
TOOLS = """
dispatcher = wardian.Dispatcher(wardian.Sandbox(state=sys.argv[2]))
driver = getattr(drivers, sys.argv[1])(dispatcher, conversation="chat")
session = dispatcher.session("chat", create=True)
def run(code):
    driver.run(drivers.python(code))
    return driver.files
"""
EXECUTOR = """
executor = Executor(state=sys.argv[2], conversation="chat")
session = executor.session
def run(code):
    with CodeAgent([], Scripted(code + "; final_answer(0)"), executor=executor) as agent:
        agent.run("go")
        return {file.path: file.content for file in executor.outcome.files}
"""
FIRST = """
session.write_file("n.txt", "20")
assert run("n = int(open('n.txt').read()) + 1") == {}
"""
SECOND = """
made = run("open('out.bin', 'wb').write(bytes([2 * n, 255]))")
assert made == {"out.bin": bytes([42, 255])}, made
"""


@pytest.mark.parametrize("name", ["OpenAiAgents", "PydanticAi", "LangChain", "smolagents"])
def test_an_upload_outlasts_the_process_and_a_file_comes_back(name, tmp_path):
    for steps in (FIRST, SECOND):
        code = START + (EXECUTOR if name == "smolagents" else TOOLS) + steps
        command = [sys.executable, "-c", code, name, tmp_path / "state"]
        subprocess.run(command, cwd=Path(__file__).parent, check=True)
