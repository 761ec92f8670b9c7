"""Process pools, as threads that work on copies of their arguments."""

import copy
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, as_completed, wait
from concurrent.futures.thread import ThreadPoolExecutor
from types import GenericAlias
from typing import Any, Self

_Function = Callable[..., Any]
_Callback = Callable[[Any], object] | None


class ProcessPoolExecutor(ThreadPoolExecutor):
    def __init__(
        self,
        max_workers: int | None = None,
        mp_context: object = None,
        initializer: _Function | None = None,
        initargs: tuple[Any, ...] = (),
        *,
        max_tasks_per_child: int | None = None,
    ) -> None:
        # Tasks share this process's globals, so they must not overlap.
        if max_workers is not None and max_workers <= 0:
            raise ValueError("max_workers must be greater than 0")
        super().__init__(1, "", initializer, initargs)

    def submit(self, function: _Function, /, *args: Any, **kwargs: Any) -> Future[Any]:
        function, args, kwargs = copy.deepcopy((function, args, kwargs))
        return super().submit(function, *args, **kwargs)


class AsyncResult:
    __class_getitem__: Any = classmethod(GenericAlias)

    def __init__(self, futures: list[Future[Any]], *, is_single: bool) -> None:
        self._futures = futures
        self._is_single = is_single

    def ready(self) -> bool:
        return all(future.done() for future in self._futures)

    def successful(self) -> bool:
        if not self.ready():
            raise ValueError(f"{self!r} not ready")
        return not any(future.exception() for future in self._futures)

    def wait(self, timeout: float | None = None) -> None:
        wait(self._futures, timeout)

    def get(self, timeout: float | None = None) -> Any:
        from multiprocessing import TimeoutError

        started = time.monotonic()
        self.wait(timeout)
        if not self.ready():
            raise TimeoutError(f"no result after {time.monotonic() - started:.1f} s")
        results = [future.result() for future in self._futures]
        return results[0] if self._is_single else results

    def _report(self, callback: _Callback, error_callback: _Callback) -> Self:
        unfinished = set(self._futures)

        def note_finished(future: Future[Any]) -> None:
            unfinished.discard(future)
            if unfinished or future.cancelled():
                return
            errors = [error for each in self._futures if (error := each.exception())]
            if errors and error_callback:
                error_callback(errors[0])
            elif not errors and callback:
                callback(self.get())

        if callback or error_callback:
            for future in self._futures:
                future.add_done_callback(note_finished)
        return self


class Pool:
    """`multiprocessing.Pool`."""

    def __init__(
        self,
        processes: int | None = None,
        initializer: _Function | None = None,
        initargs: tuple[Any, ...] = (),
        maxtasksperchild: int | None = None,
        context: object = None,
    ) -> None:
        if processes is not None and processes < 1:
            raise ValueError("Number of processes must be at least 1")
        self._processes = processes or 1
        self._executor = self._make_executor(processes, initializer, initargs)
        self._is_running = True

    def _make_executor(
        self, size: int | None, initializer: _Function | None, initargs: tuple[Any, ...]
    ) -> ThreadPoolExecutor:
        return ProcessPoolExecutor(size, None, initializer, initargs)

    def _submit(self, func: _Function, calls: Iterable[Iterable[Any]]) -> list[Future[Any]]:
        if not self._is_running:
            raise ValueError("Pool not running")
        return [self._executor.submit(func, *args) for args in calls]

    def apply(self, func: _Function, args: Iterable[Any] = (), kwds: Any = None) -> Any:
        return self.apply_async(func, args, kwds).get()

    def apply_async(
        self,
        func: _Function,
        args: Iterable[Any] = (),
        kwds: Any = None,
        callback: _Callback = None,
        error_callback: _Callback = None,
    ) -> AsyncResult:
        futures = self._submit(lambda f, a, k: f(*a, **k), [(func, tuple(args), kwds or {})])
        return AsyncResult(futures, is_single=True)._report(callback, error_callback)

    def starmap_async(
        self,
        func: _Function,
        iterable: Iterable[Any],
        chunksize: int | None = None,
        callback: _Callback = None,
        error_callback: _Callback = None,
    ) -> AsyncResult:
        return AsyncResult(self._submit(func, iterable), is_single=False)._report(
            callback, error_callback
        )

    def map_async(
        self, func: _Function, iterable: Iterable[Any], *args: Any, **kwargs: Any
    ) -> AsyncResult:
        return self.starmap_async(func, zip(iterable), *args, **kwargs)

    def map(self, func: _Function, iterable: Iterable[Any], chunksize: int | None = None) -> Any:
        return self.map_async(func, iterable).get()

    def starmap(
        self, func: _Function, iterable: Iterable[Any], chunksize: int | None = None
    ) -> Any:
        return self.starmap_async(func, iterable).get()

    def imap(self, func: _Function, iterable: Iterable[Any], chunksize: int = 1) -> Iterator[Any]:
        return (future.result() for future in self._submit(func, zip(iterable)))

    def imap_unordered(
        self, func: _Function, iterable: Iterable[Any], chunksize: int = 1
    ) -> Iterator[Any]:
        return (future.result() for future in as_completed(self._submit(func, zip(iterable))))

    def close(self) -> None:
        self._is_running = False

    def terminate(self) -> None:
        self.close()
        self._executor.shutdown(wait=False, cancel_futures=True)

    def join(self) -> None:
        if self._is_running:
            raise ValueError("Pool is still running")
        self._executor.shutdown()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.terminate()


class ThreadPool(Pool):
    """`multiprocessing.pool.ThreadPool`."""

    def _make_executor(
        self, size: int | None, initializer: _Function | None, initargs: tuple[Any, ...]
    ) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(size, "", initializer, initargs)
