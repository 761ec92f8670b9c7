"""Tells the library where the optional guests are, and the code that was compiled ahead of time."""

from importlib.util import find_spec

from . import _native

_PACKAGES = ("wardian", "wardian_analysis", "wardian_science", "wardian_unix")


def register() -> None:
    for found in filter(None, map(find_spec, _PACKAGES)):
        for folder in found.submodule_search_locations or ():
            _native.register_guests(folder)
            # Any folder of that name would pass for a namespace package.
            if found.origin:
                _native.register_shipped(folder, _native.__file__)
