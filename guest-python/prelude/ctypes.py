"""Only ctypes' numbers and characters, with Linux's sizes. The sandbox cannot call native code."""

import struct
from typing import Any


class _SimpleCData:
    _type_: str

    def __init__(self, value: Any = 0) -> None:
        self.value = value

    @property
    def value(self) -> Any:
        return self._value

    @value.setter
    def value(self, value: Any) -> None:
        code = self._type_
        if code in "fd?":
            [self._value] = struct.unpack(code, struct.pack(code, value))
        else:
            wrapped = value.__index__() % 256 ** sizeof(self)
            [self._value] = struct.unpack(code, struct.pack(code.upper(), wrapped))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._value!r})"


def sizeof(kind: _SimpleCData | type[_SimpleCData], /) -> int:
    return struct.calcsize(kind._type_)


def _define(name: str, code: str) -> type[_SimpleCData]:
    return type(name, (_SimpleCData,), {"_type_": code})


c_bool = _define("c_bool", "?")
c_byte = c_int8 = _define("c_byte", "b")
c_ubyte = c_uint8 = _define("c_ubyte", "B")
c_short = c_int16 = _define("c_short", "h")
c_ushort = c_uint16 = _define("c_ushort", "H")
c_int = c_int32 = _define("c_int", "i")
c_uint = c_uint32 = _define("c_uint", "I")
c_long = c_longlong = c_int64 = c_ssize_t = _define("c_long", "q")
c_ulong = c_ulonglong = c_uint64 = c_size_t = _define("c_ulong", "Q")
c_void_p = _define("c_void_p", "Q")
c_float = _define("c_float", "f")
c_double = _define("c_double", "d")


class c_char(_SimpleCData):
    _type_ = "c"

    def __init__(self, value: Any = b"\0") -> None:
        self.value = value

    @property
    def value(self) -> Any:
        return self._value

    @value.setter
    def value(self, value: Any) -> None:
        character = bytes([value]) if isinstance(value, int) else value
        if not isinstance(character, bytes | bytearray) or len(character) != 1:
            raise TypeError("one character bytes, bytearray or integer expected")
        self._value = bytes(character)


class c_wchar(_SimpleCData):
    _type_ = "I"

    def __init__(self, value: Any = "\0") -> None:
        self.value = value

    @property
    def value(self) -> Any:
        return self._value

    @value.setter
    def value(self, value: Any) -> None:
        if not isinstance(value, str) or len(value) != 1:
            raise TypeError("one character unicode string expected")
        self._value = value


def cast(address: _SimpleCData, kind: type[_SimpleCData], /) -> _SimpleCData:
    """For numpy's `data_as(c_void_p)`. Nothing can be read through an address."""
    if type(address) is not c_void_p or kind is not c_void_p:
        raise TypeError("ctypes can only cast a c_void_p to a c_void_p here")
    return c_void_p(address.value)


def __getattr__(name: str) -> Any:
    raise AttributeError(
        f"ctypes has only number types here, and no {name!r}: the sandbox cannot call native code"
    )
