"""The values that applications have go in as plain data."""

import enum
import uuid
from collections import ChainMap, UserList, UserString, deque, namedtuple
from dataclasses import dataclass
from datetime import date
from pathlib import PurePosixPath
from types import MappingProxyType

import pydantic
import pytest

import wardian

Colour = enum.Enum("Colour", {"RED": "red"})
Level = enum.IntEnum("Level", "LOW")


@dataclass(slots=True)
class Order:
    colour: Colour
    parts: object


class Customer(pydantic.BaseModel):
    id: uuid.UUID
    since: date
    password: str = pydantic.Field("secret", exclude=True)


NIL = "00000000-0000-0000-0000-000000000000"


@pytest.mark.parametrize(
    ("given", "plain"),
    [
        (Order(Colour.RED, deque([Level.LOW])), {"colour": "red", "parts": [1]}),
        (Customer(id=NIL, since=date.min), {"id": NIL, "since": date.min}),
        (namedtuple("Point", "x y")(1, PurePosixPath("a/b")), (1, "a/b")),
        (MappingProxyType({Colour.RED: range(2)}), {"red": [0, 1]}),
        (ChainMap({"a": UserList([UserString("b")])}), {"a": ["b"]}),
        ([{1: 2}.keys(), {1: 2}.values(), memoryview(b"x")], [[1], [2], b"x"]),
    ],
)
def test_as_inputs_and_as_results_of_functions(given, plain):
    box = wardian.Sandbox(functions={"get": lambda: given})
    assert box.eval("repr(x), repr(get())", x=given) == (repr(plain), repr(plain))


def test_what_has_no_plain_form_is_refused_by_name(sandbox):
    loop = Order(Colour.RED, None)
    loop.parts = loop
    for given, cause in [
        (loop, "contains itself"),
        (range(10**12), "must be a list"),
        (Order, "type cannot enter"),
        (pydantic.SecretStr("x"), "SecretStr cannot enter"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            sandbox.eval("x", x=given)
