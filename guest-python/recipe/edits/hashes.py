"""Hashes of 64 bits, so that sets have the order that they have on Linux, and keys spread."""

from __future__ import annotations

from .edit import Edit, after, within

_STRING = "Include/cpython/unicodeobject.h"
_STRING_HASH = "    Py_hash_t hash;             /* Hash value; -1 if not set */\n"

_TYPES = [
    Edit("Include/pyport.h", "HASH_T SIZEOF_SIZE_T", "HASH_T 8", 2),
    Edit("Include/pyport.h", "typedef Py_ssize_t Py_hash_t", "typedef int64_t Py_hash_t"),
    Edit("Include/pyport.h", "typedef size_t Py_uhash_t", "typedef uint64_t Py_uhash_t"),
    Edit("Include/cpython/pyhash.h", "#if SIZEOF_VOID_P >= 8", "#if SIZEOF_PY_HASH_T >= 8"),
    Edit("Include/cpython/pyhash.h", "(size_t)1", "(Py_uhash_t)1"),
    Edit("Include/internal/pycore_pyhash.h", "sizeof(x) == sizeof(Py_hash_t)", "1"),
    # In its own place it would need padding, and each string would be 8 bytes larger still.
    Edit(_STRING, _STRING_HASH, ""),
    after(_STRING, "    } state;\n", _STRING_HASH),
]

# The high bits take part in probing.
_PROBING = [
    Edit("Objects/dictobject.c", "size_t perturb = (size_t)hash", "Py_uhash_t perturb = hash"),
    Edit("Objects/dictobject.c", "size_t perturb = hash", "Py_uhash_t perturb = hash", 4),
    Edit("Objects/setobject.c", "size_t perturb", "Py_uhash_t perturb", 3),
]

_CONVERSIONS = [
    within("Python/bltinmodule.c", "PyLong_FromSsize_t(x)", "Ssize_t", "LongLong"),
    within("Python/sysmodule.c", "PyLong_FromSsize_t(_PyHASH_MODULUS)", "Ssize_t", "LongLong"),
    Edit("Objects/typeobject.c", "    Py_ssize_t h;", "    Py_hash_t h;"),
    within("Objects/typeobject.c", "h = PyLong_AsSsize_t(res)", "Ssize_t", "LongLong"),
    within(
        "Objects/typeobject.c",
        """    Py_hash_t res;

    if (!check_num_args(args, 0))
        return NULL;
    res = (*func)(self);
    if (res == -1 && PyErr_Occurred())
        return NULL;
    return PyLong_FromSsize_t(res);""",
        "Ssize_t",
        "LongLong",
    ),
    Edit("Modules/_randommodule.c", "FromSize_t((size_t)hash)", "FromUnsignedLongLong(hash)"),
]

# 2**61 - 1 and the inverse of 10 modulo that, in words of nine digits.
_DECIMAL_FILE = "Modules/_decimal/_decimal.c"
_DECIMAL = [
    Edit(
        _DECIMAL_FILE,
        '#else\n    #error "No valid combination',
        """#elif defined(CONFIG_32) && _PyHASH_BITS == 61
    mpd_uint_t p_data[3] = {213693951, 305843009, 2};
    mpd_t p = {MPD_POS|MPD_STATIC|MPD_CONST_DATA, 0, 19, 3, 3, p_data};
    mpd_uint_t inv10_p_data[3] = {292324556, 75258708, 2};
    mpd_t inv10_p = {MPD_POS|MPD_STATIC|MPD_CONST_DATA, 0, 19, 3, 3, inv10_p_data};
#else
    #error "No valid combination""",
    ),
    Edit(_DECIMAL_FILE, "result = mpd_qget_ssize(tmp,", "result = mpd_qget_i64(tmp,"),
]

ALL = (*_TYPES, *_PROBING, *_CONVERSIONS, *_DECIMAL)
