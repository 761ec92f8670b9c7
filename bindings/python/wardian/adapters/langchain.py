"""Wardian's tools for LangChain's agents and LangGraph."""

# The annotations are not postponed, since LangChain reads them to see what to pass.

import weakref
from collections.abc import Awaitable, Callable
from typing import Any

from langchain.tools import ToolRuntime
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool, StructuredTool

from .._dispatcher import Json, Turn
from . import _tokens
from ._toolbox import Conversation, Result, Source, Toolbox, as_name, chosen

__all__ = ["tools"]


class _Tool(StructuredTool):
    """Its base would keep an argument that is named `config` or `run_manager` for itself."""

    func: Callable[..., object]
    coroutine: Callable[..., Awaitable[object]]

    def _run(self, /, *_: Any, **arguments: Any) -> object:
        return self.func(**arguments)

    async def _arun(self, /, *_: Any, **arguments: Any) -> object:
        return await self.coroutine(**arguments)


def tools(
    source: Source = None, /, *, conversation: Conversation[RunnableConfig] = None
) -> list[BaseTool]:
    """For `create_agent` or a `ToolNode`. `source` is a `Sandbox`, or a `Dispatcher` with tools of
    your own.

    The session is that of `conversation`, or else of the `thread_id`, or else of the graph's run.
    """
    toolbox = Toolbox(source)

    def name_of_run(witness: object, config: RunnableConfig) -> str:
        # Subgraphs have their parent's writer, and may each serve another user.
        graph = config.get("configurable", {}).get("checkpoint_ns", "").rpartition("|")[0]
        token = _tokens.of_run(witness, graph)
        # One run may use several toolboxes, and each has to close its own session.
        _tokens.of_run(witness, (graph, toolbox), lambda: close_with(witness, token))
        return token

    def close_with(witness: object, token: str) -> str:
        weakref.finalize(witness, toolbox.close, token).atexit = False
        return token

    def turn_of(runtime: ToolRuntime | None) -> Turn:
        config = ensure_config()
        thread = config.get("configurable", {}).get("thread_id")
        if name := chosen(conversation, config) or as_name(thread):
            return Turn(name)
        if runtime and _is_made_for_its_run(runtime.stream_writer):
            return Turn(name_of_run(runtime.stream_writer, config))
        raise ValueError(
            "Wardian's tools cannot tell whose conversation this is: give the config a "
            "`thread_id`, or give `tools` a `conversation`"
        )

    def adapt(tool: Json) -> BaseTool:
        def run(wardian_runtime: ToolRuntime = None, **arguments: Any) -> object:  # type: ignore[assignment]
            return _content(toolbox.call(tool["name"], arguments, turn_of(wardian_runtime)))

        async def run_async(wardian_runtime: ToolRuntime = None, **arguments: Any) -> object:  # type: ignore[assignment]
            turn = turn_of(wardian_runtime)
            return _content(await toolbox.call_async(tool["name"], arguments, turn))

        return _Tool(
            name=tool["name"],
            description=tool["description"],
            args_schema=tool["inputSchema"],
            func=run,
            coroutine=run_async,
        )

    return [adapt(tool) for tool in toolbox.definitions("mcp")]


def _is_made_for_its_run(writer: object) -> bool:
    """LangGraph makes one for each run. Unlike the messages, no summary or trimming replaces it."""
    return "<locals>" in getattr(writer, "__qualname__", "")


def _content(result: Result) -> object:
    images = [
        {"type": "image", "base64": image.base64, "mime_type": image.media_type}
        for image in result.images
    ]
    return [{"type": "text", "text": result.text}, *images] if images else result.text
