"""Unpacks wheels into an image's root, and compiles all of its Python. It runs none of their code.

The image's own interpreter runs this on the host, with the root and the wheels as arguments.
"""

from __future__ import annotations

import compileall
import configparser
import py_compile
import re
import shutil
import sys
import zipfile
from pathlib import Path, PurePosixPath

PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"
PACKAGES = f"lib/{PYTHON}/dist-packages"
# Where the parts of a wheel's `.data` folder go, below /usr/local.
SCHEMES = {
    "purelib": PACKAGES,
    "platlib": PACKAGES,
    "scripts": "bin",
    "headers": "include",
    "data": "",
}
SHEBANG = b"#!/usr/bin/python3\n"
MOST_BYTES, MOST_FILES = 4 << 30, 200_000
DOTTED = r"\w+(?:\.\w+)*"


def destination(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise ValueError(f"its file {name!r} would land outside its folder")
    if path.parts[0].endswith(".data") and len(path.parts) > 2 and path.parts[1] in SCHEMES:
        return PurePosixPath(SCHEMES[path.parts[1]], *path.parts[2:])
    return PACKAGES / path


def new_file(prefix: Path, relative: PurePosixPath, *, is_program: bool) -> Path:
    """A link that one of Debian's packages made could lead out of the image."""
    path = prefix / relative
    if not path.resolve().is_relative_to(prefix):
        raise ValueError(f"its file {str(relative)!r} would land outside its folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    path.chmod(0o755 if is_program else 0o644)
    return path


def write_commands(entry_points: str, prefix: Path) -> None:
    groups = configparser.ConfigParser(delimiters="=", interpolation=None, strict=False)
    groups.optionxform = str  # type: ignore[assignment, method-assign]
    groups.read_string(entry_points)
    for name, target in groups.items("console_scripts") if "console_scripts" in groups else []:
        found = re.match(rf"({DOTTED})\s*:\s*({DOTTED})", target)
        if not found or "/" in name:
            raise ValueError(f"its command {name!r} is malformed")
        module, function = found.groups()
        code = f"import sys\nfrom {module} import {function.partition('.')[0]}\n"
        code += f"if __name__ == '__main__':\n    sys.exit({function}())\n"
        command = new_file(prefix, PurePosixPath("bin", name), is_program=True)
        command.write_bytes(SHEBANG + code.encode())


def unpack(wheel: zipfile.ZipFile, prefix: Path) -> None:
    files = [file for file in wheel.infolist() if not file.is_dir()]
    if len(files) > MOST_FILES or sum(file.file_size for file in files) > MOST_BYTES:
        raise ValueError(f"it has over {MOST_FILES} files or {MOST_BYTES >> 30}GiB")
    for file in files:
        relative = destination(file.filename)
        is_script = relative.parts[0] == "bin"
        is_program = is_script or bool(file.external_attr >> 16 & 0o100)
        path = new_file(prefix, relative, is_program=is_program)
        with wheel.open(file) as source, path.open("wb") as out:
            first = source.readline(256)
            out.write(SHEBANG if is_script and first.startswith(b"#!python") else first)
            shutil.copyfileobj(source, out)
        if re.fullmatch(r"[^/]+\.dist-info/entry_points\.txt", file.filename):
            with path.open(encoding="utf-8") as entry_points:
                write_commands(entry_points.read(1 << 20), prefix)


def main() -> None:
    root, *wheels = (Path(argument).resolve() for argument in sys.argv[1:])
    for path in wheels:
        try:
            with zipfile.ZipFile(path) as wheel:
                unpack(wheel, root / "usr/local")
        except (ValueError, OSError, zipfile.BadZipFile, configparser.Error) as why:
            sys.exit(f"cannot use the wheel of {path.name}: {why}")
    # The root is read-only, so every command would otherwise compile each module again. A file that
    # does not compile is left as it is.
    for folder in [*root.glob("usr/lib/python3*"), *root.glob("usr/local/lib/python3*")]:
        compileall.compile_dir(
            folder,
            quiet=2,
            force=True,
            rx=re.compile("/tests/"),
            stripdir=root,
            prependdir="/",
            invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH,
        )


if __name__ == "__main__":
    main()
