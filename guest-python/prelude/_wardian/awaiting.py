"""Top-level `await`, as in a notebook."""

import functools
from inspect import CO_COROUTINE
from types import CodeType
from typing import Any


@functools.cache
def _runner() -> Any:
    """One loop for all of a session's calls, so that its tasks and queues stay usable."""
    import asyncio
    import atexit

    runner = asyncio.Runner()
    atexit.register(runner.close)
    return runner


def run_with_await(
    statements: CodeType | None, expression: CodeType | None, namespace: dict[str, Any]
) -> object:
    async def run() -> object:
        value = None
        for code in filter(None, (statements, expression)):
            value = eval(code, namespace)
            if code.co_flags & CO_COROUTINE:
                value = await value
        return value

    return _runner().run(run())
