"""The stage that links the interpreter, the shim and the packages' modules into `guest.wasm`."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from recipe import cache, link
from recipe.stages import Interpreter

from . import fortran, objects, wasm
from .cross import NATIVE, Cross
from .parts import Sources
from .workspace import say

_SHIM = NATIVE.parent.parent / "guest-python/shim"
# Their modules call each other's C++, and must agree on its types.
_SHARING = ("pyarrow.",)


def build(
    interpreter: Interpreter,
    cross: Cross,
    modules: Mapping[str, Path],
    blas: Path,
    libraries: Sequence[Path],
    include_flags: Sequence[str],
) -> Path:
    def link_all(out: Path) -> None:
        say("linking")
        (scratch := out / "objects").mkdir()
        members = wasm.members(blas.read_bytes())
        adapters = fortran.Adapters(members)
        for number, member in enumerate(members):
            adapters.apply_to(member)
            (scratch / f"blas-{number}.o").write_bytes(bytes(member))
        cross.archive(sorted(scratch.glob("blas-*.o")), scratch / "blas.a")
        listed = [_prepare(name, file, adapters, scratch) for name, file in modules.items()]
        (scratch / "adapters.c").write_text(adapters.source())
        table = "".join(f'{{"{name}", start_{_identifier(name)}}}, ' for name in modules)
        (scratch / "modules.h").write_text("".join([*listed, f"#define MODULES {table}\n"]))
        flags = ["-O3", "-Wall", "-Werror", f"-I{scratch}", f"-I{_SHIM}", *include_flags]
        cross.link(
            *("--entry=_initialize", "--export-memory", "--strip-debug", "--error-limit=0"),
            # Spelled out, the names of Arrow's templates would take 20 MB.
            *("--no-demangle", "--compress-relocations"),
            *("--stack-first", "-z", f"stack-size={link.STACK_BYTES}"),
            # A call whose signature differs from its function's would trap.
            "--fatal-warnings",
            cross.libc[0],
            *link.shim_objects(interpreter.toolchain, interpreter.tree, scratch),
            interpreter.optimized / "python.o",
            *cross.compile(Sources(("*.c",)), flags, NATIVE, scratch),
            *(scratch / f"{name}.o" for name in modules),
            *cross.compile(Sources(("adapters.c",)), [], scratch, scratch),
            scratch / "blas.a",
            *libraries,
            *sorted(interpreter.tree.glob("libraries/lib/*.a")),
            *cross.libc[1:],
            *("-o", out / "guest.wasm"),
        )
        shutil.rmtree(scratch)

    inputs = (
        interpreter.optimized,
        link.shim_digest(),
        *(Path(str(tool.__file__)).read_bytes() for tool in (fortran, objects, wasm)),
        cache.contents(NATIVE),
        *include_flags,
    )
    made = [str(file.relative_to(cache.root())) for file in (*modules.values(), blas, *libraries)]
    return cache.stage("linked", link_all, *inputs, *made) / "guest.wasm"


def _identifier(module: str) -> str:
    return module.replace(".", "__")


def _prepare(module: str, file: Path, adapters: fortran.Adapters, into: Path) -> str:
    """Gives the C of a function that starts it, as loading a shared library would."""
    prefix, start = f"{_identifier(module)}_step_", f"PyInit_{module.rpartition('.')[2]}"
    adapters.apply_to(code := wasm.Object(file.read_bytes()))
    if not module.startswith(_SHARING):
        objects.make_private(code)
    count = objects.name_steps(code, start, prefix)
    (into / f"{module}.o").write_bytes(bytes(code))
    *constructors, last = (f"{prefix}{number}" for number in range(count))
    calls = "".join(f"void {name}(void); {name}(); " for name in constructors)
    return f"""static PyObject *start_{_identifier(module)}(void) {{
    static bool is_loaded;
    if (!is_loaded) {{ is_loaded = true; {calls}}}
    PyObject *{last}(void);
    const char *_PyImport_SwapPackageContext(const char *);
    const char *outer = _PyImport_SwapPackageContext("{module}");
    PyObject *started = {last}();
    _PyImport_SwapPackageContext(outer);
    return started;
}}
"""
