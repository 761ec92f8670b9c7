"""Shows that a long stage is still going. Cargo hides all that a build script prints."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_TERMINAL = "/dev/tty"
_SECONDS_BETWEEN_LINES = 30.0


@contextmanager
def shown(stage: str) -> Iterator[None]:
    def report() -> None:
        while not ended.wait(_SECONDS_BETWEEN_LINES):
            minutes, seconds = divmod(int(time.monotonic() - started), 60)
            # Without a terminal, nobody is watching.
            with suppress(OSError), open(_TERMINAL, "a") as terminal:
                # It takes the place of Cargo's bar, which is then drawn again below.
                print(f"\r\x1b[K{'Guest':>12} {stage}: {minutes}:{seconds:02}", file=terminal)

    started, ended = time.monotonic(), threading.Event()
    reporter = threading.Thread(target=report)
    reporter.start()
    try:
        yield
    finally:
        ended.set()
        reporter.join()
