"""The stage that unpacks one of Debian's tarballs."""

from __future__ import annotations

import tarfile
import threading
from pathlib import Path

from recipe import cache, sources
from recipe.pins import Pin
from recipe.unpack import unpacked

# One apt serves them all.
_FETCHING = threading.Lock()


def source_of(pin: Pin) -> Path:
    def unpack(out: Path) -> None:
        with _FETCHING:
            archive = sources.fetch(pin)
        with tarfile.open(archive) as tarball:
            tarball.extractall(out)  # The hash has vouched for its member names.
        [top] = out.iterdir()
        top.rename(out / "top")

    if pin.origin != "debian":
        return unpacked(pin)
    return cache.stage(f"source-{pin.name}", unpack, *pin.hashes) / "top"
