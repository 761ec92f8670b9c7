"""jq, with Oniguruma for its regular expressions."""

from __future__ import annotations

import json
from pathlib import Path

from ...parts import Sources
from ..parts import Project, debian

_FUNCTIONS = """
    acos acosh alloca_h asin asinh atan atan2 atanh atexit cbrt ceil copysign cos cosh drem erf erfc
    exp exp10 exp2 expm1 fabs fdim floor fma fmax fmin fmod frexp gettimeofday gmtime gmtime_r hypot
    ilogb isatty j0 j1 jn ldexp lgamma lgamma_r libonig localtime_r log log10 log1p log2 logb memmem
    modf nearbyint nextafter nexttoward pow pthread_key_create pthread_once remainder rint round
    scalb scalbln scalbn setenv setlocale significand sin sinh sqrt strftime strptime tan tanh
    tgamma timegm tm_tm_gmt_off trunc y0 y1 yn
"""
_FLAGS = (
    *("-I.", "-D_GNU_SOURCE", "-DIEEE_8087", "-DUSE_DECNUM"),
    *(f"-DHAVE_{name.upper()}" for name in _FUNCTIONS.split()),
)


def _write_includes(tree: Path) -> None:
    lines = (tree / "src/builtin.jq").read_text().splitlines(keepends=True)
    (tree / "src/builtin.inc").write_text("\n".join(map(json.dumps, lines)))
    (tree / "src/version.h").write_text('#define JQ_VERSION "1.7.1"\n')
    (tree / "src/config_opts.inc").write_text('#define JQ_CONFIG ""\n')


def _write_config(tree: Path) -> None:
    headers = ("ALLOCA", "STDINT", "INTTYPES", "SYS_TYPES", "UNISTD")
    values = {f"HAVE_{name}_H": 1 for name in headers} | {"SIZEOF_LONG_LONG": 8}
    values |= {f"SIZEOF_{name}": 4 for name in ("INT", "LONG", "VOIDP")}
    lines = [f"#define {name} {value}\n" for name, value in values.items()]
    (tree / "src/config.h").write_text("".join(lines))


ONIGURUMA = Project(
    debian(
        "libonig",
        "6.9.9",
        "001aa1202e78448f4c0bf1a48c76e556876b36f16d92ce3207eccfd61d99f2a0",
    ),
    sources=(
        Sources(
            tuple(
                f"src/{name}.c" for name in ("reg*", "st", "ascii", "utf8", "onig_init", "unicode*")
            ),
            without=("regpos*.c", "reggnu.c", "regext.c", "*_data*.c"),
        ),
    ),
    headers=("src/oniguruma.h",),
    generate=_write_config,
)

PROJECT = Project(
    debian(
        "jq",
        "1.7.1",
        "fc75b1824aba7a954ef0886371d951c3bf4b6e0a921d1aefc553f309702d6ed1",
    ),
    programs={"jq": "jq"},
    sources=(
        Sources(("src/*.c",), _FLAGS, without=("inject_errors.c",)),
        Sources(("src/decNumber/decContext.c", "src/decNumber/decNumber.c")),
    ),
    libraries=(ONIGURUMA,),
    generate=_write_includes,
)
