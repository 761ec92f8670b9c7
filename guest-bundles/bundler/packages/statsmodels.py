"""statsmodels."""

from __future__ import annotations

from recipe.edits import Edit
from recipe.pins import Pin

from ..parts import Package
from . import numpy, scipy

_SHA256 = "5d257fe58d0772bc46a557880ca78e2a8e07fec7bfd9d11074aef8e33e1aecbc"
_PIN = Pin("sdist", "statsmodels", "0.15.0", (_SHA256,))
# Its build would ask git.
_VERSION = "run_command(['statsmodels/_build/git_version.py'], check: true).stdout().strip()"

PACKAGE = Package(
    _PIN,
    edits=(Edit("meson.build", _VERSION, repr(_PIN.version)),),
    meson=("-Doptimization=s",),
    compiled_against=(numpy.PACKAGE, scipy.PACKAGE),
)
