"""The stage that links every program, and one libc, into `guest.wasm`."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from recipe import cache
from recipe.commands import run

from .. import objects, wasm
from ..parts import Sources
from .compiler import OURS, Compiler

# As on Linux.
STACK_BYTES = 8 << 20
# Most programs never have to grow it.
_FIRST_HEAP = 1 << 20
# Pointers to functions start here, above `SIG_IGN` and `SIG_HOLD`.
_TABLE_BASE = 4
_HAS_RESULT = 4
_NAMES_OF_MAIN = ("__main_argc_argv", "__main_void", "main")


def build(compiler: Compiler, programs: Mapping[str, Path], system: Sequence[Path]) -> Path:
    """`programs` has the object that each name runs."""

    def link_all(out: Path) -> None:
        (scratch := out / "objects").mkdir()
        numbers = {file: number for number, file in enumerate(sorted(set(programs.values())))}
        starts = [_prepare(file, number, scratch) for file, number in numbers.items()]
        rows = [f'{{"{name}", run_{numbers[programs[name]]}}}' for name in sorted(programs)]
        table = "\n".join(
            [
                '#include "programs.h"',
                *starts,
                f"const Program PROGRAMS[] = {{{', '.join(rows)}}};",
                f"const unsigned PROGRAM_COUNT = {len(rows)};",
            ]
        )
        # Only a link gives the functions their pointers. The second one changes no more than data.
        signatures = [0]
        for _ in range(2):
            listed = f"const unsigned char SIGNATURES[] = {{{', '.join(map(str, signatures))}}};"
            (scratch / "programs.c").write_text(f"{table}\n{listed}\n")
            compiler.compile(Sources(("programs.c",)), [f"-I{OURS}/linux"], scratch, scratch)
            _link(compiler, sorted(scratch.glob("*.o")), system, out / "guest.wasm")
            signatures = _signatures(wasm.Module((out / "guest.wasm").read_bytes()))
        shutil.rmtree(scratch)

    made = [str(file.relative_to(cache.root())) for file in (*programs.values(), *system)]
    tools = [Path(str(tool.__file__)).read_bytes() for tool in (objects, wasm)]
    return cache.stage("unix-linked", link_all, *programs, *made, *tools) / "guest.wasm"


def _prepare(file: Path, number: int, into: Path) -> str:
    """Makes all of a program private, and gives the C of a function that runs it."""
    code, prefix = wasm.Object(file.read_bytes()), f"program_{number}_step_"
    defined = {
        name: it for name, symbol, it in code.functions() if not symbol.flags & wasm.UNDEFINED
    }
    main = next(name for name in _NAMES_OF_MAIN if name in defined)
    objects.make_private(code)
    count = objects.name_steps(code, main, prefix)
    (into / f"program-{number}.o").write_bytes(bytes(code))
    *constructors, last = (f"{prefix}{step}" for step in range(count))
    taken = len(defined[main].parameters)
    parameters = ["int count", "char **arguments", "char **variables"]
    return f"""static int run_{number}({", ".join(parameters)}) {{
    {"".join(f"void {name}(void); {name}(); " for name in constructors)}
    int {last}({", ".join(parameters[:taken]) or "void"});
    return {last}({", ".join(["count", "arguments", "variables"][:taken])});
}}"""


def _link(compiler: Compiler, inputs: list[Path], system: Sequence[Path], out: Path) -> None:
    ours, *others = system
    run(
        *(compiler.zig, "wasm-ld", "--no-entry", "--export-memory", "--strip-debug"),
        *("--stack-first", "-z", f"stack-size={STACK_BYTES}", f"--initial-heap={_FIRST_HEAP}"),
        f"--table-base={_TABLE_BASE}",
        # A call whose signature differs from its function's would trap.
        *("--fatal-warnings", "--error-limit=0"),
        # Our `strlen` and `strcmp` come before Zig's.
        "--allow-multiple-definition",
        *("--whole-archive", ours, "--no-whole-archive"),
        *inputs,
        *others,
        *("-o", out),
    )


def _signatures(module: wasm.Module) -> list[int]:
    known = module.signatures_by_pointer().values()
    coded = [min(len(it.parameters), 3) + _HAS_RESULT * len(it.results) for it in known]
    return [0] * _TABLE_BASE + coded
