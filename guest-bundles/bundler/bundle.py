"""Writes a guest's bundle, and the wheel that carries it. `docs/architecture.md` has the format."""

from __future__ import annotations

import base64
import hashlib
import json
import re
import struct
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from .wasm import Module

ROOT = Path(__file__).parent.parent.parent

_MAGIC, _VERSION, _PROTOCOL = b"wardian guest\r\n\0", 1, 1
_METADATA = """\
Metadata-Version: 2.4
Name: wardian-{name}
Version: {version}
Summary: Wardian's guest `{name}`: {packages}, built for its sandbox
Requires-Python: >=3.10
Requires-Dist: wardian>={version}
"""
_WHEEL = "Wheel-Version: 1.0\nGenerator: wardian\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


class Contents(NamedTuple):
    module: Path
    library: Path
    about: Mapping[str, object]
    """What its manifest says that depends on its kind."""
    packages: list[str]
    licences: Mapping[str, Path]
    """The notices that its wheel carries, by their names there."""


def write(contents: Contents, folder: Path) -> Path:
    """Takes the place of the folder's earlier bundles."""
    module, library = contents.module.read_bytes(), contents.library.read_bytes()
    manifest = {
        "sha256": hashlib.sha256(module + library).hexdigest(),
        **contents.about,
        "protocol": _PROTOCOL,
        "table_elements": Module(module).table_elements(),
        "features": ["exceptions"],
        "packages": contents.packages,
        "module_bytes": len(module),
        "library_bytes": len(library),
    }
    text = json.dumps(manifest, indent=1).encode()
    bundle = folder / f"{hashlib.sha256(text).hexdigest()[:32]}.guest"
    folder.mkdir(parents=True, exist_ok=True)
    # Renamed into place, since a running process may have the old one mapped.
    with (unfinished := bundle.with_suffix(".part")).open("wb") as file:
        file.writelines([_MAGIC, struct.pack("<II", _VERSION, len(text)), text, module, library])
    unfinished.rename(bundle)
    for earlier in set(folder.glob("*.guest")) - {bundle}:
        earlier.unlink()
    return bundle


def write_wheel(name: str, bundle: Path, contents: Contents) -> Path:
    version = re.findall(r'(?m)^version = "(.+)"', (ROOT / "Cargo.toml").read_text())[0]
    info = f"wardian_{name}-{version}.dist-info"
    notices = {"LICENSE": ROOT / "LICENSE", "NOTICE": ROOT / "NOTICE", **contents.licences}
    metadata = _METADATA.format(name=name, version=version, packages=", ".join(contents.packages))
    files = {
        f"wardian_{name}/__init__.py": f'"""Holds the guest `{name}`."""\n'.encode(),
        f"wardian_{name}/{name}/{bundle.name}": bundle.read_bytes(),
        **{f"{info}/licenses/{title}": file.read_bytes() for title, file in notices.items()},
        f"{info}/METADATA": "".join(
            [metadata, *(f"License-File: {n}\n" for n in notices)]
        ).encode(),
        f"{info}/WHEEL": _WHEEL.encode(),
    }
    record = "".join(f"{path},sha256={_digest(data)},{len(data)}\n" for path, data in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    wheel = ROOT / f"dist/wardian_{name}-{version}-py3-none-any.whl"
    wheel.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, data in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return wheel


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
