"""Wardian's tools for the OpenAI Agents SDK."""

from __future__ import annotations

import base64
import copy
import json
import re
import weakref
from contextlib import suppress
from dataclasses import replace
from typing import Any

from agents import FunctionTool, RunContextWrapper, Tool, ToolOutputImage, ToolOutputText
from agents.tool_context import ToolContext

from .._dispatcher import Json, Turn
from .._outcome import Artifact
from . import _tokens
from ._openai_sandbox import SandboxClient
from ._toolbox import Conversation, Result, Source, Toolbox, chosen

__all__ = ["SandboxClient", "tools"]

_MARK = "wardian conversation "
_ASKS_ONCE = (
    "\nOnly the first approval of a call can be asked for. Make the others in calls of their own."
)


def tools(
    source: Source = None, /, *, conversation: Conversation[ToolContext[Any]] = None
) -> list[Tool]:
    """For `Agent(tools=...)`. `source` is a `Sandbox`, or a `Dispatcher` with tools of your own.

    The session is that of `conversation`, or else a fork of the one that the history has used.
    """
    toolbox = Toolbox(source)

    # By run and call: what a call gave when the SDK asked whether it needs an approval.
    early: dict[str, Result] = {}
    files: weakref.WeakKeyDictionary[object, list[Artifact]] = weakref.WeakKeyDictionary()

    def turn_of(context: ToolContext[Any]) -> tuple[Turn, str | None]:
        if name := chosen(conversation, context):
            return Turn(name), None
        token = _tokens.of_run(
            context.usage, None, lambda: _left_in_state(context) or _tokens.new()
        )
        _leave_in_state(context, token)
        return _tokens.turn(token, _token_in_history(context)), token

    def asking(context: ToolContext[Any], turn: Turn) -> Turn:
        step = _tokens.of_run(context.usage, ("step", context.usage.requests))
        call = context.tool_call_id, _parsed(context.tool_arguments)
        return toolbox.asking(turn, step, call)

    def key_of(context: ToolContext[Any]) -> str:
        return _tokens.of_run(context.usage, context.tool_call_id)

    async def needs_approval(tool: FunctionTool, context: ToolContext[Any]) -> bool:
        """The SDK asks before a call, and only running it can tell."""
        if tool.tool_input_guardrails:
            return False
        try:
            turn = asking(context, turn_of(context)[0])
        except AttributeError:
            # `conversation` wants the agent or the run's config, which the SDK has not given yet.
            return False
        if toolbox.approvals(turn):
            return True
        if key_of(context) not in early:
            result = await toolbox.call_async(tool.name, context.tool_arguments, turn)
            if result.approvals:
                return True
            early[key_of(context)] = result
            weakref.finalize(context.usage, early.pop, key_of(context), None)
        return False

    async def call(context: ToolContext[Any], arguments: str, turn: Turn) -> Result:
        tool = context.tool_name
        if not toolbox.may_wait:
            return await toolbox.call_async(tool, arguments, turn)
        if result := early.pop(key_of(context), None):
            return result
        if not context.is_tool_approved(tool, context.tool_call_id):
            return await toolbox.call_async(tool, arguments, turn)
        turn = asking(context, turn)
        result = await toolbox.call_async(tool, arguments, toolbox.deciding(turn, True))
        # The SDK asks once for each call, and a person has not seen these.
        while result.approvals:
            result = await toolbox.call_async(tool, arguments, toolbox.deciding(turn, False))
            result = replace(result, text=result.text + _ASKS_ONCE)
        return result

    async def invoke(context: ToolContext[Any], arguments: str) -> object:
        turn, token = turn_of(context)
        result = await call(context, arguments, turn)
        text = (_tokens.carrying(token, context.tool_name, result) if token else result).text
        files[context] = result.files
        urls = [f"data:{image.media_type};base64,{image.base64}" for image in result.images]
        images = [ToolOutputImage(image_url=url) for url in urls]
        return [ToolOutputText(text=text), *images] if images else text

    def custom_data(done: Any) -> Json | None:
        made = [_as_json(file) for file in files.pop(done.tool_context, [])]
        return {"files": made} if made else None

    def adapt(tool: Json) -> Tool:
        described = tool["name"], tool["description"], tool["parameters"]
        adapted = FunctionTool(*described, invoke, custom_data_extractor=custom_data)

        async def check(run: RunContextWrapper[Any], arguments: Json, call_id: str) -> bool:
            text = json.dumps(arguments)
            context = ToolContext.from_agent_context(
                run, call_id, tool_name=adapted.name, tool_arguments=text
            )
            return await needs_approval(adapted, context)

        if toolbox.may_wait and adapted.name == "run_python":
            adapted.needs_approval = check
        return adapted

    return [adapt(tool) for tool in toolbox.definitions("responses")]


def _parsed(arguments: str) -> object:
    """The SDK gives them once as an object, and once as the model's own text."""
    with suppress(ValueError, RecursionError):
        return json.loads(arguments)
    return arguments


def _as_json(file: Artifact) -> Json:
    encoded = base64.b64encode(file.content).decode()
    return {"path": file.path, "size": file.size, "content_base64": encoded}


def _ledger(context: ToolContext[Any]) -> dict[str, Any]:
    """The run's calls. A tool sees nothing else that lasts while a run waits for an approval."""
    return getattr(context, "_tool_invocations", {})


def _leave_in_state(context: ToolContext[Any], token: str) -> None:
    ledger = _ledger(context)
    if record := ledger.get(context.tool_call_id):
        ledger.setdefault(_MARK + token, copy.copy(record))


def _left_in_state(context: ToolContext[Any]) -> str | None:
    for key in _ledger(context):
        if found := re.fullmatch(f"{_MARK}({_tokens.PATTERN})", key):
            return found[1]
    return None


def _token_in_history(context: ToolContext[Any]) -> str | None:
    items: list[Any] = [item for item in context.turn_input if isinstance(item, dict)]
    tools = {item.get("call_id"): item["name"] for item in items if "name" in item}
    outputs = (item for item in reversed(items) if item.get("type") == "function_call_output")
    return _tokens.latest((tools.get(it.get("call_id")), _text(it["output"])) for it in outputs)


def _text(output: Any) -> str:
    if isinstance(output, str):
        return output
    return str(output[0].get("text", "")) if output else ""
