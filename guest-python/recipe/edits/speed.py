"""Shorter ways to the same results. docs/performance.md says what each one saves."""

from __future__ import annotations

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
        if (place & 1) goto error;
        NEXTOPARG();
    }
""",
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

ALL = (*_FAST_PATH, *_PARSER, *_NUMBERS, *_SORTING, *_SCANS)
