"""Wardian's prelude: the Python side of the guest. It is a convenience, never a boundary."""

import sys


def adapt_module(name: str, adapter: str) -> None:
    """The last line of each standard module that has a file in `adapt/`."""
    __import__(f"_wardian.adapt.{adapter}", fromlist=["adapt"]).adapt(sys.modules[name])
