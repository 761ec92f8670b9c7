/* The fast path's steps for operators, names and containers. */
#include "fast_numbers.h"

#include <pycore_list.h>
#include <pycore_setobject.h>
#include <pycore_tuple.h>
#include <pycore_unicodeobject.h>

struct SpareBlocks spare;

Place step_level_spare_blocks(Call *call, Unit *at, PyObject **end) {
    while (spare.count > MOST_SPARE_BLOCKS / 2) PyObject_Free(spare.blocks[--spare.count]);
    while (spare.count < MOST_SPARE_BLOCKS / 2) {
        PyObject *block = PyObject_Malloc(sizeof(PyFloatObject));
        DECLINE_UNLESS(block);
        spare.blocks[spare.count++] = block;
    }
    return place_of(at, end);
}

Place destroy(PyObject *object, Place place) {
    _Py_Dealloc(object);
    return place;
}

Place step_arithmetic(Call *call, Unit *at, PyObject **end) {
    PyObject *result = at->op.code == BINARY_OP_ADD_UNICODE
                           ? PyUnicode_Concat(end[-2], end[-1])
                           : _PyEval_BinaryOps[at->op.arg](end[-2], end[-1]);
    return replace_operands(at + 1 + ARITHMETIC_CACHE, end, 2, result);
}

INLINE PyObject *truth_or_error(int status) {
    return status < 0 ? NULL : status ? Py_True : Py_False;
}

Place step_compare(Call *call, Unit *at, PyObject **end) {
    enum { OPERATOR_SHIFT = 5, WANTS_TRUTH = 16 };
    Unit *next = at + 1 + COMPARISON_CACHE;
    int argument = at->op.arg;
    if (at->op.code == COMPARE_OP_STR) {
        DECLINE_UNLESS(PyUnicode_CheckExact(end[-2]) && PyUnicode_CheckExact(end[-1]));
        bool is_equal = end[-2] == end[-1] || _PyUnicode_Equal(end[-2], end[-1]);
        return replace_operands(next, end, 2,
                                truth_or_error(is_equal == (argument >> OPERATOR_SHIFT == Py_EQ)));
    }
    DECLINE_UNLESS(stays_general(at));
    PyObject *result = PyObject_RichCompare(end[-2], end[-1], argument >> OPERATOR_SHIFT);
    Place place = replace_operands(next, end, 2, result);
    if (!result || PyBool_Check(result) || !(argument & WANTS_TRUTH)) return place;
    return replace_operands(next, end - 1, 1, truth_or_error(PyObject_IsTrue(result)));
}

Place step_contains(Call *call, Unit *at, PyObject **end) {
    PyObject *wanted = end[-2], *container = end[-1];
    int opcode = at->op.code, is_negated = at->op.arg;
    DECLINE_UNLESS(opcode == CONTAINS_OP_DICT  ? PyDict_CheckExact(container)
                   : opcode == CONTAINS_OP_SET ? PyAnySet_CheckExact(container)
                                               : stays_general(at));
    int found = opcode == CONTAINS_OP_DICT  ? PyDict_Contains(container, wanted)
                : opcode == CONTAINS_OP_SET ? _PySet_Contains((PySetObject *)container, wanted)
                                            : PySequence_Contains(container, wanted);
    return replace_operands(at + 1 + CONTAINS_CACHE, end, 2,
                            truth_or_error(found < 0 ? found : found ^ is_negated));
}

Place step_get_item(Call *call, Unit *at, PyObject **end) {
    PyObject *item;
    if (at->op.code == BINARY_SUBSCR_DICT) {
        DECLINE_UNLESS(PyDict_CheckExact(end[-2]));
        if (!PyDict_GetItemRef(end[-2], end[-1], &item)) _PyErr_SetKeyError(end[-1]);
    } else {
        DECLINE_UNLESS(stays_general(at));
        item = PyObject_GetItem(end[-2], end[-1]);
    }
    return replace_operands(at + 1 + ITEM_CACHE, end, 2, item);
}

Place step_set_item(Call *call, Unit *at, PyObject **end) {
    int status;
    if (at->op.code == STORE_SUBSCR_DICT) {
        DECLINE_UNLESS(PyDict_CheckExact(end[-2]));
        status = _PyDict_SetItem_Take2((PyDictObject *)end[-2], end[-1], end[-3]);
        Py_DECREF(end[-2]);
    } else {
        DECLINE_UNLESS(stays_general(at));
        status = PyObject_SetItem(end[-2], end[-1], end[-3]);
        for (int index = -3; index < 0; index++) Py_DECREF(end[index]);
    }
    return place_of(at + 1 + NEW_ITEM_CACHE, end - 3) | (status ? RAISED : 0);
}

Place step_append(Call *call, Unit *at, PyObject **end) {
    bool is_call = at->op.code == CALL_LIST_APPEND;
    PyObject *list = end[is_call ? -2 : -1 - at->op.arg];
    Unit *next = at + 1 + (is_call ? CALL_CACHE : 0);
    if (is_call) {
        DECLINE_UNLESS(end[-3] == _PyRuntime._main_interpreter.callable_cache.list_append && list &&
                       PyList_Check(list));
    }
    if (_PyList_AppendTakeRef((PyListObject *)list, end[-1]) < 0)
        return place_of(next, end - 1) | RAISED;
    if (!is_call) return place_of(next, end - 1);
    Py_DECREF(list);
    Py_DECREF(end[-3]);
    /* The call is specialized only if its None is popped next. */
    return place_of(next + 1, end - 3);
}

Place step_build(Call *call, Unit *at, PyObject **end) {
    int count = at->op.arg;
    PyObject **first = end - count;
    if (at->op.code == BUILD_STRING) {
        return replace_operands(at + 1, end, count,
                                _PyUnicode_JoinArray(&_Py_STR(empty), first, count));
    }
    bool is_list = at->op.code == BUILD_LIST;
    return replace_operands(at + 1, first, 0,
                            is_list ? _PyList_FromArraySteal(first, count)
                                    : _PyTuple_FromArraySteal(first, count));
}

Place step_format(Call *call, Unit *at, PyObject **end) {
    if (PyUnicode_CheckExact(end[-1])) return place_of(at + 1, end);
    return replace_operands(at + 1, end, 1, PyObject_Format(end[-1], NULL));
}

Place step_iterate(Call *call, Unit *at, PyObject **end) {
    return replace_operands(at + 1, end, 1, PyObject_GetIter(end[-1]));
}

Place step_next(Call *call, Unit *at, PyObject **end) {
    /* With threads, CPython's evaluator enters a generator by itself. */
    DECLINE_UNLESS(!wardian_thread_count && stays_general(at));
    Unit *next = at + 1 + LOOP_CACHE, *after_loop = next + at->op.arg + 2;
    PyObject *item = Py_TYPE(end[-1])->tp_iternext(end[-1]);
    if (item) return replace_operands(next, end, 0, item);
    if (PyErr_Occurred()) {
        if (!PyErr_ExceptionMatches(PyExc_StopIteration)) return place_of(next, end) | RAISED;
        _PyEval_MonitorRaise(_PyThreadState_GET(), call, at);
        PyErr_Clear();
    }
    Py_DECREF(end[-1]);
    return place_of(after_loop, end - 1);
}

/* A borrowed reference, or NULL. Looking among strings runs no code, and cannot fail. */
static PyObject *look_up(PyObject *names, PyObject *name) {
    PyObject *value;
    _Py_dict_lookup((PyDictObject *)names, name, _PyASCIIObject_CAST(name)->hash, &value);
    return value;
}

Place step_load_name(Call *call, Unit *at, PyObject **end) {
    PyObject *name = name_at(call, at->op.arg);
    DECLINE_UNLESS(is_namespace(call->f_globals) && is_namespace(call->f_builtins));
    PyObject *value = look_up(call->f_locals, name);
    if (!value && call->f_globals != call->f_locals) value = look_up(call->f_globals, name);
    if (!value) value = look_up(call->f_builtins, name);
    DECLINE_UNLESS(value);
    return replace_operands(at + 1, end, 0, Py_NewRef(value));
}

Place step_store_name(Call *call, Unit *at, PyObject **end) {
    PyObject *name = Py_NewRef(name_at(call, at->op.arg));
    int status = _PyDict_SetItem_Take2((PyDictObject *)call->f_locals, name, end[-1]);
    return place_of(at + 1, end - 1) | (status ? RAISED : 0);
}
