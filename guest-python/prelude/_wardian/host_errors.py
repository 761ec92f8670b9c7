"""Turns a host function's error into an exception."""

import builtins
from typing import NoReturn


class HostError(RuntimeError):
    """An error of a host function that has no built-in type."""

    __module__ = "builtins"


def raise_host_error(type_name: str, message: str) -> NoReturn:
    kind = getattr(builtins, type_name, None)
    # The Unicode errors and the groups take more than a message.
    if isinstance(kind, type) and issubclass(kind, Exception):
        if issubclass(kind, UnicodeError):
            raise UnicodeError(message)
        if not issubclass(kind, BaseExceptionGroup):
            raise kind(message)
    raise HostError(message if type_name == "HostError" else f"{type_name}: {message}")
