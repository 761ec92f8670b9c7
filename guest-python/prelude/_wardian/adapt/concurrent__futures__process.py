"""Lets an executor outlast its workers in a session."""

from typing import Any
from weakref import WeakKeyDictionary

from ..processes import children

# For each executor that has had work: whether its workers have ended with an earlier call.
_is_dormant: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()


def _stop_workers() -> None:
    for executor, is_dormant in list(_is_dormant.items()):
        if is_dormant or not executor._processes or executor._broken:
            continue
        futures = [item.future for item in executor._pending_work_items.values()]
        unfinished = [future for future in futures if not future.done()]
        for process in list(executor._processes.values()) if unfinished else ():
            process.kill()
        executor.shutdown()
        for future in unfinished:
            if future._exception:
                why = f"the task did not finish: {children.ENDED_WITH_CALL}"
                future._exception = ChildProcessError(why)
        _is_dormant[executor] = True


def adapt(module: Any) -> None:
    kind = module.ProcessPoolExecutor
    submit, shutdown = kind.submit, kind.shutdown

    def wake_and_submit(self: Any, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
        if _is_dormant.get(self):
            settings = (self._max_workers, self._mp_context, self._initializer, self._initargs)
            kind.__init__(self, *settings, max_tasks_per_child=self._max_tasks_per_child)
        _is_dormant[self] = False
        return submit(self, fn, *args, **kwargs)

    def shut_down_for_good(self: Any, wait: bool = True, *, cancel_futures: bool = False) -> None:
        _is_dormant.pop(self, None)
        shutdown(self, wait, cancel_futures=cancel_futures)

    wake_and_submit.__doc__, shut_down_for_good.__doc__ = submit.__doc__, shutdown.__doc__
    kind.submit, kind.shutdown = wake_and_submit, shut_down_for_good
    children.before_the_end.append(_stop_workers)
