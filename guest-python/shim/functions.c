/* The application's functions, as built-in functions that send their arguments to the host. */
#include "shim.h"

/* Gives the length of the answer, which then waits to be received. */
IMPORT("call") size_t host_call(uint32_t index, const void *frame, size_t length);

static size_t size_limit;

static PyObject *call(PyObject *index, PyObject *args, PyObject *kwargs) {
    PyObject *both = Py_BuildValue("ON", args, kwargs ? Py_NewRef(kwargs) : PyDict_New());
    if (!both) return NULL;
    Frame frame;
    frame_open(&frame, size_limit, "functions.size");
    bool is_encoded = frame_put(&frame, both) == 0;
    size_t length = is_encoded ? host_call(PyLong_AsLong(index), frame.bytes, frame.length) : 0;
    frame_close(&frame);
    Py_DECREF(both);

    PyObject *answer = is_encoded ? receive_value(length) : NULL;
    if (!answer) return NULL;
    PyObject *error_type = PyTuple_GET_ITEM(answer, 0), *value = PyTuple_GET_ITEM(answer, 1);
    value = error_type == Py_None ? Py_NewRef(value)
                                  : call_prelude("raise_host_error", "OO", error_type, value);
    Py_DECREF(answer);
    return value;
}

int define_functions(PyObject *functions) {
    size_limit = PyLong_AsSize_t(PyTuple_GET_ITEM(functions, 0));
    for (Py_ssize_t index = 0; index + 1 < PyTuple_GET_SIZE(functions); index++) {
        /* The name and the definition last as long as the instance does. */
        PyObject *name = Py_NewRef(PyTuple_GET_ITEM(functions, index + 1));
        PyMethodDef *definition = PyMem_Malloc(sizeof *definition);
        if (!definition) return PyErr_NoMemory(), -1;
        *definition = (PyMethodDef){PyUnicode_AsUTF8(name), _PyCFunction_CAST(call),
                                    METH_VARARGS | METH_KEYWORDS, "A function of the host."};
        PyObject *number = PyLong_FromSsize_t(index);
        PyObject *function = number ? PyCFunction_New(definition, number) : NULL;
        if (!function || PyDict_SetItem(main_globals, name, function) < 0) return -1;
    }
    return 0;
}
