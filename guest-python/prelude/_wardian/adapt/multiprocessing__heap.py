"""Refuses memory that would only seem to be shared."""

from typing import Any

from ..absent import NO_SHARED_MEMORY, refusing


def adapt(heap: Any) -> None:
    heap.Arena.__init__ = refusing(NO_SHARED_MEMORY)
