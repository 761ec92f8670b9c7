"""The recipe's promises that a successful build does not show."""

import hashlib
import json
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from recipe import cache, native, profile, progress, sources
from recipe.commands import BuildError
from recipe.pins import Pin

PIN = Pin("crates", "example", "1.0", (hashlib.sha256(b"genuine").hexdigest(),))


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("WARDIAN_BUILD_CACHE", str(tmp_path))
    monkeypatch.setenv("WARDIAN_SOURCES", str(tmp_path))


def test_the_profile_was_trained_on_this_interpreter():
    first_line = profile.TEXT.read_text(encoding="utf-8").partition("\n")[0]
    assert first_line == profile.origin(), "run `python3 -m recipe train`; see docs/building.md"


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


def test_a_long_stage_says_on_the_terminal_that_it_goes_on(tmp_path, monkeypatch):
    terminal = tmp_path / "terminal"
    terminal.touch()
    monkeypatch.setattr(progress, "_TERMINAL", terminal)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0.01)

    def build(out):
        for _ in range(3000):
            if terminal.read_text().count("Guest example") >= 2:
                return
            time.sleep(0.01)

    cache.stage("example", build)
    assert terminal.read_text().count("Guest example: 0:") >= 2


def fake_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize("holder", ["environment", "isolation", "base", None])
def test_pip_is_found_wherever_an_installer_leaves_it(tmp_path, monkeypatch, holder):
    def python(path, condition):
        return fake_program(tmp_path / path, f'{condition} && echo "$@" >>{tmp_path}/log')

    # As under build isolation, where the recipe's own process cannot import it.
    monkeypatch.setitem(sys.modules, "pip", None)
    monkeypatch.setenv("PYTHONPATH", "overlay")
    condition = {"environment": '[ -z "$PYTHONPATH" ]', "isolation": '[ "$PYTHONPATH" = overlay ]'}
    monkeypatch.setattr(sys, "executable", python("venv/python", condition.get(holder, "false")))
    python("base/bin/python3", "true" if holder == "base" else "false")
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path / "base"))
    if holder:
        sources._download_wheel(PIN, tmp_path)
        assert (tmp_path / "log").read_text().endswith("example==1.0\n")
    else:
        with pytest.raises(BuildError, match="pip is needed"):
            sources._download_wheel(PIN, tmp_path)


def test_only_repositories_that_may_be_debian_are_tried(tmp_path, monkeypatch):
    targets = [
        "https://vendor.example/linux/debian/ stable bookworm",
        "https://proxy.example/debian-remote/ main bookworm",
        "https://mirror.example/debian-security/ main bookworm-security",
        "https://mirror.example/debian/ main bookworm",
    ]
    fake_program(tmp_path / "apt-get", "\n".join(f"echo {target}" for target in targets))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sources, "_DEBIAN_KEYRING", tmp_path)
    assert sources._debian_mirrors() == [
        "https://mirror.example/debian",
        "https://proxy.example/debian-remote",
    ]


def test_cargo_watches_everything_that_the_recipe_reads():
    crate = Path(__file__).parent.parent
    watched = re.search(r"for input in (\[.*\])", (crate / "build.rs").read_text())[1]
    cargos_own = {"Cargo.toml", "build.rs", "src", "tests", "LICENSE", "NOTICE"}
    assert set(json.loads(watched)) == {entry.name for entry in crate.iterdir()} - cargos_own
