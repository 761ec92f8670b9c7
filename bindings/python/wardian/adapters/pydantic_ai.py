"""Wardian's tools for Pydantic AI."""

from __future__ import annotations

import base64
import json
import mimetypes
import re
from collections import OrderedDict
from contextlib import suppress
from typing import Any, cast

from pydantic_ai import ApprovalRequired, BinaryContent, RunContext, Tool, ToolReturn
from pydantic_ai.messages import ModelResponse, ToolReturnPart

from .._dispatcher import Json, Turn
from . import _tokens
from ._toolbox import Conversation, Result, Source, Toolbox, chosen

__all__ = ["tools"]


_UNREAD = "unreadable arguments"
_MOST_WAITING = 10_000
# By the step that waits for an approval. Its token is in no history yet.
_tokens_of_steps: OrderedDict[tuple[object, ...], str] = OrderedDict()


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
        token = None
        if name := chosen(conversation, context):
            turn = Turn(name)
        else:
            token = _tokens.of_run(context.usage, context.run_id, lambda: _first_token(context))
            # With the id, `conversation_id="new"` starts afresh from a history.
            turn = _tokens.turn(token, _token_in_history(context), context.conversation_id)
        if toolbox.may_wait:
            turn = toolbox.asking(turn, _step(context), (context.tool_call_id, arguments))
        if context.tool_call_approved:
            turn = toolbox.deciding(turn, True)
        result = await toolbox.call_async(tool, arguments, turn)
        if result.approvals:
            raise _asking(context, result, token)
        return _tokens.carrying(token, tool, result) if token else result

    def adapt(tool: Json) -> Tool[Any]:
        async def invoke(context: RunContext[Any], /, **arguments: Any) -> object:
            return _returned(await call(context, tool["name"], arguments.get(_UNREAD, arguments)))

        described = tool["name"], tool["description"], tool["inputSchema"]
        adapted: Tool[Any] = Tool.from_schema(invoke, *described, takes_ctx=True)
        adapted.function_schema.validator = cast(Any, _AnyArguments())
        return adapted

    return [adapt(tool) for tool in toolbox.definitions("mcp")]


def _returned(result: Result) -> object:
    images = [
        BinaryContent(base64.b64decode(image.base64), media_type=image.media_type)
        for image in result.images
    ]
    value = [result.text, *images] if images else result.text
    files = [
        BinaryContent(file.content, media_type=_media_type(file.path), identifier=file.path)
        for file in result.files
    ]
    return ToolReturn(value, metadata={"files": files}) if files else value


def _media_type(path: str) -> str:
    """With the prefix, no name is read as a `data:` URL, which would choose the type."""
    return mimetypes.guess_type(f"./{path}")[0] or "application/octet-stream"


def _step(context: RunContext[Any]) -> tuple[object, ...]:
    """Tells the model's latest reply from any other, also in a history that has been stored."""
    replies = (it for it in reversed(context.messages) if isinstance(it, ModelResponse))
    reply = next(replies, None)
    return (reply.run_id, *(call.tool_call_id for call in reply.tool_calls)) if reply else ()


def _asking(context: RunContext[Any], result: Result, token: str | None) -> ApprovalRequired:
    if not token:
        return ApprovalRequired({"pending": result.approvals})
    _tokens_of_steps[_step(context)] = token
    if len(_tokens_of_steps) > _MOST_WAITING:
        _tokens_of_steps.popitem(last=False)
    return ApprovalRequired({"pending": result.approvals, "conversation": token})


def _first_token(context: RunContext[Any]) -> str:
    if not context.tool_call_approved:
        return _tokens.new()
    given = context.tool_call_metadata
    carried = given.get("conversation") if isinstance(given, dict) else None
    if isinstance(carried, str) and re.fullmatch(_tokens.PATTERN, carried):
        return carried
    return _tokens_of_steps.pop(_step(context), None) or _tokens.new()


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
