/* The module `_wardian_native`: what the prelude cannot do in Python. */
#include "shim.h"

PyObject *outcome_warnings;
uint64_t most_memory = UINT64_MAX;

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

static PyObject *memory_size(PyObject *module, PyObject *unused) {
    return PyLong_FromVoidPtr(sbrk(0));
}

static PyObject *limit_memory(PyObject *module, PyObject *bytes) {
    most_memory = PyLong_AsUnsignedLongLongMask(bytes);
    return PyErr_Occurred() ? NULL : Py_None;
}

/* Only a sequence that is computed, like a range, can have more items than a C size can count. */
static PyObject *call_narrow_or_wide(PyObject *pair, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    bool is_stored = count && (PyList_Check(args[0]) || PyTuple_Check(args[0]));
    return PyObject_Vectorcall(PyTuple_GET_ITEM(pair, !is_stored), args, count, names);
}

static PyObject *with_wide_form(PyObject *module, PyObject *pair) {
    PyObject *narrow, *wide;
    if (!PyArg_ParseTuple(pair, "O!O", &PyCFunction_Type, &narrow, &wide)) return NULL;
    PyMethodDef *definition = PyMem_Malloc(sizeof *definition);
    if (!definition) return PyErr_NoMemory();
    *definition = *((PyCFunctionObject *)narrow)->m_ml;
    definition->ml_meth = _PyCFunction_CAST(call_narrow_or_wide);
    definition->ml_flags = METH_FASTCALL | METH_KEYWORDS;
    return PyCFunction_NewEx(definition, pair, ((PyCFunctionObject *)narrow)->m_module);
}

static PyMethodDef methods[] = {
    {"finalize", finalize, METH_O},
    {"limit_memory", limit_memory, METH_O},
    {"memory_size", memory_size, METH_NOARGS},
    {"request_shutdown", request_shutdown, METH_NOARGS},
    {"scrypt_mix", scrypt_mix, METH_VARARGS},
    {"set_time_zone", set_time_zone, METH_O},
    {"space", space, METH_NOARGS},
    {"unfinalized_objects", unfinalized_objects, METH_NOARGS},
    {"with_wide_form", with_wide_form, METH_VARARGS},
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_wardian_native", NULL, -1, methods};

PyObject *init_native_module(void) {
    PyObject *module = PyModule_Create(&definition);
    if (!module) return NULL;
    outcome_warnings = PyList_New(0);
    script_sources = PyDict_New();
    if (PyModule_AddFunctions(module, thread_methods) < 0 ||
        PyModule_AddFunctions(module, call_methods) < 0 ||
        PyModule_AddFunctions(module, twin_methods) < 0 ||
        PyModule_AddFunctions(module, descriptor_methods) < 0 ||
        PyModule_AddFunctions(module, process_methods) < 0 ||
        PyModule_AddObjectRef(module, "warnings", outcome_warnings) < 0 ||
        PyModule_AddObjectRef(module, "sources", script_sources) < 0) {
        Py_CLEAR(module);
    }
    return module;
}
