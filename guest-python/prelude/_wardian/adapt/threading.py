"""Makes `threading` use locks that let other threads run."""

from typing import Any


def adapt(threading: Any) -> None:
    threading._CRLock = None
