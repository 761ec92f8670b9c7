"""The Python packages."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path

from .tools import DIST, ROOT, Machine, empty_folder, run, version

# PyPI refuses a larger file, unless a project has been granted more.
_LARGEST_WHEEL = 100 * 2**20


def sdist() -> Path:
    run("maturin", "sdist", "--out", DIST)
    return DIST / f"wardian-{version()}.tar.gz"


def library(machine: Machine, compiled: Path, licences: Path) -> Path:
    plain = empty_folder("plain-wheel")
    # maturin refuses a library that needs a later glibc, or anything else that manylinux lacks.
    audit = "--compatibility=manylinux_2_28", "--auditwheel=check"
    machine.build("maturin", "build", "--locked", f"--target={machine.target}", *audit, "-o", plain)
    tree = _unpacked(next(plain.iterdir()))
    shutil.copytree(compiled, tree / "wardian", dirs_exist_ok=True)
    [info] = tree.glob("*.dist-info")
    shutil.copytree(licences, info / "licenses", dirs_exist_ok=True)
    listed = "".join(f"License-File: {file.name}\n" for file in sorted(licences.iterdir()))
    metadata = (info / "METADATA").read_text()
    (info / "METADATA").write_text(metadata.replace("License-File:", f"{listed}License-File:", 1))
    return _packed(tree)


def guest(name: str, machines: list[Machine]) -> list[Path]:
    """One wheel for any machine, and one with compiled code for each of these that it fits."""
    if subprocess.run([ROOT / "scripts/build-guest", name, "--check"], check=False).returncode:
        print(f"LEFT OUT: the guest `{name}`, which has not been built from these sources")
        return []
    run("scripts/build-guest", name)
    wheels = [DIST / f"wardian_{name}-{version()}-py3-none-any.whl"]
    for machine in machines:
        tree = _unpacked(wheels[0])
        shutil.copytree(machine.compile_guest(name), tree / f"wardian_{name}", dirs_exist_ok=True)
        [tags] = tree.glob("*.dist-info/WHEEL")
        tags.write_text(tags.read_text().replace("none-any", f"none-{machine.wheel_tag}"))
        wheel = _packed(tree)
        if (size := wheel.stat().st_size) <= _LARGEST_WHEEL:
            wheels.append(wheel)
        else:
            print(f"LEFT OUT: {wheel.name}, which would have {size >> 20} MiB")
            wheel.unlink()
    return wheels


def _unpacked(wheel: Path) -> Path:
    folder = empty_folder("unpacked-wheel")
    run("wheel", "unpack", "--dest", folder, wheel)
    return next(folder.iterdir())


def _packed(tree: Path) -> Path:
    folder = empty_folder("packed-wheel")
    run("wheel", "pack", "--dest-dir", folder, tree)
    [wheel] = folder.iterdir()
    return Path(shutil.move(wheel, DIST / wheel.name))
