"""Shorter ways to the same results. `WARDIAN_NO_SHORTCUTS` leaves them all out."""

from __future__ import annotations

from pathlib import Path

from .edit import Edit, after, before

# shim/fast_path.h explains this. The evaluator runs only the instruction that it stops at.
_CEVAL = "Python/ceval.c"
_FAST_PATH = [
    Edit(
        "Python/ceval_macros.h",
        """        NEXTOPARG(); \\
        PRE_DISPATCH_GOTO(); \\
        DISPATCH_GOTO(); \\
""",
        "        goto fast_path; \\\n",
    ),
    before(
        _CEVAL,
        "    dispatch_opcode:\n",
        """    fast_path: {
        extern uint64_t wardian_run_fast(_PyInterpreterFrame *, _Py_CODEUNIT *, PyObject **);
        uint64_t place = wardian_run_fast(frame, next_instr, stack_pointer);
        frame = tstate->current_frame;
        next_instr = (_Py_CODEUNIT *)(uintptr_t)(place >> 32);
        stack_pointer = (PyObject **)((uintptr_t)place & ~3);
        if ((place & 3) == WARDIAN_RAISED) goto error;
        if ((place & 3) == WARDIAN_TOO_DEEP) goto exit_unwind;
        NEXTOPARG();
    }
""",
    ),
    before(
        _CEVAL,
        "#define PY_EVAL_C_STACK_UNITS 2\n",
        "enum { WARDIAN_RAISED = 1, WARDIAN_DECLINED, WARDIAN_TOO_DEEP };\n",
    ),
    after(
        _CEVAL,
        "void Py_LeaveRecursiveCall(void)\n{\n    _Py_LeaveRecursiveCall();\n}\n",
        Path(__file__).with_name("instructions.c").read_text(encoding="utf-8"),
    ),
]

# Most operands stand alone, and would pass through 19 rules that each look for an operator.
_PARSER = [
    before(
        "Parser/parser.c",
        "    if (p->call_invalid_rules) { // invalid_expression\n",
        """    if (!p->call_invalid_rules && p->level + 19 < MAXSTACK) {
        p->level += 19;
        _res = primary_rule(p);
        p->level -= 19;
        if (p->error_indicator) return p->level--, NULL;
        switch (_res && p->mark < p->fill ? p->tokens[p->mark]->type : NAME) {
        case COMMA: case COLON: case EQUAL: case NEWLINE: case RPAR: case RSQB: case RBRACE:
            goto done;
        }
        p->mark = _mark;
    }
""",
    ),
]

# shim/digits.c has these.
_LONG = "Objects/longobject.c"
_NUMBERS = [
    before(
        _LONG,
        "    memset(z->long_value.ob_digit, 0, _PyLong_DigitCount(z) * sizeof(digit));\n",
        """    extern void wardian_multiply(digit *, const digit *, size_t, const digit *, size_t);
    SIGCHECK({ Py_DECREF(z); return NULL; });
    wardian_multiply(z->long_value.ob_digit, a->long_value.ob_digit, size_a,
                     b->long_value.ob_digit, size_b);
    return long_normalize(z);
""",
    ),
    before(
        _LONG,
        "    if (long_to_decimal_string_internal(aa, &v, NULL, NULL, NULL) == -1)\n",
        """    extern PyObject *wardian_decimal_text(int32_t);
    if (_PyLong_IsCompact((PyLongObject *)aa))
        return wardian_decimal_text(_PyLong_CompactValue((PyLongObject *)aa));
""",
    ),
    before(
        _LONG,
        "    accum = 0;\n    for (j = 0; j < oldsize; i++, j++) {\n",
        """    extern void wardian_shift(digit *, const digit *, size_t, int);
    if (oldsize > 8 && remshift) {
        const digit *from = a->long_value.ob_digit;
        digit *to = z->long_value.ob_digit + wordshift;
        to[0] = from[0] << remshift & PyLong_MASK;
        wardian_shift(to + 1, from, oldsize - 1, PyLong_SHIFT - remshift);
        to[oldsize] = from[oldsize - 1] >> (PyLong_SHIFT - remshift);
        return (PyObject *)long_normalize(z);
    }
""",
    ),
    before(
        _LONG,
        "    accum = a->long_value.ob_digit[wordshift];\n",
        """    extern void wardian_shift(digit *, const digit *, size_t, int);
    if (newsize > 8 && !a_negative) {
        const digit *from = a->long_value.ob_digit + wordshift;
        wardian_shift(z->long_value.ob_digit, from, newsize - 1, remshift);
        z->long_value.ob_digit[newsize - 1] = from[newsize - 1] >> remshift;
        return (PyObject *)long_normalize(z);
    }
""",
    ),
    Edit(
        _LONG,
        "    /* Compute digits for overlap of a and b. */\n",
        """    extern void wardian_combine(digit *, const digit *, const digit *, size_t, char);
    if (size_b > 8)
        wardian_combine(z->long_value.ob_digit, a->long_value.ob_digit, b->long_value.ob_digit,
                        i = size_b, op);
    else
""",
    ),
    before(
        "Python/dtoa.c",
        "    /* compute k = floor(log10(d)).",
        """    extern int wardian_short_digits(double, char[16], int *point);
    char few[16];
    if (mode == 0 && (i = wardian_short_digits(dval(&u), few, decpt)))
        return nrv_alloc(few, rve, i);
""",
    ),
]

# An indirect call takes several times as long as comparing two numbers.
_SORTING = [
    Edit(
        "Objects/listobject.c",
        "#define ISLT(X, Y) (*(ms->key_compare))(X, Y, ms)\n",
        """static int unsafe_long_compare(PyObject *, PyObject *, struct s_MergeState *);
static int unsafe_float_compare(PyObject *, PyObject *, struct s_MergeState *);
#define COMPACT(X) _PyLong_CompactValue((PyLongObject *)(X))
#define ISLT(X, Y) (ms->key_compare == unsafe_long_compare ? COMPACT(X) < COMPACT(Y) : \\
    ms->key_compare == unsafe_float_compare ? PyFloat_AS_DOUBLE(X) < PyFloat_AS_DOUBLE(Y) : \\
    ms->key_compare(X, Y, ms))
""",
    ),
    before("Objects/listobject.c", "/* Comparison function: ms->", "struct s_MergeState;\n"),
]

# shim/scanning.c has these.
_JSON = "Modules/_json.c"
_SCANS = [
    before(
        _JSON, "#define S_CHAR(c) ", "size_t wardian_span_of_plain_json(const void *, size_t);\n"
    ),
    Edit(
        _JSON,
        "            for (next = end; next < len; next++) {\n",
        """            next = end;
            if (kind == 1) next += wardian_span_of_plain_json((const char *)buf + end, len - end);
            for (; next < len; next++) {
""",
    ),
    before(
        _JSON,
        """    /* Compute the output size */
    for (i = 0, output_size = 2; i < input_chars; i++) {
        Py_UCS4 c = PyUnicode_READ(kind, input, i);
        Py_ssize_t d;
        if (S_CHAR(c)) {""",
        """    if (kind == 1 && wardian_span_of_plain_json(input, input_chars) == input_chars) {
        if (!(rval = PyUnicode_New(input_chars + 2, 127))) return NULL;
        output = PyUnicode_1BYTE_DATA(rval);
        output[0] = output[input_chars + 1] = '"';
        memcpy(output + 1, input, input_chars);
        return rval;
    }
""",
    ),
    after(
        "Objects/unicodeobject.c",
        "ascii_decode(const char *start, const char *end, Py_UCS1 *dest)\n{\n",
        """    extern size_t wardian_span_of_ascii(const void *, size_t);
    if (end - start >= 32) {
        size_t length = wardian_span_of_ascii(start, end - start);
        return memcpy(dest, start, length), length;
    }
""",
    ),
    after(
        "Objects/stringlib/fastsearch.h",
        "        if (n < 2500 || (m < 100 && n < 30000) || m < 6) {\n",
        """            extern Py_ssize_t wardian_find(const void *, size_t, const void *, size_t);
            if (sizeof *s == 1 && mode == FAST_SEARCH && n - m >= 16)
                return wardian_find(s, n, p, m);
""",
    ),
]

# shim/printing.c explains this.
_FILES = "Objects/fileobject.c"
_PRINTING = [
    # It would make a bound method for each piece.
    Edit(
        _FILES,
        "    writer = PyObject_GetAttr(f, &_Py_ID(write));\n",
        """    extern int _PyObject_GetMethod(PyObject *, PyObject *, PyObject **);
    writer = NULL;
    int needs_self = _PyObject_GetMethod(f, &_Py_ID(write), &writer);
    PyObject *self __attribute__((cleanup(wardian_release))) = needs_self ? Py_NewRef(f) : NULL;
""",
    ),
    before(
        _FILES,
        "PyObject_CallOneArg(writer, value);\n",
        "self ? PyObject_Vectorcall(writer, (PyObject *[]){self, value}, 2, NULL) : ",
    ),
    before(
        _FILES,
        "int\nPyFile_WriteObject(",
        "static void wardian_release(PyObject **object) { Py_XDECREF(*object); }\n",
    ),
    after(
        "Modules/_io/fileio.c",
        "} fileio;\n",
        """int wardian_is_plain_stdout(PyObject *file) {
    fileio *self = (fileio *)file;
    /* Its name is always there. Any more could be a method. */
    return self->fd == 1 && self->writable && self->dict && PyDict_GET_SIZE(self->dict) == 1;
}
""",
    ),
    after(
        "Modules/_io/textio.c",
        "    int needflush = 0, text_needflush = 0;\n",
        """    extern int wardian_is_plain_stdout(PyObject *), wardian_print(const void *, size_t);
    if (self->write_through && self->ok > 0 && !self->detached && !self->pending_bytes &&
        !self->decoder && !self->writenl && is_asciicompat_encoding(self->encodefunc) &&
        PyUnicode_IS_ASCII(text) && Py_IS_TYPE(self->buffer, self->state->PyFileIO_Type) &&
        wardian_is_plain_stdout(self->buffer) &&
        wardian_print(PyUnicode_DATA(text), PyUnicode_GET_LENGTH(text)))
        return PyLong_FromSsize_t(PyUnicode_GET_LENGTH(text));
""",
    ),
]


# An indirect call is slow in WebAssembly, and these nearly always go to the built-in allocator.
def _direct(table: str, member: str, arguments: str) -> Edit:
    indirect = f"{table}.{member}({table}.ctx, {arguments});\n}}"
    builtin = f"_PyObject_{member.title()}"
    direct = f"{table}.{member} == {builtin} ? {builtin}(NULL, {arguments}) : "
    return before("Objects/obmalloc.c", indirect, direct)


_ALLOCATOR = [
    _direct(table, member, arguments)
    for table in ("_PyObject", "_PyMem")
    for member, arguments in (("malloc", "size"), ("free", "ptr"))
] + [
    # Interpreters take turns here, so they can share one heap, which saves looking it up.
    Edit("Objects/obmalloc.c", "return interp->obmalloc;", "return &obmalloc_state_main;"),
]

ALL = (*_FAST_PATH, *_PARSER, *_NUMBERS, *_SORTING, *_SCANS, *_PRINTING, *_ALLOCATOR)
