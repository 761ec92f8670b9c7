"""A graph of values as JSON, which the standard library reads safely whoever wrote it.

A message is `[verb, items, nodes, changes]`. An item is a scalar, or `[index]` for an object. Each
node is one new object: `[tag, parts]`, with its contents last if it can change. An answer goes on
counting from its request's objects, and `changes` has the new contents of those.
"""

import json
import marshal
from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

from ..values import any_number_of_digits
from .forms import BY_TAG, INSTANCE, SCALARS, Form, form_of

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
_decode = json.JSONDecoder().decode


class References(Protocol):
    """For the objects that have no form, and stay where they are."""

    def describe(self, value: Any) -> tuple[str, Iterable[Any]]: ...
    def resolve(self, tag: str, parts: list[Any]) -> Any: ...


class Message(NamedTuple):
    verb: str
    values: list[Any]
    objects: list[Any]
    changeable: dict[int, tuple[Form, list[Any]]]
    """By index, with the contents as they were sent."""

    def as_pattern(self) -> Any:
        return self.verb, *self.values


NO_REQUEST = Message("", [], [], {})


class Writer:
    def __init__(self, references: References, request: Message) -> None:
        self._references, self._request = references, request
        self._objects = list(request.objects)
        self._indices = {id(value): index for index, value in enumerate(self._objects)}
        self._nodes: list[list[Any]] = []
        self._unfilled: list[tuple[int, Form, list[Any]]] = []

    def write(self, verb: str, values: list[Any]) -> tuple[bytes, Message]:
        items, changes = self._items(values), self._changes()
        changeable = {}
        # The list grows meanwhile, so that a long chain needs no recursion.
        for index, form, node in self._unfilled:
            node.append(self._contents(index, form))
            changeable[index] = form, node[-1]
        whole = [verb, items, self._nodes, changes]
        try:
            text = _encode(whole)
        except ValueError:
            with any_number_of_digits():
                text = _encode(whole)
        sent = Message(verb, values, self._objects, changeable)
        return text.encode(errors="surrogatepass"), sent

    def _changes(self) -> list[Any]:
        changes = []
        for index, (form, before) in self._request.changeable.items():
            now = self._contents(index, form)
            # To `==`, 1 is the same as 1.0.
            if marshal.dumps(now, 2) != marshal.dumps(before, 2):
                changes.append([index, now])
        return changes

    def _contents(self, index: int, form: Form) -> list[Any]:
        assert form.contents
        return self._items(form.contents(self._objects[index]))

    def _items(self, values: Iterable[Any]) -> list[Any]:
        items = list(values)
        if SCALARS.issuperset(map(type, items)):
            return items
        return [item if type(item) in SCALARS else [self._index(item)] for item in items]

    def _index(self, value: Any) -> int:
        if (known := self._indices.get(id(value))) is not None:
            return known
        kind: Any = type(value)
        form = form_of(kind)
        tag, parts = (form.tag, form.parts(value)) if form else self._references.describe(value)
        node = [tag, self._items(parts)]
        index = self._indices[id(value)] = len(self._objects)
        self._objects.append(value)
        self._nodes.append(node)
        if form and form.contents:
            self._unfilled.append((index, form, node))
        return index


def parse(data: bytes) -> Any:
    text = data.decode(errors="surrogatepass")
    try:
        return _decode(text)
    except ValueError:
        with any_number_of_digits():
            return _decode(text)


def read(parsed: Any, references: References, request: Message) -> Message:
    """Also makes the changes, to nothing but the objects that `request` has sent."""
    verb, items, nodes, changes = parsed
    objects = list(request.objects)

    def values_of(items: list[Any]) -> list[Any]:
        if list not in map(type, items):
            return list(items)
        return [objects[item[0]] if type(item) is list else item for item in items]

    changeable = {}
    for tag, parts, *rest in nodes:
        form = BY_TAG.get(tag)
        if form and form.fill:
            changeable[len(objects)] = form, rest[0]
        given = values_of(parts)
        objects.append(form.make(*given) if form else references.resolve(tag, given))
    changed = {index: (request.changeable[index][0], now) for index, now in changes}
    # An instance needs its fields before a set can hash it, and an array its items' lists.
    for index, (form, contents) in sorted((changeable | changed).items(), key=_order_of_filling):
        assert form.fill
        form.fill(objects[index], values_of(contents))
    return Message(verb, values_of(items), objects, changeable)


def _order_of_filling(entry: tuple[int, tuple[Form, Any]]) -> int:
    form = entry[1][0]
    return 0 if form is INSTANCE or form.tag == "list" else 1
