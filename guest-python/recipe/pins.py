"""Every third-party input of the guest, by version and SHA-256."""

from __future__ import annotations

from typing import Literal, NamedTuple


class Pin(NamedTuple):
    """A file to fetch. It has several hashes when each platform has its own file."""

    origin: Literal["cpython", "debian", "upstream", "pypi", "sdist", "crates"]
    name: str
    version: str
    hashes: tuple[str, ...]


CPYTHON = Pin(
    "cpython",
    "Python",
    "3.13.5",
    ("93e583f243454e6e9e4588ca2c2662206ad961659863277afcdb96801647d640",),
)
PYTHON_SERIES = CPYTHON.version.rpartition(".")[0]
# The Debian release whose source packages hold the tarballs of CPython and of the Unix programs.
DEBIAN_SUITE = "trixie"
# A pin from "upstream" is only in Debian's testing, and only for a while.
TESTING_SUITE = "forky"
# Where the makers keep what Debian may drop.
MAKERS = {
    "Python": "https://www.python.org/ftp/python/{version}",
    "apache-arrow": "https://archive.apache.org/dist/arrow/arrow-{version}",
    "libxml2": "https://download.gnome.org/sources/libxml2/{series}",
    "libxslt": "https://download.gnome.org/sources/libxslt/{series}",
}

ZIG = Pin(
    "pypi",
    "ziglang",
    "0.15.2",
    (
        "806316453d1ede7174ed3fefb8e5348154629089c3bb5fe812dfd0e172fac130",  # Linux x86-64
        "edc0aa60ec964a4cf462d40f68d7de242ddf37fd9a80f2afaee6397059463230",  # Linux Arm64
        "47af4f85e3e59bd672126cc026d3a01b516cad24b9a9ea075abfe8532f4c6bc1",  # macOS x86-64
        "acae2a9ce67ed249ad68d42c21bc73b5f9d51a33ba5ea42f609f78683e8d9bb7",  # macOS Arm64
    ),
)
TZDATA = Pin(
    "pypi",
    "tzdata",
    "2026.6",
    ("0a10eec6e13ef16b627fabed9a5f2ba61a62b1c67f327305f4e7e412a70b4aec",),
)

# These crates are fetched only for the C sources that they bundle.
ZLIB = Pin(
    "crates",
    "libz-sys",
    "1.1.33",
    ("fee3f59f4321dab0c78d828942e7aa09d0bd8ad6e78a501977e6bf3d02938045",),
)
BZIP2 = Pin(
    "crates",
    "bzip2-sys",
    "0.1.13+1.0.8",
    ("225bff33b2141874fe80d71e07d6eec4f85c5c216453dd96388240f96e1acc14",),
)
XZ = Pin(
    "crates",
    "liblzma-sys",
    "0.4.11",
    ("ea5e526acedfc1ec9b7172b6705bc9d6434e1f1b51e9708e6cd6f3370f344342",),
)
SQLITE = Pin(
    "crates",
    "libsqlite3-sys",
    "0.41.0",
    ("7afda52a0fe64b054cb7027592478e1121f85e3a81cb767e9920eeb4578572aa",),
)

# pytest and what it needs, for the tests of a judged case.
_TESTING = """
    iniconfig 2.3.1 9121e2c1fdb355232495be3194c8dfe87ccc2d5dee45947b78e68f499790d7a7
    packaging 26.4 81383611a09c1bc0b08b76e0fd5829d7c6824c65b27a6aee339da133f4233ea2
    pluggy 1.7.0 7dd7b0d8832ba3cb632c306926ded123429211b83641b35dc5c41ad2d34f9bec
    pygments 2.21.1 25abec17e464ad42ce80606a0f2f9d9097c59868e168ec41f28620c1d74f15e6
    pytest 9.2.0 07acdcf88ec174f907dc01af70bf52d49b014bbab03faeeade31c96b18c2e588
"""
TESTING = tuple(
    Pin("pypi", name, version, (sha256,))
    for name, version, sha256 in map(str.split, _TESTING.strip().splitlines())
)

ALL = (CPYTHON, ZIG, TZDATA, ZLIB, BZIP2, XZ, SQLITE, *TESTING)
