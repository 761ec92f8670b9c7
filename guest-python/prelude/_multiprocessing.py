"""Lets the modules of `multiprocessing` be imported. Its pools work without this."""

from _wardian.absent import NO_PROCESSES


class SemLock:
    SEM_VALUE_MAX = 2**31 - 1

    def __init__(self, *args: object) -> None:
        raise OSError(NO_PROCESSES)


def sem_unlink(name: str) -> None:
    raise OSError(NO_PROCESSES)
