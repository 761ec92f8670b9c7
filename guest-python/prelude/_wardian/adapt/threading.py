"""Makes `threading` use locks that let other threads run."""

from typing import Any

from ..threads import unwrap


def adapt(threading: Any) -> None:
    threading._CRLock = None
    start = threading.Thread.start

    def start_unwrapped(thread: Any) -> None:
        if getattr(thread, "_target", None):
            call = unwrap(thread._target, thread._args, thread._kwargs)
            thread._target, thread._args, thread._kwargs = call
        start(thread)

    threading.Thread.start = start_unwrapped
