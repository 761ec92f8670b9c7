"""Makes every way to the network say that there is none."""

from typing import Any

from ..absent import NO_NETWORK, refusing

_LOOKUPS = "getaddrinfo gethostbyaddr gethostbyname gethostbyname_ex getnameinfo socketpair"


def adapt(socket: Any) -> None:
    socket.socket.__init__ = refusing(NO_NETWORK)
    vars(socket).update(dict.fromkeys(_LOOKUPS.split(), refusing(NO_NETWORK)))
    socket.gethostname = lambda: "sandbox"
    socket.getfqdn = lambda name="": name or "sandbox"
