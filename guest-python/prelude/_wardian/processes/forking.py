"""`os.fork`. `shim/fork.c` lets the child go on."""

import sys
from collections.abc import Callable, Iterable
from typing import Any

from _wardian_native import fork_process, hold_turn, start_turn

from .. import scheduler, timers
from . import children

_Hook = Callable[[], object]
_before: list[_Hook] = []
_in_parent: list[_Hook] = []
_in_child: list[_Hook] = []


def register_at_fork(
    *,
    before: _Hook | None = None,
    after_in_child: _Hook | None = None,
    after_in_parent: _Hook | None = None,
) -> None:
    """Registers functions to be called around a fork."""
    given = ((_before, before), (_in_child, after_in_child), (_in_parent, after_in_parent))
    if all([hook is None for _, hook in given]):
        raise TypeError("At least one argument is required.")
    if not all([hook is None or callable(hook) for _, hook in given]):
        raise TypeError("a hook must be callable")
    for hooks, hook in given:
        if hook is not None:
            hooks.append(hook)


def _run(hooks: Iterable[_Hook]) -> None:
    for hook in list(hooks):
        try:
            hook()
        except Exception:
            print(f"Exception ignored in atfork callback: {hook!r}", file=sys.stderr)
            sys.modules["traceback"].print_exc()


def _split() -> Any:
    # The child never comes back to this frame. Its caller gets 0.
    return fork_process()


def fork() -> int:
    """Gives 0 in the child, and the child's number in the parent."""
    children.prepare_to_start(shares_memory=True)
    _run(reversed(_before))
    pid = -1
    hold_turn()
    try:
        pid = _split()
    except OSError as error:
        raise children.explained(error) from None
    finally:
        if pid == 0:
            scheduler.forget_other_threads()
            timers.cancel_timers()
            children.become_child()
        start_turn()
        _run(_in_parent if pid else _in_child)
    return pid and children.note_started(pid)
