"""The Python packages."""

from __future__ import annotations

import shutil
from pathlib import Path

from .tools import DIST, Machine, empty_folder, run, version


def sdist() -> Path:
    run("maturin", "sdist", "--out", DIST)
    return DIST / f"wardian-{version()}.tar.gz"


def library(machine: Machine, compiled: Path, licences: Path) -> Path:
    plain = empty_folder("plain-wheel")
    # maturin refuses a library that needs a later glibc, or anything else that manylinux lacks.
    audit = "--compatibility=manylinux_2_28", "--auditwheel=check"
    machine.build("maturin", "build", "--locked", f"--target={machine.target}", *audit, "-o", plain)
    tree = unpacked(next(plain.iterdir()))
    shutil.copytree(compiled, tree / "wardian", dirs_exist_ok=True)
    [info] = tree.glob("*.dist-info")
    shutil.copytree(licences, info / "licenses", dirs_exist_ok=True)
    listed = "".join(f"License-File: {file.name}\n" for file in sorted(licences.iterdir()))
    metadata = (info / "METADATA").read_text()
    (info / "METADATA").write_text(metadata.replace("License-File:", f"{listed}License-File:", 1))
    return packed(tree)


def unpacked(wheel: Path) -> Path:
    folder = empty_folder("unpacked-wheel")
    run("wheel", "unpack", "--dest", folder, wheel)
    return next(folder.iterdir())


def packed(tree: Path) -> Path:
    folder = empty_folder("packed-wheel")
    run("wheel", "pack", "--dest-dir", folder, tree)
    [wheel] = folder.iterdir()
    return Path(shutil.move(wheel, DIST / wheel.name))
