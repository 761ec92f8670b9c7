"""One side of the talk between a test and a solution. Each answers the other while it waits."""

import copy
import threading
import traceback
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from types import CoroutineType, FunctionType
from typing import Any

from _wardian_native import exchange

from . import forms, messages, mirrors, operators, prelude
from .messages import NO_REQUEST, Message, Writer
from .mirrors import Description, Remote
from .shared import Shared

_CONTAINERS: dict[str, Any] = {kind.__name__: kind for kind in (dict, list, set, deque)}
_ANSWERS = ("value", "error")


class Peer:
    """It trusts the other side. The test's own subclass does not."""

    def __init__(self, shared: Shared) -> None:
        Remote.peer = self
        self.shared = shared
        self.requests = 0
        # An object keeps its number, and a handle its identity, until the case ends.
        self._lent: list[Any] = []
        self._numbers_lent: dict[int, int] = {}
        self._borrowed: dict[int, Any] = {}
        self._numbers_borrowed: dict[int, int] = {}
        self._descriptions: dict[int, Description] = {}
        self._talking = threading.RLock()

    def ask(self, verb: str, *values: Any) -> Any:
        with self._talking:
            self.requests += 1
            data, request = Writer(self, NO_REQUEST).write(verb, list(values))
            while (parsed := messages.parse(exchange(data)))[0] not in _ANSWERS:
                data = self.answer(parsed)
            answer = messages.read(parsed, self, request)
        if answer.verb == "error":
            error, trace = answer.values
            raise self.fit_to_raise(error, trace, values[1:2] if verb == "special" else ())
        return answer.values[0]

    def answer(self, parsed: Any) -> bytes:
        request = NO_REQUEST
        try:
            request = messages.read(parsed, self, NO_REQUEST)
            return Writer(self, request).write("value", [self.serve(request)])[0]
        except MemoryError:
            raise
        except BaseException as error:
            # Packages such as pandas raise them in the ordinary course of things.
            is_routine = isinstance(error, (StopIteration, AttributeError))
            trace = "" if is_routine else self.trace_of(error)
            return Writer(self, request).write("error", [error, trace])[0]

    def serve(self, request: Message) -> Any:
        match request.as_pattern():
            case "method", target, name, args, kwargs:
                return getattr(target, name)(*args, **kwargs)
            case "call", target, args, kwargs:
                return target(*args, **kwargs)
            case "get", target, name:
                return getattr(target, name)
            case "special", target, name, *args if name in operators.ALL:
                return _call_special(target, name, args)
            case "set", target, name, value:
                return setattr(target, name, value)
            case "delete", target, name:
                return delattr(target, name)
            case "describe", number:
                return tuple(self._description_of(self._lent[number]))
            case "names", target:
                return dir(target)
            case "contents", target:
                return _CONTAINERS[str(_container_of(type(target)))](target)
            case "copy" | "deepcopy" as how, target:
                return getattr(copy, how)(target)
        raise ValueError(f"{request.verb!r} is no request")

    def trace_of(self, error: BaseException) -> str:
        entries = traceback.extract_tb(error.__traceback__)
        own = [entry for entry in entries if "/_wardian/" not in entry.filename]
        return "".join(traceback.format_list(own[-8:]))

    def fit_to_raise(self, error: Any, trace: str, asked: tuple[Any, ...]) -> BaseException:
        raised: BaseException = error
        return raised

    def is_remote(self, value: object) -> bool:
        return id(value) in self._numbers_borrowed

    def lend(self, value: Any) -> int:
        if id(value) not in self._numbers_lent:
            self._numbers_lent[id(value)] = len(self._lent)
            self._lent.append(value)
        return self._numbers_lent[id(value)]

    def describe(self, value: Any) -> tuple[str, Iterable[Any]]:
        if self.is_remote(value):
            return "yours", [self._numbers_borrowed[id(value)]]
        kind = type(value)
        if issubclass(kind, type):
            return "class", [self.lend(value)]
        numbers = [self.lend(value), self.lend(kind)]
        if issubclass(kind, BaseException):
            return "exception", [*numbers, *_parts_of_exception(value)]
        if forms.immutable_base(kind):
            return "subclass", [*numbers, forms.base_value(value)]
        return "coroutine" if kind is CoroutineType else "object", numbers

    def resolve(self, tag: str, parts: list[Any]) -> Any:
        match tag, *parts:
            case "yours", int(number):
                return self._lent[number]
            case "class", int(number):
                return self._class(number)
            case "exception", int(number), int(kind), *rest:
                return self._exception(number, self._class(kind), *rest)
            case _, int(number), *_ if number in self._borrowed:
                return self._borrowed[number]
            case "object", int(number), int(kind):
                return self._borrow(number, object.__new__(self._mirror(kind)))
            case "subclass", int(number), int(kind), value:
                mirror = self._mirror(kind)
                return self._borrow(number, forms.immutable_base(mirror).__new__(mirror, value))
            case "coroutine", int(number), _:
                return self._await(number)
        raise ValueError(f"{tag!r} is no kind of value")

    async def _await(self, number: int) -> Any:
        return self.ask("await", number)

    def _borrow(self, number: int, handle: Any) -> Any:
        self._borrowed[number] = handle
        self._numbers_borrowed[id(handle)] = number
        return handle

    def _exception(self, number: int, kind: Any, given: Any, args: Any, fields: Any) -> Any:
        if not issubclass(kind, BaseException):
            raise TypeError(f"{kind.__name__} is no class of exceptions")
        is_mirror = isinstance(kind, Remote)
        error: Any = None
        # Only there does the constructor take what `__reduce__` gives.
        if not (is_mirror or prelude.has_class(kind)) or issubclass(kind, BaseExceptionGroup):
            with suppress(Exception):
                error = type.__call__(kind, *given)
        if error is None:
            error = kind.__new__(kind)
        error.args = args
        if is_mirror:
            return self._borrow(number, error)
        forms.set_fields(error, list(fields))
        return error

    def _description(self, number: int) -> Description:
        if number not in self._descriptions:
            self._descriptions[number] = Description(*self.ask("describe", number))
        return self._descriptions[number]

    def _description_of(self, kind: type) -> Description:
        members = {name: it for base in kind.__mro__[::-1] for name, it in vars(base).items()}
        special = [name for name in sorted(operators.ALL) if members.get(name) is not None]
        # Handles compare by identity themselves.
        special = [name for name in special if not _is_objects_own(members[name], name)]
        methods = (name for name, it in members.items() if type(it) is FunctionType)
        bases = tuple(map(self.lend, kind.__bases__))
        module = str(kind.__module__)
        fields = tuple(methods), tuple(special), _container_of(kind)
        return Description(kind.__name__, module, bases, *fields)

    def _class(self, number: int) -> Any:
        """The class itself, if this side has it too."""
        return self._shared_class(self._description(number)) or self._mirror(number)

    def _shared_class(self, described: Description) -> Any:
        if described.module == "builtins" and described.name in forms.PLAIN_TYPES:
            return forms.PLAIN_TYPES[described.name]
        real = mirrors.real_class(described) or prelude.class_named(described.name)
        return real if real and self.may_be_named(real) else None

    def may_be_named(self, kind: type) -> bool:
        return True

    def _mirror(self, number: int) -> Any:
        if number in self._borrowed:
            return self._borrowed[number]
        described = self._description(number)
        bases, seems = self._bases(described)
        is_a_value = any(issubclass(base, _VALUES) for base in bases)
        members = mirrors.members_of_value() if is_a_value else self.members_of_handle(described)
        members["__module__"] = str(described.module)
        if seems and not is_a_value:
            members["__class__"] = property(lambda _: seems)
        if seems is FunctionType:
            members["__get__"] = mirrors.bind
        return self._borrow(number, type.__new__(Remote, described.name, tuple(bases), members))

    def members_of_handle(self, described: Description) -> dict[str, Any]:
        return mirrors.members_of_handle(described)

    def _bases(self, described: Description) -> tuple[list[type], Any]:
        """Those of its mirror, and the class of this side's that `isinstance` takes it for."""
        real = mirrors.real_class(described)
        seems = real if real and mirrors.is_interpreters_own(real) else None
        seems = seems or _CONTAINERS.get(str(described.container))
        bases = []
        for number in described.bases:
            shared = self._shared_class(self._description(number))
            if shared is None or (shared.__module__ != "builtins" and not _is_kept(shared)):
                bases.append(self._mirror(number))
            elif issubclass(shared, _VALUES):
                bases.append(shared)
            elif prelude.has_class(shared):
                seems = shared
        return bases, seems


_VALUES = (BaseException, *forms.IMMUTABLE_BASES.values())


def _is_kept(kind: type) -> bool:
    return issubclass(kind, BaseException) or prelude.has_class(kind)


def _is_objects_own(member: object, name: str) -> bool:
    return name in operators.OF_TWO and member is vars(object).get(name)


def _container_of(kind: type) -> str | None:
    return next((name for name, base in _CONTAINERS.items() if issubclass(kind, base)), None)


def _call_special(target: Any, name: str, args: list[Any]) -> Any:
    # `type(Color).__iter__` is the metaclass's, as is the method that `iter(Color)` calls.
    return getattr(type(target), name)(target, *args)


def _parts_of_exception(error: BaseException) -> tuple[Any, ...]:
    given: Any = error.args
    with suppress(Exception):
        given = tuple(error.__reduce__()[1])
    return given, error.args, tuple(forms.fields_of(error))
