"""The recipe's promises that a successful build does not show."""

import hashlib
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from recipe import cache, native, sources
from recipe.commands import BuildError
from recipe.pins import Pin

PIN = Pin("crates", "example", "1.0", (hashlib.sha256(b"genuine").hexdigest(),))


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("WARDIAN_BUILD_CACHE", str(tmp_path))
    monkeypatch.setenv("WARDIAN_SOURCES", str(tmp_path))


def test_a_named_folder_is_the_only_source(tmp_path):
    with pytest.raises(BuildError, match=r"has no example-1\.0\.crate"):
        sources.fetch(PIN)
    (tmp_path / "example-1.0.crate").write_bytes(b"genuine")
    assert sources.fetch(PIN).read_bytes() == b"genuine"


def test_a_wrong_hash_stops_the_build(tmp_path):
    (tmp_path / "example-1.0.crate").write_bytes(b"tampered")
    with pytest.raises(BuildError, match=f"but the pin is {PIN.hashes[0]}"):
        sources.fetch(PIN)


@pytest.mark.parametrize(("present", "missing"), [("make", "a C compiler"), ("cc", "`make`")])
def test_a_missing_tool_is_named(tmp_path, monkeypatch, present, missing):
    (tmp_path / present).symlink_to(sys.executable)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setattr(native, "unpacked", lambda pin: tmp_path)
    with pytest.raises(BuildError, match=missing):
        native.build()


def test_a_stage_is_built_once_for_the_same_inputs_even_at_the_same_time():
    built = []

    def build_locked(text):
        with cache.locked():
            return cache.stage("example", lambda out: built.append(out), text)

    with ThreadPoolExecutor(4) as pool:
        folders = list(pool.map(build_locked, ["one", "one", "two", "one"]))
    assert sorted(built) == sorted(set(folders))
    assert len(built) == 2


def test_an_interrupted_stage_starts_again_from_nothing():
    attempts = []

    def build(out):
        attempts.append(list(out.iterdir()))
        (out / "half").touch()
        if len(attempts) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.stage("example", build)
    cache.stage("example", build)
    assert attempts == [[], []]
