"""An event loop that needs no sockets."""

import contextvars
from asyncio import BaseEventLoop, futures, get_running_loop
from collections.abc import Callable
from math import inf
from typing import Any

from .. import scheduler
from ..absent import NO_NETWORK, NO_PROCESSES, refusing


class EventLoop(BaseEventLoop):
    _ready: object
    _scheduled: list[Any]

    def __init__(self) -> None:
        super().__init__()
        self._selector = self

    def select(self, timeout: float | None) -> tuple[()]:
        """Only a timer, a host function or another thread can give the loop something to do."""
        if timeout != 0:
            scheduler.wait(lambda: self._ready, timeout, sleeps_until=self._next_sleep_end())
        elif scheduler.alive or scheduler.wait_for_host:
            scheduler.wait(bool, 0)
        return ()

    def _next_sleep_end(self) -> float:
        timers = self._scheduled if scheduler.wait_for_host else []
        wake = vars(futures)["_set_result_unless_cancelled"]
        return min(
            [float(timer.when()) for timer in timers if timer._callback is wake], default=inf
        )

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
