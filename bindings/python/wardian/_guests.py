"""Tells the library where the wheels of the optional guests are."""

from importlib.util import find_spec

from . import _native


def register() -> None:
    for found in filter(None, map(find_spec, ("wardian_analysis", "wardian_science"))):
        for folder in found.submodule_search_locations or ():
            _native.register_guests(folder)
