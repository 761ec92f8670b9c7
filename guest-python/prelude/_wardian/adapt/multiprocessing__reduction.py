"""Sends a descriptor to a running process through the host, since there are no sockets."""

import os
from typing import Any

from _wardian_native import pass_descriptor

from ..processes import children


class _WaitingDescriptor:
    """A copy that stays with its sender until the receiver takes it."""

    def __init__(self, fd: int) -> None:
        self._sender, self._fd = children.own_pid, os.dup(fd)

    def detach(self) -> int:
        return pass_descriptor(self._sender, self._fd, children.own_pid, True)


def adapt(reduction: Any) -> None:
    for_new_child = reduction.DupFd

    def duplicate(fd: int) -> Any:
        """Returns what can be pickled for a descriptor."""
        is_spawning = reduction.context.get_spawning_popen() is not None
        return for_new_child(fd) if is_spawning else _WaitingDescriptor(fd)

    reduction.DupFd = duplicate
