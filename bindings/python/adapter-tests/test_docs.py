"""Runs the examples in `docs/frameworks.md`, which is copied beside these tests."""

import re
from pathlib import Path

import pytest
from agents import set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from test_smolagents import Scripted

PAGE = (Path(__file__).parent.parent / "pages/frameworks.md").read_text()
EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
CALL = "run_python", {"code": "6 * 7"}


class FakeWithTools(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def model_for(framework):
    if framework == "openai_agents":
        set_tracing_disabled(True)
        return ScriptedModel([[function_call(*CALL, call_id="c")], [assistant_message("42")]])
    if framework == "pydantic_ai":
        parts = [TextPart("42"), ToolCallPart(*CALL)]
        return FunctionModel(lambda messages, info: ModelResponse([parts.pop()]))
    if framework in ("langchain", "deepagents"):
        name, args = CALL if framework == "langchain" else ("execute", {"command": "echo 42"})
        call = {"name": name, "args": args, "id": "c"}
        return FakeWithTools(messages=iter([AIMessage("", tool_calls=[call]), "42"]))
    return Scripted("final_answer(6 * 7)")


@pytest.mark.parametrize(
    "framework", ["openai_agents", "pydantic_ai", "langchain", "smolagents", "deepagents"]
)
def test_an_example_runs(framework):
    code = next(code for code in EXAMPLES if f"wardian.adapters.{framework}" in code)
    exec(code, names := {"model": model_for(framework)})
    assert str(names["answer"]) == "42"


def test_the_example_of_a_sandbox_agent_runs():
    [code] = [code for code in EXAMPLES if "SandboxClient" in code]
    set_tracing_disabled(True)
    run = function_call("exec_command", {"cmd": "echo 42"}, call_id="c")
    exec(code, names := {"model": ScriptedModel([[run], [assistant_message("42")]])})
    assert names["answer"] == "42"
