/* The fast path's integers and floats. Nothing here calls or loops. */
#pragma once

#include "fast_path.h"

#include <opcode.h>

_Static_assert(sizeof(PyLongObject) == sizeof(PyFloatObject),
               "one kind of spare block serves both");

/* Of at most one digit. */
INLINE bool is_short_int(PyObject *object) {
    return PyLong_CheckExact(object) && _PyLong_IsCompact((PyLongObject *)object);
}

INLINE int32_t short_value(PyObject *object) {
    return _PyLong_CompactValue((PyLongObject *)object);
}

INLINE bool fits_short_int(int64_t value) {
    return (uint64_t)(value + PyLong_MASK) <= 2 * (uint64_t)PyLong_MASK;
}

INLINE double float_value(PyObject *object) { return ((PyFloatObject *)object)->ob_fval; }

/* Whether two numbers can be dropped, and one made. */
INLINE bool are_spare_blocks_level(void) { return spare.count - 1 < MOST_SPARE_BLOCKS - 2; }

/* Gives up a reference, and says whether it was the last. */
INLINE bool loses_last_reference(PyObject *object) {
    return !_Py_IsImmortal(object) && --object->ob_refcnt == 0;
}

/* For a short int or a float. */
INLINE void drop_number(PyObject *number) {
    if (loses_last_reference(number)) spare.blocks[spare.count++] = number;
}

INLINE PyObject *new_number(PyTypeObject *type) {
    PyObject *number = spare.blocks[--spare.count];
    number->ob_refcnt = 1;
    number->ob_type = type;
    return number;
}

INLINE PyObject *new_float(double value) {
    PyObject *number = new_number(&PyFloat_Type);
    ((PyFloatObject *)number)->ob_fval = value;
    return number;
}

INLINE PyObject *new_short_int(int32_t value) {
    uint32_t small = value + _PY_NSMALLNEGINTS;
    if (small < _PY_NSMALLNEGINTS + _PY_NSMALLPOSINTS)
        return (PyObject *)&_PyLong_SMALL_INTS[small];
    PyLongObject *number = (PyLongObject *)new_number(&PyLong_Type);
    number->long_value.lv_tag = 1 << NON_SIZE_BITS | (value >> 31 & SIGN_NEGATIVE);
    number->long_value.ob_digit[0] = value < 0 ? -value : value;
    return (PyObject *)number;
}

/* Neither type changes in place. */
INLINE int plain_operator(int operator) {
    return operator - (operator >= NB_INPLACE_ADD) * NB_INPLACE_ADD;
}

/* A result that is not an int, or is an error, is given as one that is too large. */
INLINE int64_t int_operation(int operator, int32_t left, int32_t right) {
    switch (operator) {
    case NB_ADD: return left + right;
    case NB_SUBTRACT: return left - right;
    case NB_MULTIPLY: return (int64_t)left * right;
    case NB_AND: return left & right;
    case NB_OR: return left | right;
    case NB_XOR: return left ^ right;
    case NB_LSHIFT: return (uint32_t)right < 32 ? left * ((int64_t)1 << right) : INT32_MAX;
    case NB_RSHIFT: return (uint32_t)right < 32 ? left >> right : INT32_MAX;
    case NB_FLOOR_DIVIDE:
        if (right <= 0) return INT32_MAX;
        return left >= 0 ? left / right : ~(~left / right);
    case NB_REMAINDER:
        if (right <= 0) return INT32_MAX;
        return left >= 0 ? left % right : right - 1 - ~left % right;
    default: return INT32_MAX;
    }
}

/* A short int is exact as a float. */
INLINE bool is_real(PyObject *object) { return PyFloat_CheckExact(object) || is_short_int(object); }

INLINE double real_value(PyObject *object) {
    return PyFloat_CheckExact(object) ? float_value(object) : short_value(object);
}
