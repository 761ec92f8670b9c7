"""The bytes that start a program, and those that it starts with. See `docs/architecture.md`."""

import json
import os
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import children

_RESOURCES = 16
_HEAD = struct.Struct(f"<4I{2 * _RESOURCES}q")
_ADDED_BY_THE_HOST = struct.Struct("<2Q2I")
_NO_LIMIT = [-1, -1]


@dataclass
class Invocation:
    arguments: list[str]
    environment: dict[str, str]
    folder: str
    mask: int
    """A negative one is inherited."""
    descriptors: Mapping[int, int]
    """This process's for each of the child's."""

    def encode(self, path: str) -> tuple[bytes, bytes]:
        if (mask := self.mask) < 0:
            os.umask(mask := os.umask(0))
        limits = [children.own_limits.get(resource, _NO_LIMIT) for resource in range(_RESOURCES)]
        inverted = [~limit for pair in limits for limit in pair]
        head = _HEAD.pack(mask, len(self.arguments), len(self.environment), 0, *inverted)
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        texts = "\0".join([path, self.folder, *self.arguments, *variables, ""])
        pairs = b"".join([struct.pack("<ii", *pair) for pair in self.descriptors.items()])
        return head + os.fsencode(texts), pairs


@dataclass
class Inheritance:
    """What a new interpreter takes over."""

    invocation: Invocation
    ignored_signals: list[int]
    limits: dict[int, list[int]]
    settings: dict[str, Any]

    @classmethod
    def decode(cls, message: bytes) -> "Inheritance":
        mask, argument_count, variable_count, _, *inverted = _HEAD.unpack_from(message)
        ignored, _, descriptor_count, _ = _ADDED_BY_THE_HOST.unpack_from(message, _HEAD.size)
        start = _HEAD.size + _ADDED_BY_THE_HOST.size
        descriptors = struct.unpack_from(f"<{descriptor_count}i", message, start)
        folder, *texts, settings = os.fsdecode(message[start + 4 * descriptor_count :]).split("\0")
        parts = [variable.partition("=") for variable in texts[argument_count:][:variable_count]]
        environment = {name: value for name, has_value, value in parts if name and has_value}
        own = {fd: fd for fd in descriptors}
        pairs = [[~inverted[2 * it], ~inverted[2 * it + 1]] for it in range(_RESOURCES)]
        return cls(
            Invocation(texts[:argument_count], environment, folder, mask, own),
            [signal for signal in range(ignored.bit_length()) if ignored >> signal & 1],
            {resource: pair for resource, pair in enumerate(pairs) if pair != _NO_LIMIT},
            json.loads(settings) if settings else {},
        )
