"""The connections of `multiprocessing`, made of pipes, since there are no sockets."""

import errno
import os
import struct
from multiprocessing import connection as library
from multiprocessing import reduction
from typing import Any

from _wardian_native import pass_descriptor

from ..absent import NO_NETWORK
from . import children

_REQUEST = struct.Struct("<ii")
_SCHEME = "pipe"
_Connection: Any = library.Connection


class DuplexConnection(_Connection):  # type: ignore[misc]
    """`fileno` gives the end that it reads from."""

    def __init__(self, reading: int, writing: int) -> None:
        super().__init__(reading)
        self._writer = _Connection(writing, readable=False)

    def _close(self, _close: Any = os.close) -> None:
        self._writer.close()
        _close(self._handle)

    def _send(self, buf: bytes) -> None:
        self._writer._send(buf)


def _reduce(duplex: DuplexConnection) -> tuple[Any, ...]:
    ends = (duplex.fileno(), duplex._writer.fileno())
    return _rebuild, tuple([reduction.DupFd(fd) for fd in ends])


def _rebuild(reading: Any, writing: Any) -> DuplexConnection:
    return DuplexConnection(reading.detach(), writing.detach())


def _crossed_pipes() -> tuple[tuple[int, int], tuple[int, int]]:
    one_reads, other_writes = os.pipe()
    try:
        other_reads, one_writes = os.pipe()
    except OSError:
        os.close(one_reads)
        os.close(other_writes)
        raise
    return (one_reads, one_writes), (other_reads, other_writes)


def pipe(duplex: bool = True) -> tuple[Any, Any]:
    """Returns a pair of connections. Without `duplex`, the first can only receive."""
    if duplex:
        one, other = _crossed_pipes()
        return DuplexConnection(*one), DuplexConnection(*other)
    reading, writing = os.pipe()
    return _Connection(reading, writable=False), _Connection(writing, readable=False)


class PipeListener:
    """Its address names a process, and a pipe of that process that takes requests."""

    def __init__(self, address: object, family: str, backlog: int = 1) -> None:
        if address != _SCHEME:
            raise OSError(errno.ENOTSUP, f"{NO_NETWORK}. A listener without an address works")
        self._requests, self._doorbell = pipe(duplex=False)
        self._address = f"{_SCHEME}:{children.own_pid}:{self._doorbell.fileno()}"
        self._last_accepted = None

    def accept(self) -> DuplexConnection:
        return DuplexConnection(*_REQUEST.unpack(self._requests.recv_bytes()))

    def close(self) -> None:
        self._requests.close()
        self._doorbell.close()


def pid_at(address: object) -> int:
    scheme, *numbers = str(address).split(":")
    if scheme != _SCHEME:
        raise OSError(errno.ENOTSUP, NO_NETWORK)
    return int(numbers[0])


def connect(address: str) -> DuplexConnection:
    server, me = pid_at(address), children.own_pid
    children.require_not_cut_short(server)
    try:
        copy = pass_descriptor(server, int(address.rpartition(":")[2]), me, False)
    except OSError as error:
        if error.errno == errno.EMFILE:
            raise
        raise ConnectionRefusedError(errno.ECONNREFUSED, f"nothing listens at {address}") from None
    with _Connection(copy, readable=False) as doorbell:
        own, far = _crossed_pipes()
        connection = DuplexConnection(*own)
        doorbell.send_bytes(_REQUEST.pack(*[pass_descriptor(me, fd, server, True) for fd in far]))
    return connection


def install() -> None:
    reduction.register(DuplexConnection, _reduce)
    vars(library).update(
        Pipe=pipe,
        SocketListener=PipeListener,
        SocketClient=connect,
        arbitrary_address=lambda family: _SCHEME,
    )
