"""Lets the modules of `multiprocessing` be imported."""

from _wardian.absent import NO_PROCESSES, refusing

shm_open = shm_unlink = refusing(NO_PROCESSES)
