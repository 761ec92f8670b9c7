"""How a test comes by the solution's names."""

import builtins
import importlib
import importlib.util
import sys
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

from . import operators
from .guard import Guard

_USUAL_ALIASES = {"np": "numpy", "pd": "pandas"}
# The runners of tests would take these for the test's own.
_FOR_RUNNERS = ("test", "setup", "teardown", "pytest", "load_tests")


class _Link:
    guard: Guard
    name: str
    remote: Any = None


# Those that the test has got, but for modules.
taken: set[str] = set()


class _Variables(Mapping[str, Any]):
    def __getitem__(self, name: str) -> Any:
        try:
            return _variable(name)
        except AttributeError:
            raise KeyError(name) from None

    def __iter__(self) -> Iterator[str]:
        return iter(_public_names())

    def __len__(self) -> int:
        return len(_public_names())


class _Solution(ModuleType):
    """Its attributes are those of the module in the other instance, as they are now."""

    __dict__: Any = property(lambda _: _Variables())

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            own = sys._getframe(1).f_globals
            return [it for it in _public_names() if it not in own and _hides_nothing(it)]
        return _variable(name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(_remote_module(), name, value)

    def __delattr__(self, name: str) -> None:
        delattr(_remote_module(), name)

    def __dir__(self) -> list[str]:
        return dir(_remote_module())


class _BuiltInsAndThenSolution(dict[str, Any]):
    """Python looks here last, and so whatever the test or the prelude defines comes first."""

    def __missing__(self, name: str) -> Any:
        try:
            value = _variable(name)
        except AttributeError:
            if name == _Link.name:
                return sys.modules[name]
            raise KeyError(name) from None
        if _is_a_module(module := _USUAL_ALIASES.get(name, name)):
            if not isinstance(value, ModuleType):
                raise NameError(f"{name!r} names a module; write `from {_Link.name} import {name}`")
            value = self[name] = importlib.import_module(module)
        elif callable(value):
            self[name] = value
        return value


def _variable(name: str) -> Any:
    if not operators.is_passed_on(name):
        raise AttributeError(name)
    value = _Link.guard.ask("variable", name)
    if not isinstance(value, ModuleType):
        taken.add(name)
    return value


def _remote_module() -> Any:
    if _Link.remote is None:
        _Link.remote = _Link.guard.ask("module")
    return _Link.remote


def _public_names() -> list[str]:
    return [name for name in dir(_remote_module()) if type(name) is str and name[:1] != "_"]


def _hides_nothing(name: str) -> bool:
    is_for_runners = name.lower().startswith(_FOR_RUNNERS)
    return not (
        is_for_runners or hasattr(builtins, name) or name in _USUAL_ALIASES or _is_a_module(name)
    )


def _is_a_module(name: str) -> bool:
    """But for the solution's own, since a task's function may be called `solution`."""
    if name == _Link.name:
        return False
    is_known = name in sys.stdlib_module_names or name in sys.modules
    return is_known or (name.isidentifier() and importlib.util.find_spec(name) is not None)


def install(namespace: dict[str, Any], module_name: str) -> Guard:
    _Link.guard = Guard()
    _Link.name = module_name
    sys.modules[module_name] = _Solution(module_name)
    namespace["__builtins__"] = _BuiltInsAndThenSolution(vars(builtins))
    return _Link.guard
