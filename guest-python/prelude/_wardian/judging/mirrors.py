"""Classes that stand for the other side's, and whose instances are the handles of its objects."""

import operator
import sys
import types
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn, Protocol

from . import operators


class Asker(Protocol):
    requests: int
    """How many it has sent."""

    def ask(self, verb: str, *values: Any) -> Any: ...
    def is_remote(self, value: object) -> bool: ...


class Description(NamedTuple):
    """Of a class, by the side that has it."""

    name: str
    module: str
    bases: tuple[int, ...]
    methods: tuple[str, ...]
    special_methods: tuple[str, ...]
    container: str | None
    """The name of the plain type that it extends, such as `dict`."""


class HandleError(TypeError):
    """The test has asked a handle for something that the solution could answer as it pleased."""


# The test may catch one, and then has not checked what it meant to.
refusals: list[HandleError] = []
_replaced_methods: dict[tuple[type, str], Any] = {}


def _refuse(handle: Any, what: str) -> NoReturn:
    name = type(handle).__name__
    refusals.append(HandleError(f"the solution gave an object of the class {name}, {what}"))
    raise refusals[-1]


class Remote(type):
    """The class of every mirror."""

    peer: Asker

    def __new__(cls, name: str, *rest: Any) -> "Remote":
        raise HandleError(f"{name} cannot extend a class that lives in another instance")

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return Remote.peer.ask("call", cls, args, kwargs)

    def __getattr__(cls, name: str) -> Any:
        return _get(cls, name)

    def __setattr__(cls, name: str, value: Any) -> None:
        # A patch takes our stand-in for the method, and puts that back when it ends.
        if name in vars(cls) and (cls, name) not in _replaced_methods:
            _replaced_methods[cls, name] = Remote.peer.ask("get", cls, name)
        is_put_back = name in vars(cls) and value is vars(cls)[name]
        Remote.peer.ask("set", cls, name, _replaced_methods[cls, name] if is_put_back else value)

    def __delattr__(cls, name: str) -> None:
        Remote.peer.ask("delete", cls, name)

    def __bool__(cls) -> bool:
        return True

    # For enumerations.
    def __iter__(cls) -> Any:
        return Remote.peer.ask("special", cls, "__iter__")

    def __len__(cls) -> Any:
        return Remote.peer.ask("special", cls, "__len__")

    def __getitem__(cls, key: Any) -> Any:
        return Remote.peer.ask("special", cls, "__getitem__", key)


def _get(remote: Any, name: str) -> Any:
    if not operators.is_passed_on(name):
        raise AttributeError(name)
    return Remote.peer.ask("get", remote, name)


def _method(name: str) -> Callable[..., Any]:
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return Remote.peer.ask("method", self, name, args, kwargs)

    method.__name__ = name
    return method


def bind(function: Any, instance: object, owner: object = None) -> Any:
    return function if instance is None else types.MethodType(function, instance)


def _special_method(name: str) -> Callable[..., Any]:
    if name == "__call__":
        return lambda self, /, *args, **kwargs: Remote.peer.ask("call", self, args, kwargs)
    if name == "__exit__":
        return lambda self, kind, error, _: Remote.peer.ask(
            "special", self, name, kind, error, None
        )
    return lambda self, *args: Remote.peer.ask("special", self, name, *args)


_OF_EVERY_HANDLE: dict[str, Any] = {
    "__getattr__": _get,
    "__setattr__": lambda self, name, value: Remote.peer.ask("set", self, name, value),
    "__delattr__": lambda self, name: Remote.peer.ask("delete", self, name),
    "__dict__": property(lambda self: Remote.peer.ask("get", self, "__dict__")),
    "__doc__": property(lambda self: Remote.peer.ask("get", self, "__doc__")),
    "__dir__": lambda self: Remote.peer.ask("names", self),
    "__copy__": lambda self: Remote.peer.ask("copy", self),
    "__deepcopy__": lambda self, memo: Remote.peer.ask("deepcopy", self),
}
_TEXTS = ("__repr__", "__str__", "__format__")


def members_of_value() -> dict[str, Any]:
    """For an exception, or a subclass of `int` or `tuple`. What its base can do is done here."""
    return {"__getattr__": _get, **{name: _special_method(name) for name in _TEXTS}}


def members_of_handle(described: Description) -> dict[str, Any]:
    special = operators.ALL.intersection(described.special_methods).union(_TEXTS)
    methods = (name for name in described.methods if not name.startswith("__"))
    members = {name: _method(name) for name in methods} | _OF_EVERY_HANDLE
    members |= {name: _special_method(name) for name in special}
    return members | {"__hash__": members.get("__hash__")}


def guarded(members: dict[str, Any], described: Description) -> dict[str, Any]:
    """The members of a handle that a test holds."""
    members = members | {"__bool__": _truth_of_contents if described.container else _no_truth}
    for name in operators.OF_TWO.intersection(members):
        mixed = _on_contents(name) if described.container else _refusal(name)
        members[name] = _between_handles(members[name], mixed)
    if "__contains__" in members:
        members["__contains__"] = _confirmed(members["__contains__"])
    if "__enter__" in members and "__exit__" in members:
        members["__enter__"], members["__exit__"] = _block(
            members["__enter__"], members["__exit__"]
        )
    else:
        members.pop("__exit__", None)
    return members


def _no_truth(handle: Any) -> bool:
    _refuse(handle, "which is neither true nor false for a test")


def _contents(handle: Any) -> Any:
    contents = Remote.peer.ask("contents", handle)
    if Remote.peer.is_remote(contents):
        _no_truth(handle)
    return contents


def _truth_of_contents(handle: Any) -> bool:
    return bool(_contents(handle))


def _between_handles(passed_on: Any, mixed: Any) -> Callable[..., Any]:
    return lambda self, other: (passed_on if Remote.peer.is_remote(other) else mixed)(self, other)


def _on_contents(name: str) -> Callable[..., Any]:
    return lambda self, other: getattr(_contents(self), name, lambda _: NotImplemented)(other)


def _refusal(name: str) -> Callable[..., Any]:
    def refuse(handle: Any, other: Any) -> Any:
        if other is None and name in ("__eq__", "__ne__"):
            return name == "__ne__"
        _refuse(handle, f"and {name} cannot mix that with the test's {type(other).__name__}")

    return refuse


def _confirmed(contains: Any) -> Callable[..., bool]:
    def is_among_items(handle: Any, wanted: Any) -> bool:
        if Remote.peer.is_remote(wanted):
            return bool(contains(handle, wanted))
        if "__iter__" not in vars(type(handle)):
            _refusal("__contains__")(handle, wanted)
        # The items come first, so that they cannot depend on what is wanted.
        is_found = operator.contains(iter(handle), wanted)
        if is_found != bool(contains(handle, wanted)):
            _refusal("__contains__")(handle, wanted)
        return is_found

    return is_among_items


def _block(enter: Any, leave: Any) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """A `with` that swallows an exception skips the rest of its block, checks and all."""
    requests_at_entry: list[int] = []

    def enter_and_count(handle: Any) -> Any:
        entered = enter(handle)
        requests_at_entry.append(Remote.peer.requests)
        return entered

    def leave_with_care(handle: Any, kind: Any, error: Any, trace: Any) -> bool:
        is_the_tests_alone = requests_at_entry.pop() == Remote.peer.requests
        swallows = leave(handle, kind, error, trace)
        is_a_verdict = isinstance(error, AssertionError) or not isinstance(error, Exception)
        return is_the_tests_alone and not is_a_verdict and swallows is True

    return enter_and_count, leave_with_care


_INTERPRETERS_OWN = {it.__name__: it for it in vars(types).values() if isinstance(it, type)}


def real_class(described: Description) -> Any:
    """The class of that name in a module that is loaded here, if there is one."""
    if described.module == "builtins" and described.name in _INTERPRETERS_OWN:
        return _INTERPRETERS_OWN[described.name]
    module = sys.modules.get(described.module)
    found = vars(module).get(described.name) if type(module) is types.ModuleType else None
    is_of_the_script = module is sys.modules["__main__"]
    return found if isinstance(found, type) and not is_of_the_script else None


def is_interpreters_own(kind: type) -> bool:
    return _INTERPRETERS_OWN.get(kind.__name__) is kind
