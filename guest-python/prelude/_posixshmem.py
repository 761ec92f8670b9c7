"""Lets the modules of `multiprocessing` be imported."""

from _wardian.absent import NO_SHARED_MEMORY, refusing

shm_open = shm_unlink = refusing(NO_SHARED_MEMORY)
