"""The command behind `scripts/release`."""

from __future__ import annotations

import argparse
import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from . import guests, licences, wheels
from .tools import DIST, ROOT, Machine, empty_folder, run, version

_ARCHITECTURES = "x86_64", "aarch64"
_GUESTS = "analysis", "science", "unix"


def archive(machine: Machine, compiled: Path, notices: Path) -> Path:
    folder = empty_folder(f"wardian-{version()}-{machine.architecture}-linux")
    shutil.copytree(compiled, folder, dirs_exist_ok=True)
    for file in machine.built / "wardian", ROOT / "README.md":
        shutil.copy(file, folder)
    shutil.copytree(ROOT / "docs", folder / "docs")
    licences.copy_all(notices, folder)
    packed = DIST / f"{folder.name}.tar.gz"
    with tarfile.open(packed, "w:gz", compresslevel=6) as tar:
        tar.add(folder, folder.name, filter=_owned_by_root)
    return packed


def _owned_by_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    """Root's `tar` keeps owners, and whoever has the builder's id could then change the code."""
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "root", "root"
    entry.mode = 0o755 if entry.mode & 0o100 else 0o644
    return entry


def npm_package(compiled: dict[Machine, Path], notices: Path) -> Path:
    folder, source = empty_folder("npm"), ROOT / "bindings/node"
    run("tsc", "--outDir", folder / "build", cwd=source)
    for machine, code in compiled.items():
        native = shutil.copytree(code, folder / "native" / machine.node_name)
        shutil.copy(machine.built / "libwardian_node.so", native / "wardian.node")
    shutil.copy(source / "package.json", folder)
    shutil.copy(ROOT / "docs/node.md", folder / "README.md")
    licences.copy_all(notices, folder)
    return DIST / run("npm", "pack", "--silent", "--pack-destination", DIST, cwd=folder).strip()


def sources_of_unix() -> Path:
    """What the GPL asks to be offered beside that bundle."""
    folder = empty_folder(f"wardian-unix-sources-{version()}")
    run("scripts/build-guest", "unix", "--sources", folder)
    run("git", "archive", "--output", folder / f"wardian-{version()}.tar.gz", "HEAD")
    shutil.copy(ROOT / "guest-bundles/unix/SOURCES.txt", folder / "README.txt")
    packed = DIST / f"{folder.name}.tar"
    with tarfile.open(packed, "w") as tar:
        tar.add(folder, folder.name, filter=_owned_by_root)
    return packed


def checksums(files: list[Path]) -> Path:
    lines = [f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in files]
    (DIST / "SHA256SUMS").write_text("".join(lines))
    return DIST / "SHA256SUMS"


def build(machines: list[Machine]) -> list[Path]:
    DIST.mkdir(exist_ok=True)
    for machine in machines:
        machine.build("cargo", "build", "--release", "--locked", "-pwardian-cli", "-pwardian-node")
    compiled = {machine: machine.compile_guest("default") for machine in machines}
    notices = licences.gather(machines[0])
    files = [wheels.sdist(), npm_package(compiled, notices)]
    for machine, code in compiled.items():
        files += archive(machine, code, notices), wheels.library(machine, code, notices)
    run("scripts/build-guest", "unix", "--no-wheel")
    files += [package for name in _GUESTS for package in guests.packages(name, machines)]
    files.append(sources_of_unix())
    return [*sorted(files), checksums(sorted(files))]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/release", description="Builds a release.")
    parser.add_argument("architectures", nargs="*", default=["x86_64"], help="x86_64, aarch64")
    architectures = parser.parse_args().architectures
    if unknown := set(architectures) - set(_ARCHITECTURES):
        parser.error(f"there is no build for {unknown.pop()}")
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit("a release is built on x86-64 Linux")
    if "aarch64" in architectures and not shutil.which("qemu-aarch64"):
        sys.exit("aarch64 needs the packages qemu-user and libc6-arm64-cross")
    # Shipped code that others can write to would not be loaded.
    os.umask(0o022)
    try:
        files = build([Machine(name) for name in _ARCHITECTURES if name in architectures])
    except subprocess.CalledProcessError as error:
        sys.exit(f"cannot build the release: {error}")
    for file in files:
        print(f"{file.stat().st_size / 2**20:6.1f} MiB  {file.relative_to(ROOT)}")


main()
