"""A proxy says why its manager is gone, in a session's later call."""

from typing import Any

from ..processes import children, connections


def adapt(managers: Any) -> None:
    call = managers.BaseProxy._callmethod

    def call_if_there(proxy: Any, *args: Any, **kwargs: Any) -> Any:
        """Calls a method of the referent, and returns a copy of the result."""
        children.require_not_cut_short(connections.pid_at(proxy._token.address))
        return call(proxy, *args, **kwargs)

    managers.BaseProxy._callmethod = call_if_there
