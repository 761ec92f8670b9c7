"""What every package's build needs."""

from __future__ import annotations

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
DIST = ROOT / "dist"
_STAGE = ROOT / "target/release-stage"


def run(*command: str | Path, cwd: Path = ROOT) -> str:
    return subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, text=True, check=True).stdout


def version() -> str:
    """The crates', which `runtime/tests/test_packaging.py` holds equal to this one."""
    return str(json.loads((ROOT / "bindings/node/package.json").read_text())["version"])


def empty_folder(name: str) -> Path:
    shutil.rmtree(_STAGE / name, ignore_errors=True)
    (_STAGE / name).mkdir(parents=True)
    return _STAGE / name


@dataclass(frozen=True)
class Machine:
    architecture: str

    @property
    def target(self) -> str:
        return f"{self.architecture}-unknown-linux-gnu"

    @property
    def wheel_tag(self) -> str:
        return f"manylinux_2_28_{self.architecture}"

    @property
    def node_name(self) -> str:
        return {"x86_64": "linux-x64", "aarch64": "linux-arm64"}[self.architecture]

    @property
    def built(self) -> Path:
        return ROOT / "target" / self.target / "release"

    def build(self, *command: str | Path) -> None:
        run("scripts/cross", self.target, *command)

    def wardian(self, *arguments: str | Path) -> str:
        """Runs the command that has been built for it."""
        emulator = ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu")
        before = emulator if self.architecture == "aarch64" else ()
        return run(*before, self.built / "wardian", *arguments)

    def compile_guest(self, policy: str) -> Path:
        """Gives a folder whose contents go beside the library."""
        folder = empty_folder(f"{policy}-{self.architecture}")
        self.wardian("prepare", "--policy", policy, "--ship", folder)
        return folder
