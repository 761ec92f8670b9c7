"""The stages that turn the standard library and our prelude into `library.pack`."""

from __future__ import annotations

import shutil
from pathlib import Path

from . import cache, native, pins
from .commands import run
from .unpack import unpacked

_PRELUDE = Path(__file__).parent.parent / "prelude"
_LIB = f"lib/python{pins.PYTHON_SERIES}"
# The host shows a file that holds just this as executable.
_PROGRAM = b"\0wardian program\n"
_NAMES_OF_PYTHON = (
    "bin/python",
    "bin/python3",
    f"bin/python{pins.PYTHON_SERIES}",
    "libexec/python3",
)
# These need a screen, a process, a network or native libraries to be of any use.
_LEFT_OUT = (
    "ctypes",
    "test",
    "idlelib",
    "tkinter",
    "turtle.py",
    "turtledemo",
    "curses",
    "ensurepip",
    "venv",
)

# The notices of everything that the guest holds travel with it, for `wardian licenses`.
_LICENSES = {
    "cpython": (pins.CPYTHON, "LICENSE"),
    "cpython-incorporated-software": (pins.CPYTHON, "Doc/license.rst"),
    "zig-runtime": (pins.ZIG, "ziglang/LICENSE"),
    "wasi-libc": (pins.ZIG, "ziglang/lib/libc/wasi/LICENSE"),
    "wasi-libc-mit": (pins.ZIG, "ziglang/lib/libc/wasi/LICENSE-MIT"),
    "cloudlibc": (pins.ZIG, "ziglang/lib/libc/wasi/libc-bottom-half/cloudlibc/LICENSE"),
    "musl": (pins.ZIG, "ziglang/lib/libc/musl/COPYRIGHT"),
    "zlib": (pins.ZLIB, "src/zlib/LICENSE"),
    "bzip2": (pins.BZIP2, "bzip2-*/LICENSE"),
    "xz": (pins.XZ, "xz/COPYING.0BSD"),
    "tzdata": (pins.TZDATA, "*.dist-info/licenses/LICENSE"),
    **{pin.name: (pin, "*.dist-info/licenses/LICENSE") for pin in pins.TESTING},
    "packaging": (pins.TESTING[1], "*.dist-info/licenses/LICENSE.BSD"),
}
# Of Pygments' hundreds of languages, pytest shows two.
_LEXERS = ("__init__.py", "_mapping.py", "diff.py", "python.py", "special.py")


def licences() -> dict[str, Path]:
    return {name: next(unpacked(pin).glob(pattern)) for name, (pin, pattern) in _LICENSES.items()}


def build(build_python: Path, tree: Path, *more: Path) -> Path:
    """Each of `more` is a stage with further files for `/usr`."""
    python = native.interpreter(build_python)

    def compile_standard_library(out: Path) -> None:
        left_out = shutil.ignore_patterns(*_LEFT_OUT, "__pycache__")
        shutil.copytree(tree / "Lib", out / _LIB, ignore=left_out)
        for generated in tree.glob("build/lib.*/_sysconfigdata*.py"):
            text = generated.read_text(encoding="utf-8").replace(str(cache.root()), "/build")
            (out / _LIB / generated.name).write_text(text, encoding="utf-8")
        code = shutil.ignore_patterns("*.py")
        shutil.copytree(tzdata / "tzdata/zoneinfo", out / "share/zoneinfo", ignore=code)
        _add_pytest(out / "lib/wardian/testing")
        (out / "share/licenses").mkdir()
        for name, notice in licences().items():
            shutil.copy(notice, out / "share/licenses" / name)
        compile_bytecode(python, out)

    def pack(out: Path) -> None:
        overlay = out / "overlay"
        shutil.copytree(_PRELUDE, overlay / _LIB, ignore=shutil.ignore_patterns("__pycache__"))
        for adapter in (_PRELUDE / "_wardian/adapt").glob("[!_]*.py"):
            _attach(adapter.stem, standard / _LIB, overlay / _LIB)
        compile_bytecode(python, overlay)
        for path in _NAMES_OF_PYTHON:
            (overlay / path).parent.mkdir(exist_ok=True)
            (overlay / path).write_bytes(_PROGRAM)
        script = _PRELUDE / "_wardian/pack.py"
        run(python, "-IB", script, out / "library.pack", standard, overlay, *more)
        shutil.rmtree(overlay)

    tzdata = unpacked(pins.TZDATA)
    standard = cache.stage("stdlib", compile_standard_library, tree, tzdata, pins.TESTING)
    return cache.stage(
        "large-pack" if more else "pack", pack, standard, cache.contents(_PRELUDE), *more
    )


def _add_pytest(folder: Path) -> None:
    for pin in pins.TESTING:
        shutil.copytree(unpacked(pin), folder, dirs_exist_ok=True)
    for lexer in (folder / "pygments/lexers").iterdir():
        if lexer.name not in _LEXERS:
            lexer.unlink()


def _attach(adapter: str, library: Path, overlay: Path) -> None:
    """Makes the module `a.b` end by importing `_wardian.adapt.a__b`, and handing itself to it."""
    module = Path(*adapter.split("__"))
    file = module / "__init__.py" if (library / module).is_dir() else module.with_suffix(".py")
    hook = f"\n__import__('_wardian').adapt_module(__name__, {adapter!r})\n"
    (overlay / file).parent.mkdir(parents=True, exist_ok=True)
    (overlay / file).write_bytes((library / file).read_bytes() + hook.encode())


def compile_bytecode(python: Path, root: Path) -> None:
    # The library never changes, so an import need not check its bytecode against the source.
    options = ["-q", "--invalidation-mode=unchecked-hash", "-s", str(root), "-p", "/usr"]
    run(python, "-m", "compileall", *options, root, env={"PYTHONHASHSEED": "0"})
