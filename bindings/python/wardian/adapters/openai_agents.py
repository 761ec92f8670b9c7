"""Wardian's tools for the OpenAI Agents SDK."""

from __future__ import annotations

import copy
import re
from typing import Any

from agents import FunctionTool, Tool, ToolOutputImage, ToolOutputText
from agents.tool_context import ToolContext

from .._dispatcher import Json, Turn
from . import _tokens
from ._toolbox import Conversation, Result, Source, Toolbox, chosen

__all__ = ["tools"]

_MARK = "wardian conversation "


def tools(
    source: Source = None, /, *, conversation: Conversation[ToolContext[Any]] = None
) -> list[Tool]:
    """For `Agent(tools=...)`. `source` is a `Sandbox`, or a `Dispatcher` with tools of your own.

    The session is that of `conversation`, or else a fork of the one that the history has used.
    """
    toolbox = Toolbox(source)

    async def call(context: ToolContext[Any], arguments: str) -> Result:
        tool = context.tool_name
        if name := chosen(conversation, context):
            return await toolbox.call_async(tool, arguments, Turn(name))
        token = _tokens.of_run(
            context.usage, None, lambda: _left_in_state(context) or _tokens.new()
        )
        _leave_in_state(context, token)
        turn = _tokens.turn(token, _token_in_history(context))
        return _tokens.carrying(token, tool, await toolbox.call_async(tool, arguments, turn))

    async def invoke(context: ToolContext[Any], arguments: str) -> object:
        result = await call(context, arguments)
        urls = [f"data:{image.media_type};base64,{image.base64}" for image in result.images]
        images = [ToolOutputImage(image_url=url) for url in urls]
        return [ToolOutputText(text=result.text), *images] if images else result.text

    def adapt(tool: Json) -> Tool:
        return FunctionTool(tool["name"], tool["description"], tool["parameters"], invoke)

    return [adapt(tool) for tool in toolbox.definitions("responses")]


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
