"""Sizes and counts that Linux takes up to 2**63, where C here has 32 bits for them."""

from __future__ import annotations

from .edit import BYTECODES, Edit, after, before, within


def _exact_size(file: str, call: str) -> Edit:
    """`long` is as wide as `Py_ssize_t` here, and its conversion never saturates."""
    return Edit(file, call, call.replace("PyLong_AsSsize_t", "PyLong_AsLong"))


# The prelude sets sys.maxsize to 2**63-1. Where C takes a size, values next to it must still mean
# "the largest size"; where C counts on from the number, they must stay exact.
_MAXSIZE = [
    before(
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

# len() of a range is right up to 2**63-1, as `random.sample(range(10**12), 3)` needs.
_RANGE_LENGTH = [
    before(
        "Objects/rangeobject.c",
        "static Py_ssize_t\nrange_length(",
        "PyObject *wardian_range_length(PyObject *r) { return ((rangeobject *)r)->length; }\n",
    ),
    before(
        "Python/bltinmodule.c",
        "    res = PyObject_Size(obj);\n",
        """    if (PyRange_Check(obj)) {
        extern PyObject *wardian_range_length(PyObject *);
        PyObject *length = wardian_range_length(obj);
        return PyLong_AsLongLong(length) < 0 ? NULL : Py_NewRef(length);
    }
""",
    ),
    before(
        BYTECODES,
        "            DEOPT_IF(callable != interp->callable_cache.len);\n",
        "            DEOPT_IF(PyRange_Check(args[0]));\n",
    ),
]

# shim/sizes.c has these.
_DECLARATIONS = [
    after(
        "Include/abstract.h",
        "PyAPI_FUNC(Py_ssize_t) PyNumber_AsSsize_t(PyObject *o, PyObject *exc);\n",
        """Py_ssize_t wardian_as_bound(PyObject *);
Py_ssize_t wardian_size_of_one_read(int fd, Py_ssize_t wanted);
Py_ssize_t wardian_size_of_whole_read(PyObject *file, Py_ssize_t wanted);
""",
    ),
]


def _bounds(file: str, times: int) -> Edit:
    """Argument Clinic writes these files. Its input would take an edit for each parameter."""
    return Edit(file, "PyLong_AsSsize_t(iobj)", "wardian_as_bound(iobj)", times)


def _index_bound(file: str, name: str, lead: str) -> tuple[Edit, Edit]:
    old = f"{lead} = PyNumber_AsSsize_t({name}, PyExc_OverflowError)"
    return (
        after(file, '#include "Python.h"\n', "Py_ssize_t wardian_as_index_bound(PyObject *);\n"),
        Edit(file, old, f"{lead} = wardian_as_index_bound({name})"),
    )


# Where a number only limits how much of something in memory is taken, or asks for more than memory
# holds, any larger one acts as the largest size does.
_BOUNDS = [
    *_index_bound("Objects/abstract.c", "n", "count"),
    *_index_bound("Objects/typeobject.c", "o", "i"),
    *_index_bound("Python/modsupport.c", "obj", "limit"),
    _bounds("Objects/stringlib/clinic/transmogrify.h.h", 4),
    _bounds("Objects/clinic/bytearrayobject.c.h", 5),
    _bounds("Objects/clinic/bytesobject.c.h", 3),
    _bounds("Objects/clinic/listobject.c.h", 2),
    _bounds("Objects/clinic/unicodeobject.c.h", 7),
    _bounds("Modules/_sre/clinic/sre.c.h", 16),
    _bounds("Modules/clinic/arraymodule.c.h", 3),
    Edit("Modules/_io/bytesio.c", "PyLong_AsSsize_t(arg)", "wardian_as_bound(arg)"),
    _bounds("Modules/clinic/zlibmodule.c.h", 4),
    _bounds("Modules/clinic/_bz2module.c.h", 1),
    _bounds("Modules/clinic/_lzmamodule.c.h", 1),
    _bounds("Modules/_io/clinic/textio.c.h", 1),
    _bounds("Modules/_io/clinic/bufferedio.c.h", 6),
    within(
        "Modules/clinic/posixmodule.c.h",
        """            ival = PyLong_AsSsize_t(iobj);
            Py_DECREF(iobj);
        }
        if (ival == -1 && PyErr_Occurred()) {
            goto exit;
        }
        length = ival;
    }
    return_value = os_read_impl(""",
        "PyLong_AsSsize_t",
        "wardian_as_bound",
    ),
]

# Linux gives a read all the memory that it asks for, and charges only for what it fills.
_BUFFERED = "Modules/_io/bufferedio.c"
_READS = [
    Edit(
        "Modules/posixmodule.c",
        "    length = Py_MIN(length, _PY_READ_MAX);\n",
        "    length = wardian_size_of_one_read(fd, length);\n",
    ),
    before(
        "Modules/_io/fileio.c",
        "    bytes = PyBytes_FromStringAndSize(NULL, size);\n",
        "    size = wardian_size_of_one_read(self->fd, size);\n",
    ),
    before(
        _BUFFERED,
        "    if (n == -1) {\n        /* The number of bytes is unspecified",
        "    n = wardian_size_of_whole_read(self->fast_closed_checks ? self->raw : NULL, n);\n",
    ),
    before(
        _BUFFERED,
        "    /* Return up to n bytes.  If at least one byte is buffered",
        "    n = wardian_size_of_one_read(-1, n);\n",
    ),
]


def _wide(file: str, declaration: str, times: int = 1) -> Edit:
    return within(file, declaration, "Py_ssize_t", "long long", times)


def _wide_argument(file: str, name: str, lead: str) -> Edit:
    old = f"{lead} = PyNumber_AsSsize_t({name}, PyExc_OverflowError)"
    return Edit(file, old, f"{lead} = PyLong_AsLongLong({name})")


# These count on from the number, or show it again, so they keep all of it.
_ITERTOOLS, _DEQUE = "Modules/itertoolsmodule.c", "Modules/_collectionsmodule.c"
_FUNCTOOLS, _CSV = "Modules/_functoolsmodule.c", "Modules/_csv.c"
_EXACT = [
    _wide(
        _ITERTOOLS,
        "Py_ssize_t next;\n    Py_ssize_t stop;\n    Py_ssize_t step;\n    Py_ssize_t cnt;",
    ),
    _wide(_ITERTOOLS, "Py_ssize_t start=0, stop=-1, step=1;"),
    _wide(_ITERTOOLS, "Py_ssize_t stop = lz->stop;\n    Py_ssize_t oldnext;"),
    _wide_argument(_ITERTOOLS, "a1", "stop"),
    _wide_argument(_ITERTOOLS, "a1", "start"),
    _wide_argument(_ITERTOOLS, "a2", "stop"),
    _wide_argument(_ITERTOOLS, "a3", "step"),
    Edit(_ITERTOOLS, "+= (size_t)lz->step", "+= (unsigned long long)lz->step"),
    Edit(_ITERTOOLS, "FromSsize_t(lz->stop)", "FromLongLong(lz->stop)"),
    Edit(_ITERTOOLS, '"O(OnNn)n"', '"O(OLNL)L"'),
    Edit(_ITERTOOLS, "Py_ssize_t cnt = PyLong_AsSsize_t(", "long long cnt = PyLong_AsLongLong("),
    _wide(_ITERTOOLS, "PyObject *element;\n    Py_ssize_t cnt;"),
    Edit(_ITERTOOLS, "Py_ssize_t cnt = -1, n_args;", "long long cnt = -1, n_args;"),
    Edit(_ITERTOOLS, "O|n:repeat", "O|L:repeat"),
    Edit(_ITERTOOLS, '(%R, %zd)"', '(%R, %lld)"'),
    Edit(_ITERTOOLS, "FromSize_t(ro->cnt)", "FromLongLong(ro->cnt)"),
    Edit(_ITERTOOLS, '"O(On)", Py_TYPE(ro)', '"O(OL)", Py_TYPE(ro)'),
    _wide(_DEQUE, "Py_ssize_t maxlen", 6),
    Edit(_DEQUE, "(size_t)(maxlen)", "(unsigned long long)(maxlen)"),
    Edit(_DEQUE, '"Oi"', '"OL"'),
    Edit(_DEQUE, '"O(()n)NN"', '"O(()L)NN"'),
    Edit(_DEQUE, "maxlen=%zd", "maxlen=%lld"),
    Edit(_DEQUE, "AsSsize_t(maxlenobj)", "AsLongLong(maxlenobj)"),
    Edit(_DEQUE, "FromSsize_t(deque->maxlen)", "FromLongLong(deque->maxlen)"),
    _wide(_FUNCTOOLS, "Py_ssize_t maxsize;", 2),
    _wide_argument(_FUNCTOOLS, "maxsize_O", "maxsize"),
    Edit(_FUNCTOOLS, '"nnnn"', '"nnLn"'),
    _wide(_CSV, "Py_ssize_t field_limit", 2),
    _wide(_CSV, "Py_ssize_t old_limit"),
    Edit(_CSV, "limit (%zd)", "limit (%lld)"),
    Edit(_CSV, "FromSsize_t(old_limit)", "FromLongLong(old_limit)"),
    Edit(
        _CSV,
        "Py_ssize_t new_limit_value = PyLong_AsSsize_t(",
        "long long new_limit_value = PyLong_AsLongLong(",
    ),
    within(
        "Modules/clinic/_collectionsmodule.c.h",
        """            ival = PyLong_AsSsize_t(iobj);
            Py_DECREF(iobj);
        }
        if (ival == -1 && PyErr_Occurred()) {
            goto exit;
        }
        n = ival;""",
        "ival = PyLong_AsSsize_t(iobj);",
        "ival = PyLong_AsLongLong(iobj) % Py_MAX(Py_SIZE(deque), 2);",
    ),
]

# C's `long` keeps its 4 bytes, so a buffer of these calls them `q`.
_ARRAY = "Modules/arraymodule.c"
_ARRAY_OF_LONGS = [
    Edit(
        _ARRAY,
        'sizeof(long), l_getitem, l_setitem, l_compareitems, "l"',
        'sizeof(long long), q_getitem, q_setitem, q_compareitems, "q"',
    ),
    Edit(
        _ARRAY,
        'sizeof(long), LL_getitem, LL_setitem, LL_compareitems, "L"',
        'sizeof(long long), QQ_getitem, QQ_setitem, QQ_compareitems, "Q"',
    ),
    Edit(_ARRAY, "intsize = sizeof(long);", "intsize = sizeof(long long);", 2),
]

_STRUCT_OF_LONGS = [
    Edit(
        "Modules/_struct.c",
        "sizeof(long),   LONG_ALIGN,     nu_long,        np_long}",
        "sizeof(long long), LONG_LONG_ALIGN, nu_longlong, np_longlong}",
    ),
    Edit(
        "Modules/_struct.c",
        "sizeof(long),   LONG_ALIGN,     nu_ulong,       np_ulong}",
        "sizeof(long long), LONG_LONG_ALIGN, nu_ulonglong, np_ulonglong}",
    ),
]

# `sum` stops making up for rounding errors at the first integer that it cannot hold.
_BUILTINS = "Python/bltinmodule.c"
_SUM = [
    Edit(
        _BUILTINS, "Py_ssize_t i_result = PyLong_AsLong", "long long i_result = PyLong_AsLongLong"
    ),
    Edit(_BUILTINS, "PyLong_FromSsize_t(i_result)", "PyLong_FromLongLong(i_result)", 2),
    _wide(_BUILTINS, "Py_ssize_t b;"),
    Edit(_BUILTINS, "AsLongAndOverflow(item,", "AsLongLongAndOverflow(item,", 2),
    Edit(_BUILTINS, "PY_SSIZE_T_MAX - i_result", "LLONG_MAX - i_result"),
    Edit(_BUILTINS, "PY_SSIZE_T_MIN - i_result", "LLONG_MIN - i_result"),
    Edit(_BUILTINS, "long value;", "long long value;"),
]

ALL = (
    *_MAXSIZE,
    *_RANGE_LENGTH,
    *_DECLARATIONS,
    *_BOUNDS,
    *_READS,
    *_EXACT,
    *_ARRAY_OF_LONGS,
    *_STRUCT_OF_LONGS,
    *_SUM,
)
