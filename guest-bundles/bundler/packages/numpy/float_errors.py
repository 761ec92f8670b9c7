"""Has `native/float_errors.c` work out the flags that a processor would have set."""

from __future__ import annotations

from recipe.edits import Edit
from recipe.edits.edit import after, before

_LOOPS = "numpy/_core/src/umath/legacy_array_method.c"
_SCALARS = "numpy/_core/src/umath/scalarmath.c.src"
_CASTS = "numpy/_core/src/multiarray/lowlevel_strided_loops.c.src"

_UFUNCS = [
    Edit(
        _LOOPS,
        "generic_wrapped_legacy_loop(PyArrayMethod_Context *NPY_UNUSED(context),",
        "generic_wrapped_legacy_loop(PyArrayMethod_Context *context,",
    ),
    Edit(
        _LOOPS,
        "    ldata->loop((char **)data, dimensions, strides, ldata->user_data);",
        """    extern void wardian_run_loop(PyArrayMethod_Context *, PyUFuncGenericFunction,
        char **, const npy_intp *, const npy_intp *, void *, int (*)(int *, int *));
    extern NPY_NO_EXPORT int _get_bufsize_errmask(int *, int *);
    wardian_run_loop(context, ldata->loop, (char **)data, dimensions, strides, ldata->user_data,
                     _get_bufsize_errmask);""",
    ),
    *(
        before(
            f"numpy/_core/src/{file}",
            f"    int fpes = npy_get_floatstatus_{reading};\n",
            "    extern void wardian_note_product("
            "PyArrayObject *, PyArrayObject *, PyArrayObject *);\n"
            "    wardian_note_product(ap1, ap2, out_buf);\n",
        )
        for file, reading in [
            ("multiarray/multiarraymodule.c", "barrier((char *) result)"),
            ("common/cblasfuncs.c", "after_blas()"),
        ]
    ),
]

_SCALAR_OPERATORS = [
    before(
        _SCALARS,
        "/* Basic operations:",
        "void wardian_note_scalar(const char *name, int type, void *, void *, void *out);\n",
    ),
    after(
        _SCALARS,
        "#if @fperr@\n    /* Check status flag.  If it is set, then look up what to do */\n",
        "    wardian_note_scalar(OP_NAME, NPY_@NAME@, &arg1, &arg2, &out);\n",
    ),
    after(
        _SCALARS,
        "    npy_float64 out = arg1 / arg2;\n",
        '    wardian_note_scalar("divide", NPY_DOUBLE, &arg1, &arg2, &out);\n',
    ),
    after(
        _SCALARS,
        "#if !@isint@\n    /* Check status flag.  If it is set, then look up what to do */\n",
        '    wardian_note_scalar("power", NPY_@NAME@, &arg1, &arg2, &out);\n',
    ),
]

# WebAssembly saturates silently. x86-64 converts to 32 or 64 bits, gives the lowest integer for
# what does not fit there, and wraps the rest.
_X86_CAST = """
#include <fenv.h>
#define IS_REAL(type) ((type)0.5 != 0)
#define X86_CAST(type, x) ({ \\
    __typeof__(x) from = (x); \\
    type to = (type)from; \\
    if (IS_REAL(__typeof__(x)) && IS_REAL(type)) { \\
        if (sizeof to < sizeof from && to - to != 0 && from - from == 0) \\
            feraiseexcept(FE_OVERFLOW); \\
    } else if (IS_REAL(__typeof__(x))) { \\
        int is_unsigned = (type)-1 > 0; \\
        int is_wide = sizeof to == 8 || (sizeof to == 4 && is_unsigned); \\
        double limit = is_wide ? 0x1p63 : 0x1p31; \\
        if (from >= -limit && from < limit) to = (type)(long long)from; \\
        else if (!(sizeof to == 8 && is_unsigned && from > 0 && from < 0x1p64)) { \\
            to = sizeof to == 8 && is_unsigned && from > 0 ? 0 : (type)(long long)-limit; \\
            feraiseexcept(FE_INVALID); \\
        } \\
    } \\
    to; })
"""
_CASTING = [
    after(_CASTS, '#include "lowlevel_strided_loops.h"\n', _X86_CAST),
    Edit(_CASTS, "_CONVERT_FN(x) ((_TYPE2)x)", "_CONVERT_FN(x) X86_CAST(_TYPE2, x)"),
    Edit(_CASTS, "((_TYPE2)npy_half_to_float(x))", "X86_CAST(_TYPE2, npy_half_to_float(x))"),
]

EDITS = (*_UFUNCS, *_SCALAR_OPERATORS, *_CASTING)
