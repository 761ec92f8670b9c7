"""The dispatcher, checked against the types of the vendors' own packages."""

import asyncio
import json

import anthropic.types
import openai.types.chat as chat
import openai.types.responses as responses
import pydantic
import pytest
from openai.types.responses.response_input_param import FunctionCallOutput
from upstreams import GIF

import wardian

ARGUMENTS = {"code": f"open('plot.gif', 'wb').write({GIF})"}
VENDORS = {
    "openai": (
        chat.ChatCompletionFunctionToolParam,
        chat.ChatCompletionMessageFunctionToolCall(
            id="c",
            type="function",
            function={"name": "run_python", "arguments": json.dumps(ARGUMENTS)},
        ),
        chat.ChatCompletionToolMessageParam,
    ),
    "responses": (
        responses.FunctionToolParam,
        responses.ResponseFunctionToolCall(
            type="function_call", call_id="c", name="run_python", arguments=json.dumps(ARGUMENTS)
        ),
        FunctionCallOutput,
    ),
    "anthropic": (
        anthropic.types.ToolParam,
        anthropic.types.ToolUseBlock(type="tool_use", id="c", name="run_python", input=ARGUMENTS),
        anthropic.types.ToolResultBlockParam,
    ),
}


def assert_is(kind, value):
    """Validation drops the keys that the type lacks, so what is left must be all of it."""
    adapter = pydantic.TypeAdapter(kind)
    assert json.loads(adapter.dump_json(adapter.validate_python(value), warnings=False)) == value


@pytest.mark.parametrize("vendor", VENDORS)
def test_definitions_and_results_have_the_vendors_types(sandbox, vendor):
    definition_type, call, result_type = VENDORS[vendor]
    dispatcher = wardian.Dispatcher(sandbox)
    for definition in dispatcher.definitions(vendor):
        assert_is(definition_type, definition)
    broken = call.model_dump_json().replace("code", "kode")
    for result, said in zip(
        dispatcher.dispatch_all([call, broken]), ["plot.gif", "Error: "], strict=True
    ):
        assert_is(result_type, result)
        assert "c" in result.values()
        assert said in str(result)


def test_the_applications_tools_run_concurrently_and_with_approval():
    arrived = []

    async def meet(who):
        arrived.append(who)
        while len(arrived) < 2:
            await asyncio.sleep(0.01)
        return {"met": (who,)}

    schema = {"type": "object", "properties": {"who": {"type": "integer"}}, "required": ["who"]}
    sandbox = wardian.Sandbox(approve=lambda call: call.kwargs["who"] < 3, functions={"meet": abs})
    dispatcher = wardian.Dispatcher(
        sandbox, [wardian.Tool("meet", meet, schema, changes_state=True)]
    )
    calls = [{"name": "meet", "arguments": {"who": str(who)}} for who in (1, 2, 3)]
    first, second, third = asyncio.run(dispatcher.dispatch_all_async(calls))
    assert [first["structuredContent"], second["structuredContent"]] == [{"met": [1]}, {"met": [2]}]
    assert "not approved" in third["content"][0]["text"]
    in_code = dispatcher.dispatch({"name": "run_python", "arguments": {"code": "meet(-4)"}})
    assert in_code["structuredContent"]["result"] == 4


def test_a_model_is_told_a_functions_signature_but_not_its_defaults():
    def price(item: str, key="hunter2") -> int:
        """In cents.

        Details for programmers.
        """

    [tool, *_] = wardian.Dispatcher(wardian.Sandbox(functions={"price": price})).definitions("mcp")
    assert tool["description"].endswith("- price(item: str, key=...) -> int: In cents.")
