"""Lets the modules of `multiprocessing` be imported."""

from _wardian.absent import refusing

shm_open = shm_unlink = refusing(
    "processes cannot share memory here; use multiprocessing's Value, Array or Queue, or a file"
)
