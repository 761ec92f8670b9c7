/* Finds the names that compiled code needs to be given. In Python this would double a compilation. */
#include "shim.h"

#include <opcode_ids.h>

typedef struct {
    /* Dictionaries, for their order: the names found, and those that a function reads when it runs. */
    PyObject *found, *read_later;
    PyObject *assigned;
} Names;

static bool is_defined(PyObject *name, Names *names, PyObject *in_class) {
    return PySet_Contains(names->assigned, name) > 0 || PyDict_Contains(main_globals, name) > 0 ||
           PyDict_Contains(PyEval_GetBuiltins(), name) > 0 ||
           (in_class && PySet_Contains(in_class, name) > 0);
}

/* A class's body and a generator expression run about where they stand. */
static bool runs_later(PyCodeObject *code) {
    return code->co_flags & CO_OPTIMIZED && !PyUnicode_EqualToUTF8(code->co_name, "<genexpr>");
}

static int visit(PyCodeObject *code, Names *names, bool is_nested, bool is_later) {
    PyObject *bytecode = PyCode_GetCode(code), *in_class = is_nested ? PySet_New(NULL) : NULL;
    int status = bytecode && (in_class || !is_nested) ? 0 : -1;
    for (size_t at = 0, argument = 0; status == 0 && at < PyBytes_GET_SIZE(bytecode); at += 2) {
        const uint8_t *unit = (const uint8_t *)PyBytes_AS_STRING(bytecode) + at;
        argument |= unit[1];
        if (unit[0] == STORE_NAME || unit[0] == STORE_GLOBAL) {
            PyObject *scope = in_class && unit[0] == STORE_NAME ? in_class : names->assigned;
            status = PySet_Add(scope, PyTuple_GET_ITEM(code->co_names, argument));
        } else if (unit[0] == LOAD_NAME || unit[0] == LOAD_GLOBAL) {
            PyObject *name = PyTuple_GET_ITEM(code->co_names, argument >> (unit[0] == LOAD_GLOBAL));
            if (!is_defined(name, names, unit[0] == LOAD_NAME ? in_class : NULL)) {
                status = PyDict_SetItem(is_later ? names->read_later : names->found, name, Py_None);
            }
        } else if (unit[0] == SETUP_ANNOTATIONS) {
            PyObject *name = PyUnicode_FromString("__annotations__");
            status = name ? PySet_Add(in_class ?: names->assigned, name) : -1;
            Py_XDECREF(name);
        } else if (unit[0] == LOAD_CONST) {
            PyCodeObject *inner = (PyCodeObject *)PyTuple_GET_ITEM(code->co_consts, argument);
            if (PyCode_Check(inner)) status = visit(inner, names, true, is_later || runs_later(inner));
        }
        argument = unit[0] == EXTENDED_ARG ? argument << 8 : 0;
    }
    Py_XDECREF(bytecode);
    Py_XDECREF(in_class);
    return status;
}

/* The instance ends after this, so nothing is released. */
PyObject *free_names(PyObject *parts) {
    Names names = {PyDict_New(), PyDict_New(), PySet_New(NULL)};
    PyObject *space = PyUnicode_FromString(" "), *name;
    if (!names.found || !names.read_later || !names.assigned || !space) return NULL;
    for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(parts); index++) {
        PyObject *code = PyTuple_GET_ITEM(parts, index);
        if (code != Py_None && visit((PyCodeObject *)code, &names, false, false) < 0) return NULL;
    }
    for (Py_ssize_t at = 0; PyDict_Next(names.read_later, &at, &name, NULL);) {
        if (is_defined(name, &names, NULL)) continue;
        if (PyDict_SetItem(names.found, name, Py_None) < 0) return NULL;
    }
    return PyUnicode_Join(space, names.found);
}
