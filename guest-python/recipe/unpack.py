"""The stage that unpacks one pinned archive."""

from __future__ import annotations

import tarfile
import zipfile
from pathlib import Path

from . import cache, sources
from .pins import Pin


def unpacked(pin: Pin) -> Path:
    """A folder with the archive's files, without a tarball's top-level folder."""

    def build(out: Path) -> None:
        archive = sources.fetch(pin)
        if pin.origin == "pypi":
            with zipfile.ZipFile(archive) as wheel:
                wheel.extractall(out)
        else:
            with tarfile.open(archive) as tarball:
                tarball.extractall(out)  # The hash has vouched for its member names.
            top = out / f"{pin.name}-{pin.version}"
            for entry in top.iterdir():
                entry.rename(out / entry.name)
            top.rmdir()

    return cache.stage(f"source-{pin.name}", build, *pin.hashes)
