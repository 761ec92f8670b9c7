"""Wardian's tools for Pydantic AI."""

from __future__ import annotations

import base64
from typing import Any

from pydantic_ai import BinaryContent, RunContext, Tool

from .._dispatcher import Json
from ._toolbox import Conversation, Source, Toolbox, chosen

__all__ = ["tools"]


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
            result = await toolbox.call_async(tool["name"], arguments, name)
            images = [
                BinaryContent(base64.b64decode(image.base64), media_type=image.media_type)
                for image in result.images
            ]
            return [result.text, *images] if images else result.text

        described = tool["name"], tool["description"], tool["inputSchema"]
        return Tool.from_schema(invoke, *described, takes_ctx=True)

    return [adapt(tool) for tool in toolbox.definitions("mcp")]
