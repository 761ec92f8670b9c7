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


# The guest may recurse as deep as on Linux. Some of its frames are larger, so it also looks at
# the stack itself, which ends at address 0.
_IS_STACK_LOW = "((uintptr_t)__builtin_frame_address(0) < 256 << 10)"
_RECURSION = [
    Edit("Include/cpython/pystate.h", "Py_C_RECURSION_LIMIT 5000", "Py_C_RECURSION_LIMIT 10000"),
    Edit("Parser/parser.c", "define MAXSTACK 4000", "define MAXSTACK 6000"),
    Edit(
        "Include/internal/pycore_ceval.h",
        "    return tstate->c_recursion_remaining-- < 0;",
        f"    return (tstate->c_recursion_remaining-- < 0) | {_IS_STACK_LOW};",
    ),
    Edit(
        "Python/ceval.c",
        "if (tstate->c_recursion_remaining <= 0) {",
        f"if (tstate->c_recursion_remaining <= 0 || {_IS_STACK_LOW}) {{",
    ),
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

# len() of a range is right up to 2**63-1, as `random.sample(range(10**12), 3)` needs.
_RANGE_LENGTH = [
    _before(
        "Objects/rangeobject.c",
        "static Py_ssize_t\nrange_length(",
        "PyObject *wardian_range_length(PyObject *r) { return ((rangeobject *)r)->length; }\n",
    ),
    _before(
        "Python/bltinmodule.c",
        "    res = PyObject_Size(obj);\n",
        """    if (PyRange_Check(obj)) {
        extern PyObject *wardian_range_length(PyObject *);
        PyObject *length = wardian_range_length(obj);
        return PyLong_AsLongLong(length) < 0 ? NULL : Py_NewRef(length);
    }
""",
    ),
    _before(
        "Python/generated_cases.c.h",
        "            DEOPT_IF(callable != interp->callable_cache.len, CALL);\n",
        "            DEOPT_IF(PyRange_Check(args[0]), CALL);\n",
    ),
]

# WASI has no permissions. Without these, archives that the guest makes would hold mode 000.
_PERMISSIONS = [
    Edit(
        "Modules/posixmodule.c",
        "PyLong_FromLong((long)st->st_mode)",
        "PyLong_FromLong(st->st_mode | (S_ISDIR(st->st_mode) ? 0755 : 0644))",
    ),
]

# On Linux O_RDONLY is 0, so programs leave it out.
_OPEN_FLAGS = [
    _before(
        "Modules/posixmodule.c",
        '    if (PySys_Audit("open", "OOi", path->object, Py_None, flags) < 0) {',
        "    if (!(flags & O_ACCMODE)) flags |= O_RDONLY;\n",
    ),
]

# Python code sees Linux's error numbers and messages; shim/errors.c translates.
_TO_LINUX = "wardian_linux_errno"
_ERROR_NUMBERS = [
    _before(
        "Include/pyerrors.h",
        "PyAPI_FUNC(PyObject *) PyErr_SetFromErrno(PyObject *);",
        f"int {_TO_LINUX}(int wasi_errno);\nchar *wardian_strerror(int linux_errno);\n",
    ),
    Edit(
        "Python/errors.c",
        "const char *s = strerror(i);",
        f"const char *s = wardian_strerror(i = {_TO_LINUX}(i));",
    ),
    Edit("Modules/errnomodule.c", "FromLong(code_int)", f"FromLong({_TO_LINUX}(code_int))"),
    Edit("Objects/exceptions.c", "PyLong_FromLong(CODE)", f"PyLong_FromLong({_TO_LINUX}(CODE))"),
    Edit("Modules/posixmodule.c", "= strerror(code)", "= wardian_strerror(code)"),
]

# Threads take turns; see shim/threads.c. A thread can pause only while all its frames belong to
# one call of the evaluator, so two kinds of call that would start another are inlined.
_CASES = "Python/generated_cases.c.h"
_THREADS = [
    _before(
        "Python/ceval.c",
        "#define PY_EVAL_C_STACK_UNITS 2\n",
        """extern int wardian_jumps_left, wardian_thread_count;
extern _PyInterpreterFrame *wardian_resumed_frame;
int wardian_end_turn(PyThreadState *tstate, _PyInterpreterFrame *entry);
int wardian_unbind_method(PyObject **function, PyObject **arguments);
""",
    ),
    _before(
        "Python/ceval.c",
        "start_frame:\n",
        """    if (wardian_resumed_frame) {
        frame = tstate->current_frame = wardian_resumed_frame;
        wardian_resumed_frame = NULL;
        next_instr = frame->instr_ptr;
        goto resume_frame;
    }
""",
    ),
    _after(
        _CASES,
        """            assert(oparg <= INSTR_OFFSET());
            JUMPBY(-oparg);
""",
        """            if (wardian_jumps_left && --wardian_jumps_left == 0) {
                int paused = wardian_end_turn(tstate, &entry_frame);
                if (paused < 0) goto error;
                if (paused) {
                    _PyFrame_SetStackPointer(frame, stack_pointer);
                    frame->instr_ptr = next_instr;
                    tstate->c_recursion_remaining += PY_EVAL_C_STACK_UNITS;
                    return Py_None;
                }
            }
""",
    ),
    _after(
        _CASES,
        """                                  "(missed __exit__ method)",
                                  Py_TYPE(mgr)->tp_name);
                }
                Py_DECREF(enter);
                goto error;
            }
            Py_DECREF(mgr);
""",
        """\
            if (wardian_thread_count && !tstate->interp->eval_frame && PyMethod_Check(enter) &&
                PyFunction_Check(PyMethod_GET_FUNCTION(enter))) {
                stack_pointer[-1] = exit;
                PyObject *self = Py_NewRef(PyMethod_GET_SELF(enter));
                _PyInterpreterFrame *inlined = _PyEvalFramePushAndInit(tstate,
                    (PyFunctionObject *)Py_NewRef(PyMethod_GET_FUNCTION(enter)),
                    NULL, &self, 1, NULL);
                Py_DECREF(enter);
                if (inlined == NULL) goto error;
                frame->return_offset = 1;
                DISPATCH_INLINED(inlined);
            }
""",
    ),
    _before(
        _CASES,
        "            EVAL_CALL_STAT_INC_IF_FUNCTION(EVAL_CALL_FUNCTION_EX, func);\n",
        """            if (wardian_thread_count && PyMethod_Check(func)) {
                PyObject **slots = stack_pointer - (oparg & 1);
                slots[-1] = callargs;
                if (wardian_unbind_method(&slots[-3], &slots[-1]) < 0) goto error;
                func = slots[-3];
                callargs = slots[-1];
            }
""",
    ),
]

# A failed allocation must not pass unnoticed; see shim/shortage.c. These add no branch, so the
# evaluator keeps its profile.
_SHORTAGE = [
    _after(
        "Objects/exceptions.c",
        """                      "initialized yet");
    }
""",
        """    extern void wardian_note_memory_error(PyThreadState *);
    wardian_note_memory_error(tstate);
""",
    ),
    Edit(
        "Objects/obmalloc.c",
        "    address = _PyObject_Arena.alloc(_PyObject_Arena.ctx, ARENA_SIZE);\n",
        """    extern int wardian_allocation_has_fallback;
    wardian_allocation_has_fallback = 1;
    address = _PyObject_Arena.alloc(_PyObject_Arena.ctx, ARENA_SIZE);
    wardian_allocation_has_fallback = 0;
""",
    ),
    _before(
        "Python/ceval.c",
        "#define PY_EVAL_C_STACK_UNITS 2\n",
        """void wardian_note_match(_PyInterpreterFrame *, PyObject *, int);
void wardian_note_handler(_PyInterpreterFrame *, PyObject *, _Py_CODEUNIT *);
void wardian_note_handler_end(_PyInterpreterFrame *, PyObject *, _Py_CODEUNIT *, PyObject **);
""",
    ),
    _after(
        _CASES,
        "            int res = PyErr_GivenExceptionMatches(left, right);\n",
        "            wardian_note_match(frame, left, res);\n",
    ),
    _after(
        _CASES,
        "            exc_info->exc_value = Py_NewRef(new_exc);\n",
        "            wardian_note_handler(frame, new_exc, next_instr);\n",
    ),
    _before(
        _CASES,
        "            Py_XSETREF(exc_info->exc_value, exc_value == Py_None ? NULL : exc_value);\n",
        "wardian_note_handler_end(frame, exc_info->exc_value, next_instr, stack_pointer);\n",
    ),
    # Here CPython would clear the exception that is unwinding, along with its own.
    Edit(
        "Python/frame.c",
        """        PyFrameObject *back = _PyFrame_GetFrameObject(prev);
        if (back == NULL) {
            /* Memory error here. */
            assert(PyErr_ExceptionMatches(PyExc_MemoryError));
            /* Nothing we can do about it */
            PyErr_Clear();
        }
        else {
            f->f_back = (PyFrameObject *)Py_NewRef(back);
        }
""",
        """        PyObject *unwinding = PyErr_GetRaisedException();
        f->f_back = (PyFrameObject *)Py_XNewRef(_PyFrame_GetFrameObject(prev));
        PyErr_SetRaisedException(unwinding);
""",
    ),
]


# An indirect call is slow in WebAssembly, and these nearly always go to the built-in allocator.
def _direct(table: str, member: str, arguments: str) -> Edit:
    indirect = f"{table}.{member}({table}.ctx, {arguments});\n}}"
    builtin = f"_PyObject_{member.title()}"
    direct = f"{table}.{member} == {builtin} ? {builtin}(NULL, {arguments}) : "
    return _before("Objects/obmalloc.c", indirect, direct)


_ALLOCATOR = [
    _direct(table, member, arguments)
    for table in ("_PyObject", "_PyMem")
    for member, arguments in (("malloc", "size"), ("free", "ptr"))
] + [
    # Interpreters take turns here, so they can share one heap, which saves looking it up.
    Edit("Objects/obmalloc.c", "return interp->obmalloc;", "return &obmalloc_state_main;"),
]

ALL = (
    *_RECURSION,
    *_RANDOM,
    *_MAXSIZE,
    *_RANGE_LENGTH,
    *_PERMISSIONS,
    *_OPEN_FLAGS,
    *_ERROR_NUMBERS,
    *_THREADS,
    *_SHORTAGE,
    *_ALLOCATOR,
)
