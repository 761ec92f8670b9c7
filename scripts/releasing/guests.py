"""An optional guest's packages, for pip and npm: its own, and one for each further piece."""

from __future__ import annotations

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import pieces, wheels
from .tools import DIST, ROOT, Machine, empty_folder, run, version


@dataclass(frozen=True)
class Piece:
    package: str
    file: Path
    folder: str
    """Where the library looks for it, below the folder of a package."""
    machine: Machine | None = None
    """What it is compiled for, if it is code."""

    def copy_to(self, top: Path) -> None:
        (top / self.folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(self.file, top / self.folder)


def packages(name: str, machines: list[Machine]) -> list[Path]:
    if subprocess.run([ROOT / "scripts/build-guest", name, "--check"], check=False).returncode:
        print(f"LEFT OUT: the guest `{name}`, which has not been built from these sources")
        return []
    run("scripts/build-guest", name)
    tree = wheels.unpacked(DIST / f"wardian_{name}-{version()}-py3-none-any.whl")
    [info], [bundle] = tree.glob("*.dist-info"), tree.glob("*/*/*.guest")
    outside = Path(shutil.move(bundle, empty_folder("bundle")))
    first, *later = pieces.cut(outside)
    own = Piece(f"wardian-{name}", first, name)
    others = [Piece(f"{own.package}-{at}", file, name) for at, file in enumerate(later, 2)]
    for machine in machines:
        [code] = machine.compile_guest(name).glob("compiled/*")
        package = f"{own.package}-{machine.node_name}"
        numbered = enumerate(pieces.cut(code), 1)
        others += [Piece(f"{package}-{at}", file, "compiled", machine) for at, file in numbered]

    own.copy_to(tree / f"wardian_{name}")
    metadata = (info / "METADATA").read_text()
    required = "".join(map(_requirement, others))
    (info / "METADATA").write_text(metadata.replace("Requires-Dist:", f"{required}Requires-Dist:"))
    made = [wheels.packed(tree), _npm_package(own, info, others)]
    for piece in others:
        made += _wheel(piece, name, info), _npm_package(piece, info, [])
    return made


def _requirement(piece: Piece) -> str:
    line = f"Requires-Dist: {piece.package}=={version()}"
    if piece.machine:
        line += f'; sys_platform == "linux" and platform_machine == "{piece.machine.architecture}"'
    return f"{line}\n"


def _wheel(piece: Piece, guest: str, info_of_guest: Path) -> Path:
    """It adds its file to the folder of the guest's own wheel."""
    tree = empty_folder("piece")
    piece.copy_to(tree / f"wardian_{guest}")
    info = tree / f"{piece.package.replace('-', '_')}-{version()}.dist-info"
    shutil.copytree(info_of_guest, info)
    lines = (info / "METADATA").read_text().splitlines(keepends=True)
    start = f"Metadata-Version: 2.4\nName: {piece.package}\nVersion: {version()}\n"
    notices = [line for line in lines if line.startswith("License-File:")]
    summary = f"Summary: A piece of wardian-{guest}, which installs it\n"
    (info / "METADATA").write_text("".join([start, summary, *notices]))
    return wheels.packed(tree)


def _npm_package(piece: Piece, info_of_guest: Path, needed: list[Piece]) -> Path:
    folder = empty_folder("piece")
    piece.copy_to(folder)
    shutil.copytree(info_of_guest / "licenses", folder / "licenses")
    manifest: dict[str, object] = {
        "name": piece.package,
        "version": version(),
        "description": "An optional guest of the package wardian, or a piece of one",
        "license": "SEE LICENSE IN licenses",
        "dependencies": {other.package: version() for other in needed if not other.machine},
        "optionalDependencies": {other.package: version() for other in needed if other.machine},
    }
    if piece.machine:
        system, _, processor = piece.machine.node_name.partition("-")
        manifest |= {"os": [system], "cpu": [processor]}
    (folder / "package.json").write_text(json.dumps(manifest, indent=2))
    return DIST / run("npm", "pack", "--silent", "--pack-destination", DIST, cwd=folder).strip()
