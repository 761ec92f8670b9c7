"""Our few changes to CPython's C sources. Each must match exactly once, or the build stops."""

from __future__ import annotations

from typing import NamedTuple


class Edit(NamedTuple):
    file: str
    old: str
    new: str


def _after(file: str, anchor: str, addition: str) -> Edit:
    return Edit(file, anchor, anchor + addition)


def _before(file: str, anchor: str, addition: str) -> Edit:
    return Edit(file, anchor, addition + anchor)


def _exact_size(file: str, call: str) -> Edit:
    """`long` is as wide as `Py_ssize_t` here, and its conversion never saturates."""
    return Edit(file, call, call.replace("PyLong_AsSsize_t", "PyLong_AsLong"))


# The host gives the guest as much stack as Linux does.
_RECURSION = [
    Edit("Include/cpython/pystate.h", "Py_C_RECURSION_LIMIT 5000", "Py_C_RECURSION_LIMIT 10000"),
]

# A generator that the program did not seed draws new entropy when the epoch has moved on, which
# it does at the snapshot and at a fork. A run that uses no random number pays nothing.
_RANDOM_FILE = "Modules/_randommodule.c"
_RANDOM = [
    _after(_RANDOM_FILE, "    uint32_t state[N];\n", "    unsigned epoch; /* 0 once seeded */\n"),
    _after(
        _RANDOM_FILE,
        "/* Random methods */\n",
        """
unsigned wardian_entropy_epoch = 1;
static int random_seed(RandomObject *self, PyObject *arg);
#define RESEED_IF_STALE(self) \\
    if (self->epoch && self->epoch != wardian_entropy_epoch) random_seed(self, NULL)
""",
    ),
    _before(_RANDOM_FILE, "    if (self->index >= N) {", "    RESEED_IF_STALE(self);\n"),
    _before(_RANDOM_FILE, "    state = PyTuple_New(N+1);", "    RESEED_IF_STALE(self);\n"),
    _before(
        _RANDOM_FILE,
        "    if (arg == NULL || arg == Py_None) {",
        "    self->epoch = arg == NULL || arg == Py_None ? wardian_entropy_epoch : 0;\n",
    ),
    _after(_RANDOM_FILE, "    self->index = (int)index;\n", "    self->epoch = 0;\n"),
]

# The prelude sets sys.maxsize to 2**63-1. Where C takes a size, values next to it must still mean
# "the largest size"; where C counts on from the number, they must stay exact.
_MAXSIZE = [
    _before(
        "Objects/longobject.c",
        """    PyErr_SetString(PyExc_OverflowError,
                    "Python int too large to convert to C ssize_t");""",
        """    {
        int beyond;
        long long wide = PyLong_AsLongLongAndOverflow(vv, &beyond);
        if (!beyond && wide > LLONG_MAX - 1024)
            return PY_SSIZE_T_MAX - (Py_ssize_t)(LLONG_MAX - wide);
        if (!beyond && wide < LLONG_MIN + 1024)
            return PY_SSIZE_T_MIN + (Py_ssize_t)(wide - LLONG_MIN);
    }
""",
    ),
    _exact_size("Objects/rangeobject.c", "PyLong_AsSsize_t(r->length)"),
    _exact_size("Objects/enumobject.c", "PyLong_AsSsize_t(start)"),
    _exact_size("Modules/itertoolsmodule.c", "PyLong_AsSsize_t(long_cnt)"),
    _exact_size("Modules/_struct.c", "PyLong_AsSsize_t(v)"),
]

# WASI has no permissions. Without these, archives that the guest makes would hold mode 000.
_PERMISSIONS = [
    Edit(
        "Modules/posixmodule.c",
        "PyLong_FromLong((long)st->st_mode)",
        "PyLong_FromLong(st->st_mode | (S_ISDIR(st->st_mode) ? 0755 : 0644))",
    ),
]

ALL = (*_RECURSION, *_RANDOM, *_MAXSIZE, *_PERMISSIONS)
