"""An event loop that needs no sockets."""

import contextvars
from asyncio import BaseEventLoop, get_running_loop
from collections.abc import Callable
from typing import Any

from .. import scheduler
from ..absent import NO_NETWORK, NO_PROCESSES, refusing


class EventLoop(BaseEventLoop):
    _ready: object

    def __init__(self) -> None:
        super().__init__()
        self._selector = self

    def select(self, timeout: float | None) -> tuple[()]:
        """Only a timer or another thread can give the loop something to do."""
        if timeout != 0:
            scheduler.wait(lambda: self._ready, timeout)
        elif scheduler.alive:
            scheduler.wait(bool, 0)
        return ()

    def _process_events(self, events: object) -> None:
        pass

    def _write_to_self(self) -> None:
        pass

    _make_subprocess_transport = refusing(NO_PROCESSES)


async def to_thread(func: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Runs `func` in another thread, with this task's context variables."""
    context = contextvars.copy_context()

    # Context.run is C code, and so would keep the thread from pausing.
    def call() -> Any:
        tokens = [variable.set(value) for variable, value in context.items()]
        try:
            return func(*args, **kwargs)
        finally:
            for token in tokens:
                token.var.reset(token)

    return await get_running_loop().run_in_executor(None, call)


def adapt(asyncio: Any) -> None:
    asyncio.DefaultEventLoopPolicy._loop_factory = EventLoop
    asyncio.EventLoop = asyncio.SelectorEventLoop = EventLoop
    asyncio.to_thread = to_thread
    for name in ("add_reader", "add_writer", "sock_connect"):
        setattr(EventLoop, name, refusing(NO_NETWORK))
