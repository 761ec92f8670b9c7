"""The recipe's command line."""

from __future__ import annotations

import argparse
import hashlib
import shutil
import sys
from pathlib import Path

from . import cache, link, pins, sources, stages, stdlib
from .commands import BuildError
from .unpack import unpacked


def build(out: Path) -> None:
    build_python, toolchain, tree, optimized = stages.interpreter()
    wasm = link.build(toolchain, tree, optimized) / "guest.wasm"
    library = stdlib.build(build_python, tree) / "library.pack"
    shutil.copy(wasm, out)
    shutil.copy(library, out)
    digest = hashlib.sha256(wasm.read_bytes() + library.read_bytes())
    (out / "digest").write_text(digest.hexdigest())
    (out / "stack_bytes").write_text(str(link.STACK_BYTES))
    (out / "version").write_text(pins.CPYTHON.version)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m recipe")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("build", help="build the guest").add_argument("folder", type=Path)
    commands.add_parser("fetch", help="collect the sources").add_argument("folder", type=Path)
    commands.add_parser("source", help="print the folder that holds CPython's source")
    commands.add_parser("train", help="make the profile again")
    args = parser.parse_args()
    with cache.locked():
        if args.command == "source":
            print(unpacked(pins.CPYTHON))
            return
        if args.command == "train":
            # Only this command needs a package that is not in the standard library.
            from .train import train

            train(*stages.configured()[1:])
            return
        args.folder.mkdir(parents=True, exist_ok=True)
        if args.command == "build":
            build(args.folder)
        else:
            for pin in pins.ALL:
                shutil.copy(sources.fetch(pin), args.folder)


if __name__ == "__main__":
    try:
        main()
    except BuildError as error:
        sys.exit(f"cannot build the Python guest: {error}")
