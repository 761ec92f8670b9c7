"""The host's MCP servers, whose tools are looked up by the host at each call."""

from collections.abc import Callable, Coroutine
from typing import Any

from .awaitable_calls import awaitable_function

Tool = Callable[..., Coroutine[Any, Any, Any]]


def upstream_server(index: int, name: str, description: str) -> object:
    # The object has no attribute of its own, which could hide a tool.
    def find(_: object, tool: str) -> Tool:
        if tool.startswith("__"):
            raise AttributeError(tool)
        call = awaitable_function(index, name, description)

        async def function(*args: Any, **kwargs: Any) -> Any:
            return await call(tool, *args, **kwargs)

        function.__name__, function.__qualname__ = tool, f"{name}.{tool}"
        return function

    methods = {"__getattr__": find, "__getitem__": find, "__iter__": None}
    return type(name, (), {**methods, "__repr__": lambda _: f"<the MCP server {name}>"})()
