"""Tests of an optional guest. `scripts/test-wheel` runs them for each one that is built."""

import os

import pytest

import wardian


@pytest.fixture(scope="session")
def guest():
    return os.environ.get("GUEST", "analysis")


@pytest.fixture(scope="session")
def box(guest):
    return wardian.Sandbox(guest)
