"""Makes `training/profile.txt` again, by running CPython's own training tests on a counting build.

No ordinary build runs this. It needs the `wasmtime` package from PyPI.
"""

from __future__ import annotations

import runpy
import struct
import tempfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import wasmtime

from . import cache, libpython, link, pins, profile
from .commands import JOBS, BuildError
from .profile import Function
from .toolchain import Toolchain
from .unpack import unpacked

# A function that ran less than this is left out, and is compiled as if there were no profile.
_FEWEST_RUNS = 10_000
_FEWEST_FUNCTIONS = 1000
_MOST_CALLEES = 3
# A few tests run for minutes in one loop, and would drown out the others.
_FUEL_PER_TEST = 30_000_000_000
# LLVM 20's record of a function on wasm32, up to its number of indirect calls.
_RECORD = struct.Struct("<QQi4xI4xIH10x")
_NOT_SUPPORTED = 58
# For the calls of our host that the tests reach.
_HOST_ANSWERS = {
    "lacks_memory": None,
    "fd_set_mode": 0,
    "path_set_mode": 0,
    "fd_duplicate": _NOT_SUPPORTED,
    "fd_pipe": _NOT_SUPPORTED,
}
_EDGE = struct.Struct("<IIQQ")


def train(toolchain: Toolchain, configured: Path) -> None:
    tree = libpython.build(toolchain, configured, "-fprofile-generate")
    main = profile.TEXT.with_name("main.c")

    def build(out: Path) -> None:
        link.command(toolchain, tree, main, out / "python.wasm")
        module = wasmtime.Module.from_file(_engine(), out / "python.wasm")
        (out / "python.cwasm").write_bytes(module.serialize())

    program = (
        cache.stage("counting", build, tree, main.read_bytes(), link.shim_digest()) / "python.cwasm"
    )
    tests = runpy.run_path(str(unpacked(pins.CPYTHON) / "Lib/test/libregrtest/pgo.py"))["PGO_TESTS"]
    with ProcessPoolExecutor(JOBS) as pool:
        runs = list(pool.map(partial(_run, program, tree), tests))
    functions = (_merged(alike) for alike in zip(*runs))
    lines = sorted(f.to_line() for f in functions if max(f.counts) >= _FEWEST_RUNS)
    if len(lines) < _FEWEST_FUNCTIONS:
        raise BuildError(f"only {len(lines)} functions ran often, so the tests cannot have run")
    profile.TEXT.write_text("\n".join([profile.origin(), *lines, ""]), encoding="utf-8")


def _engine() -> wasmtime.Engine:
    config = wasmtime.Config()
    config.max_wasm_stack = 2 << 20
    config.consume_fuel = True
    return wasmtime.Engine(config)


def _run(program: Path, tree: Path, test: str) -> list[Function]:
    engine = _engine()
    store, linker, wasi = wasmtime.Store(engine), wasmtime.Linker(engine), wasmtime.WasiConfig()
    with tempfile.TemporaryDirectory() as work:
        wasi.argv = ["python", "-B", "-m", "unittest", "--quiet", f"test.{test}"]
        wasi.env = [("PYTHONHOME", "/usr"), ("PYTHONPATH", "/made"), ("PYTHONHASHSEED", "0")]
        wasi.inherit_stderr()
        wasi.preopen_dir(work, "/")
        wasi.preopen_dir(
            str(unpacked(pins.CPYTHON) / "Lib"), f"/usr/lib/python{pins.PYTHON_SERIES}"
        )
        wasi.preopen_dir(str(next(tree.glob("build/lib.*"))), "/made")
        store.set_wasi(wasi)
        store.set_fuel(_FUEL_PER_TEST)
        module = wasmtime.Module.deserialize_file(engine, str(program))
        linker.define_wasi()
        for wanted in module.imports:
            if wanted.module == "wardian" and wanted.name in _HOST_ANSWERS:
                assert isinstance(wanted.type, wasmtime.FuncType)
                answer = _HOST_ANSWERS[wanted.name]
                linker.define_func("wardian", wanted.name, wanted.type, lambda *_, a=answer: a)
        linker.define_unknown_imports_as_traps(module)
        exports = linker.instantiate(store, module).exports(store)
        start, bounds, memory = (exports[name] for name in ("_start", "profile_bounds", "memory"))
        assert isinstance(start, wasmtime.Func) and isinstance(bounds, wasmtime.Func)
        assert isinstance(memory, wasmtime.Memory)
        # What a test ran before it failed or was stopped is still good training.
        with suppress(wasmtime.ExitTrap, wasmtime.Trap):
            start(store)
        store.set_fuel(_FUEL_PER_TEST)
        return list(_functions(bytes(memory.read(store)), int(str(bounds(store)))))


def _functions(memory: bytes, bounds_at: int) -> Iterator[Function]:
    bounds = struct.unpack_from("<6I", memory, bounds_at)
    names = {profile.name_hash(name): name for name in _names(memory[bounds[2] : bounds[3]])}
    places = range(bounds[0], bounds[1], _RECORD.size)
    records = {at: _RECORD.unpack_from(memory, at) for at in places}
    by_address = {record[3]: names[record[0]] for record in records.values()}
    callees: dict[tuple[int, int], dict[str, int]] = defaultdict(dict)
    for caller, site, target, count in _EDGE.iter_unpack(memory[bounds[4] : bounds[5]]):
        if target and target in by_address:
            callees[caller, site][by_address[target]] = count
    for at, (name, shape, counts_offset, _, length, sites) in records.items():
        counts = list(struct.unpack_from(f"<{length}Q", memory, at + counts_offset))
        yield Function(names[name], shape, counts, [callees[at, site] for site in range(sites)])


def _names(section: bytes) -> Iterator[str]:
    """Each source file has two lengths as LEB128, and then its names, compressed."""
    while section := section.lstrip(b"\0"):
        for _ in range(2):
            section = section[next(i for i, byte in enumerate(section) if byte < 0x80) + 1 :]
        stream = zlib.decompressobj()
        yield from stream.decompress(section).decode().split("\1")
        section = stream.unused_data


def _merged(runs: tuple[Function, ...]) -> Function:
    counts = [sum(column) for column in zip(*(run.counts for run in runs))]
    callees = []
    for site in zip(*(run.callees for run in runs)):
        total: Counter[str] = sum(map(Counter, site), Counter())
        common = {name: n for name, n in total.most_common(_MOST_CALLEES) if n >= _FEWEST_RUNS}
        # The rest still counts, or the compiler would take a frequent callee for the only one.
        rest = sum(total.values()) - sum(common.values())
        callees.append({**common, "*": rest} if common and rest else common)
    return runs[0]._replace(counts=counts, callees=callees)
