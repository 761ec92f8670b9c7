"""Builds the optional guests: the default guest's CPython, with native packages linked in."""
