"""What the sandbox needs of the interpreter: its stack, randomness, errors and memory."""

from __future__ import annotations

from .edit import BYTECODES, Edit, after, before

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
    after(_RANDOM_FILE, "    uint32_t state[N];\n", "    unsigned epoch; /* 0 once seeded */\n"),
    after(
        _RANDOM_FILE,
        "/* Random methods */\n",
        """
unsigned wardian_entropy_epoch = 1;
static int random_seed(RandomObject *self, PyObject *arg);
#define RESEED_IF_STALE(self) \\
    if (self->epoch && self->epoch != wardian_entropy_epoch) random_seed(self, NULL)
""",
    ),
    before(_RANDOM_FILE, "    if (self->index >= N) {", "    RESEED_IF_STALE(self);\n"),
    before(_RANDOM_FILE, "    state = PyTuple_New(N+1);", "    RESEED_IF_STALE(self);\n"),
    before(
        _RANDOM_FILE,
        "    if (arg == NULL || arg == Py_None) {",
        "    self->epoch = arg == NULL || arg == Py_None ? wardian_entropy_epoch : 0;\n",
    ),
    after(_RANDOM_FILE, "    self->index = (int)index;\n", "    self->epoch = 0;\n"),
]

# Python code sees Linux's error numbers and messages; shim/errors.c translates.
_TO_LINUX = "wardian_linux_errno"
_ERROR_NUMBERS = [
    before(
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
    Edit("Modules/_io/bufferedio.c", "errno, msg, written", f"{_TO_LINUX}(errno), msg, written"),
    Edit("Modules/_io/bufferedio.c", "myerrno == EINTR", f"myerrno == {_TO_LINUX}(EINTR)"),
    before("Objects/exceptions.c", "#ifdef ESHUTDOWN\n", "#define ESHUTDOWN 77\n"),
    Edit("Modules/errnomodule.c", "define ESHUTDOWN EPIPE", "define ESHUTDOWN 77"),
    Edit("Modules/posixmodule.c", "= strerror(code)", "= wardian_strerror(code)"),
]

# A failed allocation must not pass unnoticed; see shim/shortage.c.
_SHORTAGE = [
    after(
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
    before(
        "Python/ceval.c",
        "#define PY_EVAL_C_STACK_UNITS 2\n",
        """void wardian_note_match(_PyInterpreterFrame *, PyObject *, int);
void wardian_note_handler(_PyInterpreterFrame *, PyObject *, _Py_CODEUNIT *);
void wardian_note_handler_end(_PyInterpreterFrame *, PyObject *, _Py_CODEUNIT *, PyObject **);
""",
    ),
    after(
        BYTECODES,
        "            int res = PyErr_GivenExceptionMatches(left, right);\n",
        "            wardian_note_match(frame, left, res);\n",
    ),
    after(
        BYTECODES,
        "            exc_info->exc_value = Py_NewRef(new_exc);\n",
        "            wardian_note_handler(frame, new_exc, next_instr);\n",
    ),
    before(
        BYTECODES,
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

ALL = (*_RECURSION, *_RANDOM, *_ERROR_NUMBERS, *_SHORTAGE)
