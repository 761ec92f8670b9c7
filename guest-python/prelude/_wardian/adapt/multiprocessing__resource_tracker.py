"""Nothing outlives a call, so no process has to clean up after the others."""

import functools
import os
from typing import Any


def adapt(tracker: Any) -> None:
    tracker.getfd = functools.cache(lambda: os.open(os.devnull, os.O_WRONLY))
    tracker.ensure_running = tracker.register = tracker.unregister = lambda *args: None
