"""Names the session of a conversation that the application has not named.

A framework's own ids may come from a client, who could send another's. So the name is a random
token, which travels in the tools' results: only one who has the history has the session.
Each run has a token of its own, and a fork of the session that its history names. So those who
start from one history share its past, and nothing later.
"""

from __future__ import annotations

import re
import secrets
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterable
from dataclasses import replace

from .._dispatcher import Turn
from ._toolbox import Result

# No code can choose how their results begin.
_CARRIERS = frozenset(
    {"run_python", "run_shell", "write_file", "edit_file", "read_file", "list_files"}
)
PATTERN = "[0-9a-f]{32}"
_CARRIED = re.compile(rf'\{{\s*"conversation":\s*"({PATTERN})"')
_MOST_RUNS = 100_000

# Not by toolbox, since a handoff goes on with another.
_runs: OrderedDict[tuple[int, object], tuple[weakref.ref[object], str]] = OrderedDict()
_lock = threading.RLock()


def new() -> str:
    return secrets.token_hex(16)


def of_run(witness: object, part: object, first: Callable[[], str] = new) -> str:
    """The token of the run that has the object `witness`. Its `first` call chooses it."""
    key = id(witness), part
    with _lock:
        known = _runs.pop(key, None)
        if known is None or known[0]() is not witness:
            forget = weakref.ref(witness, lambda _: _runs.pop(key, None))
            known = forget, first()
        _runs[key] = known
        if len(_runs) > _MOST_RUNS:
            _runs.popitem(last=False)
    return known[1]


def turn(token: str, earlier: str | None, scope: object = None) -> Turn:
    """A client may make a token up, so it must not spell a name that the application gives."""

    def name(token: str) -> str:
        return f"wardian token {token} {scope}"

    return Turn(name(token), earlier and name(earlier))


def carrying(token: str, tool: str, result: Result) -> Result:
    if tool not in _CARRIERS or not result.text.startswith('{"'):
        return result
    return replace(result, text=f'{{"conversation":"{token}",{result.text[1:]}')


def latest(results: Iterable[tuple[str | None, str]]) -> str | None:
    """Takes the tool and the text of each result in a history, the newest first."""
    found = (_CARRIED.match(text) for tool, text in results if tool in _CARRIERS)
    return next((each[1] for each in found if each), None)
