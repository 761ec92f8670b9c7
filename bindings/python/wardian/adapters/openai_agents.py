"""Wardian's tools for the OpenAI Agents SDK."""

from __future__ import annotations

from typing import Any

from agents import FunctionTool, Tool, ToolOutputImage, ToolOutputText
from agents.tool_context import ToolContext

from .._dispatcher import Json
from ._toolbox import Conversation, Source, Toolbox, chosen

__all__ = ["tools"]


def tools(
    source: Source = None, /, *, conversation: Conversation[ToolContext[Any]] = None
) -> list[Tool]:
    """For `Agent(tools=...)`. `source` is a `Sandbox`, or a `Dispatcher` with tools of your own.

    The session is that of `conversation`, or else of the run's `group_id`, or else of the run.
    """
    toolbox = Toolbox(source)

    async def invoke(context: ToolContext[Any], arguments: str) -> object:
        group = context.run_config and context.run_config.group_id
        name = chosen(conversation, context) or group or toolbox.of_run(context.usage)
        result = await toolbox.call_async(context.tool_name, arguments, name)
        urls = [f"data:{image.media_type};base64,{image.base64}" for image in result.images]
        images = [ToolOutputImage(image_url=url) for url in urls]
        return [ToolOutputText(text=result.text), *images] if images else result.text

    def adapt(tool: Json) -> Tool:
        return FunctionTool(tool["name"], tool["description"], tool["parameters"], invoke)

    return [adapt(tool) for tool in toolbox.definitions("responses")]
