"""OpenBLAS, with its LAPACK in C, and our kernels from `native/blas`.

It has no target for WebAssembly. The plain one for RISC-V is all C, and so stands in.
"""

from __future__ import annotations

from recipe.edits import Edit
from recipe.edits.edit import after, before
from recipe.pins import Pin

from ..cross import NATIVE
from ..parts import Library, Make

_SHA256 = "a3fe5e5875393a37f569da9bf1403adae45579570e8582b837bd985746d9ac20"
_PIN = Pin("sdist", "cmeel_openblas", "0.3.31", (_SHA256,))
_TOP = "OpenBLAS"

MESON_DEPENDENCY = f"declare_dependency(version: '{_PIN.version}')"

_TARGET = [
    Edit(
        f"{_TOP}/ctest.c", "(__EMSCRIPTEN__)\nARCH_RISCV64\nOS_WINDOWS", "(__wasm__)\nARCH_RISCV64"
    ),
    Edit(f"{_TOP}/common.h", "#ifdef __EMSCRIPTEN__", "#ifdef __wasm__"),
    Edit(f"{_TOP}/Makefile.riscv64", "-march=rv64imafdc -mabi=lp64d", "", 2),
]

# For each precision: a tile's rows and columns, then the rows, depth and columns of a block.
_SHAPES = {
    "S": (8, 4, 256, 256, 2048),
    "D": (4, 4, 128, 192, 2048),
    "C": (4, 2, 96, 120, 2048),
    "Z": (2, 2, 64, 120, 1536),
}
_PARAMETERS = "".join(
    f"#undef {letter}GEMM_DEFAULT_{name}\n#define {letter}GEMM_DEFAULT_{name} {value}\n"
    for letter, shape in _SHAPES.items()
    for name, value in zip(("UNROLL_M", "UNROLL_N", "P", "Q", "R"), shape, strict=True)
)


def _kernels(letter: str, rows: int, columns: int) -> str:
    is_real = letter in "SD"
    chosen = {"GEMMKERNEL": "product.c", "TRMMKERNEL": "product.c"}
    if is_real:
        chosen |= dict.fromkeys(("GEMVNKERNEL", "GEMVTKERNEL"), "matrix_by_vector.c")
        chosen["DOTKERNEL"] = "own_dot.c"
    chosen = {name: f"../riscv64/{file}" for name, file in chosen.items()}
    for side, width in {"O": columns, **({"I": rows} if rows != columns else {})}.items():
        for way in "nt":
            name = f"GEMM{side}{way.upper()}COPY"
            chosen[name] = f"../generic/{'' if is_real else 'z'}gemm_{way}copy_{width}.c"
            chosen[f"{name}OBJ"] = f"{letter}gemm_{side}{way}copy.o".lower()
    return "".join(f"{letter}{name} = {value}\n" for name, value in chosen.items())


_KERNELS = [
    before(f"{_TOP}/param.h", "#if defined(x280)\n", _PARAMETERS),
    after(
        f"{_TOP}/kernel/riscv64/KERNEL.RISCV64_GENERIC",
        "QCABS_KERNEL\t= ../generic/cabs.c\n",
        "".join(_kernels(letter, *shape[:2]) for letter, shape in _SHAPES.items()),
    ),
]

# See native/blas/memory.c.
_MEMORY = [
    Edit(f"{_TOP}/common_riscv64.h", "( 32 << 20)", "(4 << 20)"),
    Edit(f"{_TOP}/common_stackalloc.h", "_alloc(1)", "_alloc((SIZE) * sizeof(TYPE))", 2),
    *(
        Edit(f"{_TOP}/interface/{name}.c", "_alloc(1)", f"_alloc(({length}) * COMPSIZE * SIZE)")
        for length, names in [
            ("m + n", "gbmv zgbmv"),
            ("2 * n", "sbmv zsbmv zhbmv tbmv ztbmv tbsv ztbsv"),
        ]
        for name in names.split()
    ),
]

_OUR_FILES = {
    "driver/others/memory.c": "memory.c",
    "kernel/riscv64/own_dot.c": "dot.c",
    **{f"kernel/riscv64/{name}": name for name in ("product.c", "matrix_by_vector.c", "vectors.h")},
}

_VARIABLES = """
    TARGET=RISCV64_GENERIC HOSTCC=cc CROSS=1 BINARY=32 NOFORTRAN=1 C_LAPACK=1 NO_LAPACKE=1
    USE_THREAD=0 NO_SHARED=1 FIXED_LIBNAME=1 BUILD_LAPACK_DEPRECATED=1 RANLIB=true
"""

LIBRARY = Library(
    "openblas",
    _PIN,
    licences=(f"{_TOP}/LICENSE", f"{_TOP}/lapack-netlib/LICENSE"),
    includes=(),
    edits=(*_TARGET, *_KERNELS, *_MEMORY),
    written={
        f"{_TOP}/{path}": (NATIVE / "blas" / name).read_text(encoding="utf-8")
        for path, name in _OUR_FILES.items()
    },
    make=Make(
        _TOP,
        variables=(*_VARIABLES.split(), "COMMON_OPT=-O2 -w -DOS_EMBEDDED"),
        steps=(("libs",), ("lapack_prebuild",), ("-C", "lapack-netlib", "lapacklib")),
        archive="libopenblas.a",
    ),
)
