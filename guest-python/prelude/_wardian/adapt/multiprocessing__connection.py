"""Puts pipes in the place of sockets."""

from typing import Any

from ..processes import connections


def adapt(connection: Any) -> None:
    connections.install()
