"""The lists, dicts and their like of which both sides have a copy. Each message has their changes.

So they behave as one object, until either side no longer holds its copy.
"""

import operator
import sys
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from .forms import Form

# By its entry, and as the argument of `getrefcount`.
_OUR_REFERENCES = 2


class Entry(NamedTuple):
    value: Any
    form: Form
    contents: list[Any]
    """As the other side knows them."""

    @classmethod
    def of(cls, value: Any, form: Form) -> "Entry":
        assert form.contents
        return cls(value, form, list(form.contents(value)))

    def is_like(self, other: "Entry") -> bool:
        """By identity, since 1 equals 1.0."""
        are_same = map(operator.is_, self.contents, other.contents)
        return len(self.contents) == len(other.contents) and all(are_same)


class Shared:
    def __init__(self, first_number: int) -> None:
        """One side gives out the even numbers, and the other the odd ones."""
        self.entries: dict[int, Entry] = {}
        self.new_numbers = count(first_number, 2)
        self.readers = 0
        self._numbers: dict[int, int] = {}

    def number_of(self, value: object) -> int | None:
        return self._numbers.get(id(value))

    def note(self, number: int, entry: Entry) -> None:
        if earlier := self.entries.get(number):
            self._numbers.pop(id(earlier.value), None)
        self.entries[number] = entry
        self._numbers[id(entry.value)] = number

    def forget(self, number: int) -> None:
        if entry := self.entries.pop(number, None):
            self._numbers.pop(id(entry.value), None)

    def changed(self) -> Iterator[tuple[int, Entry]]:
        for number, before in self.entries.items():
            now = Entry.of(before.value, before.form)
            if not now.is_like(before):
                yield number, now

    def forget_unused(self) -> list[int]:
        """A container comes before what it holds, and so one pass frees a whole chain."""
        unused = []
        for number in list(self.entries):
            if sys.getrefcount(self.entries[number].value) <= _OUR_REFERENCES:
                self.forget(number)
                unused.append(number)
        return unused
