"""Tells the library where the wheels of the optional guests are."""

from importlib.util import find_spec

from . import _native


def register() -> None:
    found = find_spec("wardian_analysis")
    for folder in (found.submodule_search_locations or ()) if found else ():
        _native.register_guests(folder)
