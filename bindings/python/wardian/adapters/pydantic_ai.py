"""Wardian's tools for Pydantic AI."""

from __future__ import annotations

import base64
import json
from contextlib import suppress
from typing import Any, cast

from pydantic_ai import BinaryContent, RunContext, Tool

from .._dispatcher import Json
from ._toolbox import Conversation, Source, Toolbox, chosen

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

    The session is that of `conversation`, or else of the run's `conversation_id`, which a
    `message_history` carries on.
    """
    toolbox = Toolbox(source)

    def adapt(tool: Json) -> Tool[Any]:
        async def invoke(context: RunContext[Any], /, **arguments: Any) -> object:
            name = chosen(conversation, context) or context.conversation_id
            name = name or toolbox.of_run(context.usage)
            result = await toolbox.call_async(tool["name"], arguments.get(_UNREAD, arguments), name)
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
