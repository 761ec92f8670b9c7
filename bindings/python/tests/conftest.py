import pytest

import wardian


@pytest.fixture(scope="session")
def sandbox():
    assert "site-packages" in wardian.__file__, "these tests are for the installed wheel"
    return wardian.Sandbox()
