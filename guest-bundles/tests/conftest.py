"""Tests of the guest `analysis`. `scripts/test-wheel` runs them where its bundle is built."""

import pytest

import wardian


@pytest.fixture(scope="session")
def box():
    return wardian.Sandbox("analysis")
