"""Makes every way to the network say that there is none, and converts addresses."""

import errno
from collections.abc import Buffer
from typing import Any

from ..absent import NO_NETWORK, refusing

_LOOKUPS = "getaddrinfo gethostbyaddr gethostbyname gethostbyname_ex getnameinfo socketpair"


def adapt(socket: Any) -> None:
    socket.socket.__init__ = refusing(NO_NETWORK)
    vars(socket).update(dict.fromkeys(_LOOKUPS.split(), refusing(NO_NETWORK)))
    socket.gethostname = lambda: "sandbox"
    socket.getfqdn = lambda name="": name or "sandbox"
    _add_conversions(socket)


def _add_conversions(socket: Any) -> None:
    """CPython is built without IPv6, and libc has no `inet_ntoa`."""
    pack_v4, unpack_v4, libc_v4 = socket.inet_pton, socket.inet_ntop, socket.AF_INET

    def inet_ntoa(packed: Buffer, /) -> str:
        if memoryview(packed).nbytes != 4:
            raise OSError("packed IP wrong length for inet_ntoa")
        return str(unpack_v4(libc_v4, packed))

    def inet_pton(family: int, text: str, /) -> bytes:
        if family == socket.AF_INET:
            return bytes(pack_v4(libc_v4, text))
        if family != socket.AF_INET6:
            raise OSError(errno.EAFNOSUPPORT, "Address family not supported by protocol")
        from ipaddress import IPv6Address

        try:
            # `ipaddress` would take a scope too.
            return IPv6Address(str.replace(text, "%", "?")).packed
        except ValueError:
            raise OSError("illegal IP address string passed to inet_pton") from None

    def inet_ntop(family: int, packed: Buffer, /) -> str:
        if family == socket.AF_INET:
            return str(unpack_v4(libc_v4, packed))
        if family != socket.AF_INET6:
            raise ValueError(f"unknown address family {family}")
        from ipaddress import IPv6Address

        address = bytes(memoryview(packed))
        if len(address) != 16:
            raise ValueError("invalid length of packed IP address string")
        ends_in_v4 = not any(address[:12]) and any(address[12:14])
        return f"::{inet_ntoa(address[12:])}" if ends_in_v4 else str(IPv6Address(address))

    vars(socket).update(inet_ntoa=inet_ntoa, inet_pton=inet_pton, inet_ntop=inet_ntop)
    socket.__all__.append("inet_ntoa")
