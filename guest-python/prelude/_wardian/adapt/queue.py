"""The C queue would wait without letting other threads run."""

from typing import Any


def adapt(queue: Any) -> None:
    queue.SimpleQueue = queue._PySimpleQueue
