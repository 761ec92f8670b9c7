"""The packages that are all Python."""

from __future__ import annotations

from recipe import pins
from recipe.pins import Pin

from ..parts import Package


def _wheel(name: str, version: str, sha256: str) -> Package:
    return Package(Pin("pypi", name, version, (sha256,)))


_PYYAML_SHA256 = "0a4ff1cc504d5eb9d6b29df2b701379809d9a98a6d30c09a0ae135feb9b3b5f4"

FOR_ANALYSIS = (
    _wheel(
        "cycler",
        "0.12.1",
        "85cef7cff222d8644161529808465972e51340599459b8ac3ccbac5a854e0d30",
    ),
    _wheel(
        "et_xmlfile",
        "2.0.0",
        "7a91720bc756843502c3b7504c77b8fe44217c85c537d85037f0f536151b2caa",
    ),
    _wheel(
        "fonttools",
        "4.69.1",
        "20e9dfac71694d9eeae48bb53c877bdf43b914794d69a769940728a1929cc835",
    ),
    _wheel(
        "openpyxl",
        "3.1.5",
        "5282c12b107bffeef825f4617dc029afaf41d0ea60823bbb665ef3079dc79de2",
    ),
    _wheel(
        "packaging",
        "26.4",
        "81383611a09c1bc0b08b76e0fd5829d7c6824c65b27a6aee339da133f4233ea2",
    ),
    _wheel(
        "pyparsing",
        "3.3.4",
        "908d480b884e4c8418067f47abf4c4a90ac920b2b4e9436d6ca18080337b2dac",
    ),
    _wheel(
        "python_dateutil",
        "4.0.0",
        "a5e246f79eb80475e691bf93862cead98decd8a498cf53ba0516fcdc0f50dc1c",
    ),
    _wheel(
        "seaborn",
        "0.13.2",
        "636f8336facf092165e27924f223d3c62ca560b1f2bb5dff7ab7fad265361987",
    ),
    Package(pins.TZDATA),
    # Without its optional C.
    Package(Pin("sdist", "pyyaml", "6.0.5", (_PYYAML_SHA256,)), folders=("lib/yaml",)),
)

FOR_SCIENCE = (
    _wheel(
        "cloudpickle",
        "3.1.3",
        "1654f4f18e416447210a63c5c25a135d65a292156aa5fa519dfa4baf7726dddb",
    ),
    _wheel(
        "formulaic",
        "1.2.2",
        "0f84ff49e3fc9dc0e68ab08a0a9427874021aa6c558e66b44dc634a35739b09b",
    ),
    _wheel(
        "interface_meta",
        "2.0.1",
        "f38016bef9a4429b6d0792d809be7b65e9781820c674bf7f463999086b6e6323",
    ),
    _wheel(
        "narwhals",
        "2.31.0",
        "0c24d825592f8dee23e9fc869d7a129456481f6e7708def3091d04f68efafde6",
    ),
    _wheel(
        "patsy",
        "1.0.3",
        "d3dbebe8fd5f46e29912d030b63c6268647b59bf788a99e2af28a30234cf357c",
    ),
    _wheel(
        "typing_extensions",
        "4.16.0",
        "481caa481374e813c1b176ada14e97f1f67a4539ce9cfeb3f350d78d6370c2e8",
    ),
    _wheel(
        "wrapt",
        "2.5.2",
        "61eb54e9540ea522c2c4752a57549a83d3c67e6704ed708403d28e067aaf90f0",
    ),
)
