"""An event loop that needs no sockets."""

import contextvars
from asyncio import BaseEventLoop, Handle, futures, get_running_loop, unix_events
from collections.abc import Callable
from math import inf
from typing import Any

from .. import scheduler
from ..absent import NO_NETWORK, refusing
from ..pipes import can_read, can_write
from ..processes import children

# A question, such as `can_read`, and the descriptor or the process that it is about.
_Watch = tuple[Callable[[int], object], int]
_unix: Any = unix_events


class EventLoop(BaseEventLoop):
    _ready: Any
    _scheduled: list[Any]

    def __init__(self) -> None:
        super().__init__()
        self._selector = self
        self._watches: dict[_Watch, Handle] = {}

    def select(self, timeout: float | None) -> list[Handle]:
        """A timer, a pipe, a child, a host function or a thread can give it something to do."""
        if timeout != 0:
            sleeps_until = self._next_sleep_end()
            scheduler.wait(lambda: self._ready or self._due(), timeout, sleeps_until=sleeps_until)
        elif scheduler.alive or scheduler.wait_for_host:
            scheduler.wait(bool, 0)
        return self._due()

    def get_key(self, fd: int) -> None:
        """A pipe's transport asks its selector this, for its repr."""
        raise KeyError(fd)

    def _due(self) -> list[Handle]:
        return [
            handle for (is_due, number), handle in list(self._watches.items()) if is_due(number)
        ]

    def _watch(self, watch: _Watch, callback: Callable[..., object], *args: Any) -> None:
        self._forget(watch)
        self._watches[watch] = Handle(callback, args, self)

    def _forget(self, watch: _Watch) -> bool:
        if handle := self._watches.pop(watch, None):
            handle.cancel()
        return handle is not None

    def _add_reader(self, fd: Any, callback: Callable[..., object], *args: Any) -> None:
        self._watch((can_read, _descriptor(fd)), callback, *args)

    def _add_writer(self, fd: Any, callback: Callable[..., object], *args: Any) -> None:
        self._watch((can_write, _descriptor(fd)), callback, *args)

    def _remove_reader(self, fd: Any) -> bool:
        return self._forget((can_read, _descriptor(fd)))

    def _remove_writer(self, fd: Any) -> bool:
        return self._forget((can_write, _descriptor(fd)))

    def _make_read_pipe_transport(self, *args: Any, **kwargs: Any) -> Any:
        return _unix._UnixReadPipeTransport(self, *args, **kwargs)

    def _make_write_pipe_transport(self, *args: Any, **kwargs: Any) -> Any:
        return _unix._UnixWritePipeTransport(self, *args, **kwargs)

    async def _make_subprocess_transport(self, *args: Any, **kwargs: Any) -> Any:
        connected = self.create_future()
        transport = _unix._UnixSubprocessTransport(self, *args, waiter=connected, **kwargs)
        process = transport.get_extra_info("subprocess")
        watch = (children.has_ended, process.pid)

        def report_exit() -> None:
            self._forget(watch)
            transport._process_exited(process._wait(None))

        self._watch(watch, report_exit)
        try:
            await connected
        except BaseException:
            transport.close()
            raise
        return transport

    def _next_sleep_end(self) -> float:
        timers = self._scheduled if scheduler.wait_for_host else []
        wake = vars(futures)["_set_result_unless_cancelled"]
        return min(
            [float(timer.when()) for timer in timers if timer._callback is wake], default=inf
        )

    def _process_events(self, events: list[Handle]) -> None:
        self._ready.extend(events)

    def _write_to_self(self) -> None:
        pass


def _descriptor(file: Any) -> int:
    return file if isinstance(file, int) else int(file.fileno())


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
    asyncio.EventLoop.sock_connect = refusing(NO_NETWORK)
    for name in ("add_reader", "add_writer", "remove_reader", "remove_writer"):
        setattr(EventLoop, name, getattr(EventLoop, f"_{name}"))
