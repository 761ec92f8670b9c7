"""Runs the pools' work in turn."""

from typing import Any

from .. import pools


def adapt(pool: Any) -> None:
    pool.Pool, pool.ThreadPool = pools.Pool, pools.ThreadPool
    pool.AsyncResult = pool.ApplyResult = pool.MapResult = pools.AsyncResult
