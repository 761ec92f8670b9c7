"""Lets a pool's threads pause, and lets the pool outlast its workers in a session."""

from typing import Any
from weakref import WeakKeyDictionary

from ..processes import children

# For each pool of processes: whether its workers have ended with an earlier call.
_is_dormant: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()


def mapstar(task: Any) -> list[Any]:
    """`map` and `starmap` call a function from C, where a pool's thread could not pause."""
    function, items = task
    return [function(item) for item in items]


def starmapstar(task: Any) -> list[Any]:
    function, rows = task
    return [function(*row) for row in rows]


def _fail(job: Any) -> None:
    error = ChildProcessError(f"the task did not finish: {children.ENDED_WITH_CALL}")
    if hasattr(job, "_items"):
        job._items.append((False, error))
        job._length = job._index
    else:
        job._success, job._value = False, error
        job._event.set()


def _stop_workers() -> None:
    for pool, is_dormant in list(_is_dormant.items()):
        if not is_dormant and pool._terminate.still_active():
            pool._terminate()
            for job in list(pool._cache.values()):
                _fail(job)
            _is_dormant[pool] = True


def adapt(module: Any) -> None:
    start, check_running = module.Pool.__init__, module.Pool._check_running

    def start_and_note(pool: Any, *args: Any, **kwargs: Any) -> None:
        start(pool, *args, **kwargs)
        if not isinstance(pool, module.ThreadPool):
            _is_dormant[pool] = False

    def wake_and_check(pool: Any) -> None:
        check_running(pool)
        if _is_dormant.get(pool):
            settings = (pool._initializer, pool._initargs, pool._maxtasksperchild, pool._ctx)
            start_and_note(pool, pool._processes, *settings)

    start_and_note.__wrapped__ = start  # type: ignore[attr-defined]
    module.Pool.__init__, module.Pool._check_running = start_and_note, wake_and_check
    vars(module).update(mapstar=mapstar, starmapstar=starmapstar)
    children.before_the_end.append(_stop_workers)
