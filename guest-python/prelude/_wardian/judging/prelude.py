"""What runs before a solution or a test, and may run once for many cases."""

import sys
from typing import Any

from _wardian_native import sources

FILE = "<prelude>"

# Of the code that is judged, or of its test.
namespace: dict[str, Any] = vars(sys.modules["__main__"])
_classes: dict[str, type] = {}


def become_module(name: str) -> None:
    """The code then runs as an import would, so its `if __name__ == "__main__":` does not."""
    sys.modules[name] = sys.modules["__main__"]
    namespace["__name__"] = name


def run(source: str) -> None:
    sources[FILE] = source
    exec(compile(source, FILE, "exec", dont_inherit=True), namespace)
    _classes.update({name: it for name, it in namespace.items() if _is_own_class(it, name)})


def _is_own_class(value: object, name: str) -> bool:
    if not isinstance(value, type):
        return False
    return value.__name__ == name and value.__module__ == namespace["__name__"]


def class_named(name: str) -> type | None:
    """Solutions often define the prelude's classes again, and then mean their own."""
    if name not in _classes:
        return None
    now: Any = namespace.get(name)
    return now if _is_own_class(now, name) else _classes[name]


def has_class(kind: type) -> bool:
    return kind.__name__ in _classes and kind.__module__ == namespace["__name__"]
