"""Builds the packages that users install."""
