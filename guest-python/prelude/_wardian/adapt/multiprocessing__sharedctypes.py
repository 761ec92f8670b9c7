"""Keeps shared values in files."""

from typing import Any

from ..processes.shared_values import SharedArray, SharedText, SharedValue, new_array


def adapt(shared: Any) -> None:
    def kind_of(code_or_type: Any) -> Any:
        return shared.typecode_to_type.get(code_or_type, code_or_type)

    def raw_value(typecode_or_type: Any, *args: Any) -> SharedValue:
        """Returns a number or a character that child processes share."""
        return SharedValue(kind_of(typecode_or_type), *args)

    def raw_array(typecode_or_type: Any, size_or_initializer: Any) -> SharedArray:
        """Returns an array that child processes share."""
        return new_array(kind_of(typecode_or_type), size_or_initializer)

    def synchronized(obj: Any, lock: Any = None, ctx: Any = None) -> Any:
        """Returns a wrapper that holds a lock for each access."""
        wrappers = {
            SharedValue: shared.Synchronized,
            SharedArray: shared.SynchronizedArray,
            SharedText: shared.SynchronizedString,
        }
        return wrappers[type(obj)](obj, lock, ctx)

    def copy(obj: Any) -> SharedValue:
        """Returns a shared value that starts as this one."""
        return SharedValue(obj._type_ if isinstance(obj, SharedValue) else type(obj), obj.value)

    synchronized.__module__, synchronized.__qualname__ = shared.__name__, "synchronized"
    vars(shared).update(
        RawValue=raw_value, RawArray=raw_array, synchronized=synchronized, copy=copy
    )
