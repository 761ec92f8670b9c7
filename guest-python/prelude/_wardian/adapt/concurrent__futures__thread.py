"""Lets a worker pause while it runs a `functools.partial`."""

from typing import Any

from ..threads import unwrap


def adapt(thread: Any) -> None:
    initialize = thread._WorkItem.__init__

    def initialize_unwrapped(item: object, future: object, *call: Any) -> None:
        initialize(item, future, *unwrap(*call))

    thread._WorkItem.__init__ = initialize_unwrapped
