"""Wardian's tools for LangChain's agents and LangGraph."""

# The annotations are not postponed, since LangChain reads them to see what to pass.

import weakref
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

from langchain.tools import ToolRuntime
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.func import task
from langgraph.types import interrupt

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
            call = _Call(
                toolbox, tool["name"], arguments, turn_of(wardian_runtime), wardian_runtime
            )
            return call.with_approvals() if call.can_wait() else _reply(call.start())

        async def run_async(wardian_runtime: ToolRuntime = None, **arguments: Any) -> object:  # type: ignore[assignment]
            call = _Call(
                toolbox, tool["name"], arguments, turn_of(wardian_runtime), wardian_runtime
            )
            if call.can_wait():
                return await call.with_approvals_async()
            return _reply(await call.start_async())

        return _Tool(
            name=tool["name"],
            description=tool["description"],
            args_schema=tool["inputSchema"],
            func=run,
            coroutine=run_async,
            response_format="content_and_artifact",
        )

    return [adapt(tool) for tool in toolbox.definitions("mcp")]


def _is_made_for_its_run(writer: object) -> bool:
    """LangGraph makes one for each run. Unlike the messages, no summary or trimming replaces it."""
    return "<locals>" in getattr(writer, "__qualname__", "")


def _as_json(result: Result) -> Json:
    """In a form that a checkpoint can hold."""
    images = [
        {"type": "image", "base64": image.base64, "mime_type": image.media_type}
        for image in result.images
    ]
    content = [{"type": "text", "text": result.text}, *images] if images else result.text
    return {
        "content": content,
        "files": list(map(asdict, result.files)),
        "pending": result.approvals,
    }


def _reply(result: Json) -> tuple[object, object]:
    return result["content"], result["files"] or None


@dataclass
class _Call:
    toolbox: Toolbox
    tool: str
    arguments: Json
    turn: Turn
    runtime: ToolRuntime | None

    def can_wait(self) -> bool:
        """An interrupt needs a checkpoint to go on from."""
        settings = ensure_config().get("configurable", {})
        return bool(
            self.toolbox.may_wait and self.runtime and settings.get("__pregel_checkpointer")
        )

    def start(self) -> Json:
        return _as_json(self.toolbox.call(self.tool, self.arguments, self.turn))

    async def start_async(self) -> Json:
        return _as_json(await self.toolbox.call_async(self.tool, self.arguments, self.turn))

    def with_approvals(self) -> object:
        """The graph runs a tool again after each interrupt, but not the tasks that have ended."""

        @task
        def wardian_call(is_approved: bool | None) -> Json:
            return self._with(is_approved).start()

        result = wardian_call(None).result()
        while result["pending"]:
            result = wardian_call(_ask(result)).result()
        return _reply(result)

    async def with_approvals_async(self) -> object:
        @task
        async def wardian_call(is_approved: bool | None) -> Json:
            return await self._with(is_approved).start_async()

        result = await wardian_call(None)
        while result["pending"]:
            result = await wardian_call(_ask(result))
        return _reply(result)

    def _with(self, is_approved: bool | None) -> "_Call":
        assert self.runtime
        state = self.runtime.state
        messages = state.get("messages", []) if isinstance(state, dict) else []
        step = [call["id"] for it in messages[-1:] for call in getattr(it, "tool_calls", [])]
        turn = self.toolbox.asking(self.turn, step, (self.runtime.tool_call_id, self.arguments))
        if is_approved is not None:
            turn = self.toolbox.deciding(turn, is_approved)
        return replace(self, turn=turn)


def _ask(result: Json) -> bool:
    """Only `True` approves, since any other answer may be a refusal in words."""
    return interrupt({"pending": result["pending"]}) is True
