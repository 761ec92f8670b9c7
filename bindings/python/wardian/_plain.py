"""The values that applications have, as plain data that can enter the sandbox."""

import dataclasses
import os
from collections import UserString
from collections.abc import Mapping, MappingView, Sequence, ValuesView
from collections.abc import Set as AbstractSet
from enum import Enum
from typing import Any
from uuid import UUID

# A range or a lazy sequence can claim any length at no cost.
_MOST_COMPUTED_ITEMS = 2**24


def plainer(value: Any) -> object:
    """One step plainer; its parts may need more. Raises `TypeError` if there is no such form."""
    kind = type(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, (UUID, UserString)):
        return str(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
    # A model's own dump leaves out the fields that it marks as excluded.
    if hasattr(kind, "model_dump"):
        return value.model_dump()
    if hasattr(kind, "__fields__") and hasattr(kind, "dict"):
        return value.dict()
    if isinstance(value, memoryview):
        return value.tobytes()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (Sequence, ValuesView, AbstractSet)):
        if len(value) > _MOST_COMPUTED_ITEMS:
            raise ValueError(
                f"a {kind.__name__} of over {_MOST_COMPUTED_ITEMS} items must be a list"
            )
        return list(value) if isinstance(value, (Sequence, MappingView)) else set(value)
    raise TypeError(
        f"the type {kind.__name__} cannot enter the sandbox; give numbers, text, bytes, dates, "
        "arrays, DataFrames, dataclasses, or lists, tuples, sets and dicts of them"
    )
