"""What is published holds all that building it reads, and the licence."""

import json
import os
import subprocess
import tarfile
import zlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
POLICIES = {f"policies/{file.name}" for file in ROOT.glob("policies/*.toml")}


def output(*command, cwd=ROOT):
    return subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("crate", "needed"),
    [
        ("wardian", {"NOTICE", "README.md"}),
        ("wardian-data", POLICIES),
        *((f"wardian-{name}", set()) for name in ("base", "vfs", "run", "wasm", "microvm")),
        *((f"wardian-{name}", set()) for name in ("formats", "upstream")),
        ("wardian-guest-python", {"NOTICE", "config.site", "training/profile.txt"}),
        ("wardian-guest-linux", {"runner.py", "finish_python.py", "agent/main.rs"}),
        ("wardian-server", {"src/openapi.json"}),
        ("wardian-cli", {"NOTICE"}),
    ],
)
def test_a_crate(crate, needed):
    files = output("cargo", "package", "--list", "--allow-dirty", "--package", crate).splitlines()
    assert {"LICENSE", *needed} <= set(files)


def test_the_sdist(tmp_path):
    output("maturin", "sdist", "--out", tmp_path)
    with tarfile.open(next(tmp_path.iterdir())) as sdist:
        files = {entry.name.partition("/")[2] for entry in sdist if entry.isfile()}
        sdist.extractall(tmp_path / "unpacked")
    policies = {f"crates/data/{name}" for name in POLICIES}
    assert policies and {"LICENSE", "NOTICE", *policies} <= files

    [source] = (tmp_path / "unpacked").iterdir()
    output("maturin", "pep517", "write-dist-info", "--metadata-directory", tmp_path, cwd=source)
    before, after = (set((at / "Cargo.lock").read_text().splitlines()) for at in (ROOT, source))
    assert {line for line in after - before if line.startswith("checksum")} == set()


def test_the_npm_package_has_the_crates_version():
    package = json.loads((ROOT / "bindings/node/package.json").read_text())
    assert output("cargo", "pkgid", "wardian").strip().endswith(f"@{package['version']}")


def test_a_file_is_cut_into_whole_pages_that_each_pack_small_enough(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from releasing.pieces import cut

    content = os.urandom(3 << 20) + bytes(20 << 20) + os.urandom(2 << 20) + b"end"
    (file := tmp_path / "a.guest").write_bytes(content)
    pieces = [piece.read_bytes() for piece in cut(file, largest_packed=5 << 19)]
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a.guest", "a.guest.2", "a.guest.3"]
    assert b"".join(pieces) == content
    assert max(len(zlib.compress(piece)) for piece in pieces) <= 5 << 19
    assert all(len(piece) % (64 << 10) == 0 for piece in pieces[:-1])
