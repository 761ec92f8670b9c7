import product
import pytest


def pytest_addoption(parser):
    parser.addoption("--runs", type=int, default=30_000, help="how many runs the load tests make")


@pytest.fixture
def runs(request):
    return request.config.getoption("--runs")


@pytest.fixture(autouse=True)
def temp(tmp_path, monkeypatch):
    """The product's temp folder. The test works in the folder above it."""
    (tmp_path / "temp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temp"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "temp"


@pytest.fixture(scope="session", autouse=True)
def warm_cache():
    assert product.run("prepare").returncode == 0
