/* Makes equal constants of two parts of a script one object, as compiling them together would. */
#include "shim.h"

/* Replaces each constant that is `known`, and adds the others. The replacement is equal. */
static int merge(PyObject *constants, PyObject *known) {
    for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(constants); index++) {
        PyObject **place = &((PyTupleObject *)constants)->ob_item[index];
        if (_Py_IsImmortal(*place)) continue;
        if (PyCode_Check(*place)) {
            if (merge(((PyCodeObject *)*place)->co_consts, known) < 0) return -1;
            continue;
        }
        if (PyTuple_Check(*place) && merge(*place, known) < 0) return -1;
        PyObject *key = _PyCode_ConstantKey(*place);
        PyObject *first = key ? PyDict_SetDefault(known, key, *place) : NULL;
        Py_XDECREF(key);
        if (!first) return -1;
        Py_SETREF(*place, Py_NewRef(first));
    }
    return 0;
}

int share_constants(PyObject *statements, PyObject *expression) {
    PyObject *known = PyDict_New();
    if (!known) return -1;
    int status = merge(((PyCodeObject *)expression)->co_consts, known);
    if (status == 0 && PyDict_GET_SIZE(known)) {
        status = merge(((PyCodeObject *)statements)->co_consts, known);
    }
    Py_DECREF(known);
    return status;
}
