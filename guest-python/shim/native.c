/* The module `_wardian_native`: what the prelude cannot do in Python. */
#include "shim.h"

PyObject *outcome_warnings;

static PyObject *finalize(PyObject *module, PyObject *object) {
    PyObject_CallFinalizer(object);
    Py_RETURN_NONE;
}

static PyObject *request_shutdown(PyObject *module, PyObject *unused) {
    shutdown_requested = true;
    Py_RETURN_NONE;
}

static PyObject *space(PyObject *module, PyObject *unused) {
    uint64_t bytes[2];
    host_space(bytes);
    return Py_BuildValue("KK", bytes[0], bytes[1]);
}

static PyMethodDef methods[] = {
    {"finalize", finalize, METH_O},
    {"request_shutdown", request_shutdown, METH_NOARGS},
    {"space", space, METH_NOARGS},
    {"unfinalized_objects", unfinalized_objects, METH_NOARGS},
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_wardian_native", NULL, -1, methods};

PyObject *init_native_module(void) {
    PyObject *module = PyModule_Create(&definition);
    if (!module) return NULL;
    outcome_warnings = PyList_New(0);
    script_sources = PyDict_New();
    if (PyModule_AddFunctions(module, thread_methods) < 0 ||
        PyModule_AddObjectRef(module, "warnings", outcome_warnings) < 0 ||
        PyModule_AddObjectRef(module, "sources", script_sources) < 0) {
        Py_CLEAR(module);
    }
    return module;
}
