"""Wardian's tools for Pydantic AI."""

from __future__ import annotations

import base64
import json
from contextlib import suppress
from typing import Any, cast

from pydantic_ai import BinaryContent, RunContext, Tool
from pydantic_ai.messages import ToolReturnPart

from .._dispatcher import Json, Turn
from . import _tokens
from ._toolbox import Conversation, Result, Source, Toolbox, chosen

__all__ = ["tools"]


_UNREAD = "unreadable arguments"


class _AnyArguments:
    """The framework would spend a retry on what is no JSON object. The dispatcher answers it."""

    def validate_json(self, given: str | bytes, **options: Any) -> dict[str, Any]:
        with suppress(ValueError, RecursionError):
            given = json.loads(given)
        return self.validate_python(given)

    def validate_python(self, given: object, **options: Any) -> dict[str, Any]:
        return given if isinstance(given, dict) else {_UNREAD: given}


def tools(
    source: Source = None, /, *, conversation: Conversation[RunContext[Any]] = None
) -> list[Tool[Any]]:
    """For `Agent(tools=...)`. `source` is a `Sandbox`, or a `Dispatcher` with tools of your own.

    The session is that of `conversation`, or else a fork of the one that the history has used.
    """
    toolbox = Toolbox(source)

    async def call(context: RunContext[Any], tool: str, arguments: object) -> Result:
        if name := chosen(conversation, context):
            return await toolbox.call_async(tool, arguments, Turn(name))
        token = _tokens.of_run(context.usage, context.run_id)
        # With the id, `conversation_id="new"` starts afresh from a history.
        turn = _tokens.turn(token, _token_in_history(context), context.conversation_id)
        return _tokens.carrying(token, tool, await toolbox.call_async(tool, arguments, turn))

    def adapt(tool: Json) -> Tool[Any]:
        async def invoke(context: RunContext[Any], /, **arguments: Any) -> object:
            result = await call(context, tool["name"], arguments.get(_UNREAD, arguments))
            images = [
                BinaryContent(base64.b64decode(image.base64), media_type=image.media_type)
                for image in result.images
            ]
            return [result.text, *images] if images else result.text

        described = tool["name"], tool["description"], tool["inputSchema"]
        adapted: Tool[Any] = Tool.from_schema(invoke, *described, takes_ctx=True)
        adapted.function_schema.validator = cast(Any, _AnyArguments())
        return adapted

    return [adapt(tool) for tool in toolbox.definitions("mcp")]


def _token_in_history(context: RunContext[Any]) -> str | None:
    parts = (part for message in reversed(context.messages) for part in reversed(message.parts))
    returns = (part for part in parts if isinstance(part, ToolReturnPart))
    return _tokens.latest((part.tool_name, _text(part.content)) for part in returns)


def _text(content: object) -> str:
    first = content[0] if isinstance(content, list) and content else content
    # A web client may send back as an object what it was given as JSON text.
    if isinstance(first, dict):
        return json.dumps({"conversation": first.get("conversation")}, default=str)
    return first if isinstance(first, str) else ""
