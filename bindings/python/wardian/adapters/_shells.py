"""What the backends for frameworks' sandboxes share."""

from __future__ import annotations

import functools

from .._outcome import Outcome
from .._sandbox import Sandbox

TIMED_OUT = 124
_NOT_RUN = 126

usual_sandbox = functools.cache(lambda: Sandbox("unix"))


def exit_code(outcome: Outcome) -> int:
    if outcome.exit_code is not None:
        return outcome.exit_code
    return {"ok": 0, "timeout": TIMED_OUT}.get(outcome.status, _NOT_RUN)


def notes(outcome: Outcome) -> str:
    """What the sandbox has to say, to follow the command's own errors."""
    failure = [f"{outcome.error.type}: {outcome.error.message}"] if outcome.error else []
    return "".join(f"\n[{note}]" for note in [*failure, *outcome.warnings])
