"""pandas."""

from __future__ import annotations

from recipe.edits import Edit
from recipe.pins import Pin

from ..parts import Package
from . import numpy

_SHA256 = "66c6613dbc2b5e47c1e716d8b74e78849e19ec8ef61b60d4752e725bf61e758b"
_PIN = Pin("sdist", "pandas", "3.1.2", (_SHA256,))

_EDITS = (
    # Its script for the version needs a tool that looks for git.
    Edit(
        "meson.build",
        "find_program('python3', 'python'),\n        'generate_version.py',\n        '--print',",
        f"'echo', '{_PIN.version}',",
    ),
    # An array of `np.intp` has 64 bits; see numpy/integers.py.
    Edit("pandas/_libs/groupby.pyx", "Py_ssize_t[::1] out", "intp_t[::1] out"),
)

PACKAGE = Package(
    _PIN,
    edits=_EDITS,
    meson=("-Doptimization=2",),
    compiled_against=(numpy.PACKAGE,),
    licences=("LICENSE", "LICENSES/*"),
)
