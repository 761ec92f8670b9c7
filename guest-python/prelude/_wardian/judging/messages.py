"""A graph of values as JSON, which the standard library reads safely whoever wrote it.

A message is `[verb, items, nodes, changes, unused]`. An item is a scalar, `[index]` for an object
of this message, or `[number, 0]` for one that is shared. An answer goes on counting from its
request's objects. Each node is one new object: `[tag, parts]`, and then its number if it can
change. `changes` has the contents of those, and the new contents of any other that is shared.

A side may have to ask something while it reads, such as a handle's class. What is shared is then
half made, so that request and its answer leave it alone, and have `null` for `unused`.
"""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

from ..values import any_number_of_digits
from .forms import BY_TAG, INSTANCE, SCALARS, Form, form_of
from .shared import Entry, Shared

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
_decode = json.JSONDecoder().decode


class References(Protocol):
    """For the objects that have no form, and stay where they are."""

    shared: Shared

    def describe(self, value: Any) -> tuple[str, Iterable[Any]]: ...
    def resolve(self, tag: str, parts: list[Any]) -> Any: ...


class Message(NamedTuple):
    verb: str
    values: list[Any]
    objects: list[Any]
    is_an_aside: bool = False

    def as_pattern(self) -> Any:
        return self.verb, *self.values


NO_REQUEST = Message("", [], [])


class Writer:
    def __init__(self, references: References, request: Message) -> None:
        self._references, self._shared = references, references.shared
        self._objects = list(request.objects)
        self._indices = {id(value): index for index, value in enumerate(self._objects)}
        self._nodes: list[list[Any]] = []
        self._unsent: list[tuple[int, Entry]] = []
        self._is_an_aside = request.is_an_aside or self._shared.readers > 0

    def write(self, verb: str, values: list[Any]) -> tuple[bytes, Message]:
        if not self._is_an_aside:
            self._unsent += self._shared.changed()
        items = self._items(values)
        # The list grows meanwhile, so that a long chain needs no recursion.
        changes = [[number, self._items(entry.contents)] for number, entry in self._unsent]
        self._note_as_sent()
        unused = None if self._is_an_aside else self._shared.forget_unused()
        whole = [verb, items, self._nodes, changes, unused]
        try:
            text = _encode(whole)
        except ValueError:
            with any_number_of_digits():
                text = _encode(whole)
        return text.encode(errors="surrogatepass"), Message(verb, values, self._objects)

    def _note_as_sent(self) -> None:
        for number, entry in self._unsent:
            self._shared.note(number, entry)
        self._unsent.clear()

    def _items(self, values: Iterable[Any]) -> list[Any]:
        items = list(values)
        if SCALARS.issuperset(map(type, items)):
            return items
        return [item if type(item) in SCALARS else self._reference(item) for item in items]

    def _reference(self, value: Any) -> list[int]:
        if (known := self._indices.get(id(value))) is not None:
            return [known]
        if (number := self._shared.number_of(value)) is not None:
            return [number, 0]
        kind: Any = type(value)
        form = form_of(kind)
        tag, parts = (form.tag, form.parts(value)) if form else self._references.describe(value)
        node: list[Any] = [tag, self._items(parts)]
        index = self._indices[id(value)] = len(self._objects)
        self._objects.append(value)
        self._nodes.append(node)
        if form and form.contents:
            node.append(next(self._shared.new_numbers))
            self._unsent.append((node[-1], Entry.of(value, form)))
        return [index]


def parse(data: bytes) -> Any:
    text = data.decode(errors="surrogatepass")
    try:
        return _decode(text)
    except ValueError:
        with any_number_of_digits():
            return _decode(text)


def read(parsed: Any, references: References, request: Message) -> Message:
    """Also makes the changes, to nothing but the objects that are shared."""
    references.shared.readers += 1
    try:
        return _read(parsed, references, request)
    finally:
        references.shared.readers -= 1


def _read(parsed: Any, references: References, request: Message) -> Message:
    verb, items, nodes, changes, unused = parsed
    objects, shared = list(request.objects), references.shared

    def object_of(item: list[int]) -> Any:
        return objects[item[0]] if len(item) == 1 else shared.entries[item[0]].value

    def values_of(items: list[Any]) -> list[Any]:
        if list not in map(type, items):
            return list(items)
        return [object_of(item) if type(item) is list else item for item in items]

    for tag, parts, *number in nodes:
        form = BY_TAG.get(tag)
        given = values_of(parts)
        objects.append(form.make(*given) if form else references.resolve(tag, given))
        if form and form.fill:
            shared.note(number[0], Entry(objects[-1], form, []))
    # An instance needs its fields before a set can hash it, and an array its items' lists.
    for number, contents in sorted(changes, key=lambda it: _is_late(shared.entries[it[0]].form)):
        value, form, _ = shared.entries[number]
        assert form.fill
        form.fill(value, values_of(contents))
        shared.entries[number] = Entry.of(value, form)
    message = Message(verb, values_of(items), objects, is_an_aside=unused is None)
    for number in unused or ():
        shared.forget(number)
    return message


def _is_late(form: Form) -> bool:
    return form is not INSTANCE and form.tag != "list"
