"""Gathers the notices of all that a build embeds. `NOTICE` has the overview."""

from __future__ import annotations

import json
import shutil
from collections import defaultdict
from pathlib import Path

from .tools import ROOT, Machine, empty_folder, run

_FRONT_ENDS = [f"--package=wardian-{name}" for name in ("cli", "python", "node")]
_NOTICES = ("licen", "copying", "notice", "copyright")


def gather(machine: Machine) -> Path:
    folder = empty_folder("licenses")
    (folder / "guest.txt").write_text(machine.wardian("licenses"))
    (folder / "crates.txt").write_text(_of_crates(machine))
    shutil.copy("/usr/share/common-licenses/LGPL-2.1", folder / "glibc.txt")
    return folder


def copy_all(licences: Path, package: Path) -> None:
    shutil.copytree(licences, package / "licenses")
    for name in ("LICENSE", "NOTICE"):
        shutil.copy(ROOT / name, package)


def _of_crates(machine: Machine) -> str:
    """Each different text once, under the crates that have it."""
    listing = "--edges=normal,no-proc-macro", "--prefix=none", f"--target={machine.target}"
    lines = run("cargo", "tree", "--locked", *listing, *_FRONT_ENDS).splitlines()
    linked = {tuple(line.split()[:2]) for line in lines}
    platform = f"--filter-platform={machine.target}"
    known = json.loads(run("cargo", "metadata", "--locked", "--format-version=1", platform))
    owners: defaultdict[str, list[str]] = defaultdict(list)
    for crate in known["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            files = sorted(Path(crate["manifest_path"]).parent.iterdir())
            notices = [it for it in files if it.is_file() and it.name.lower().startswith(_NOTICES)]
            texts = [notice.read_text(errors="replace").strip() for notice in notices]
            for text in texts or [
                f"These crates have no notice. They are under {crate['license']}."
            ]:
                owners[text].append(f"{crate['name']} {crate['version']}")
    return "".join(
        f"===== {', '.join(names)} =====\n\n{text}\n\n" for text, names in owners.items()
    )
