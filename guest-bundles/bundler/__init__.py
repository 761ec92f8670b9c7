"""Builds the optional guests: CPython as the default guest has it, with native packages linked in."""
