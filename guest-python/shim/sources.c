/* Keeps each script's source, for tracebacks and `inspect`, while any of its code is alive. */
#include "shim.h"

/* Code that only a cycle holds is looked for after this much new source. */
enum { BYTES_PER_COLLECTION = 2 << 20 };

PyObject *script_sources, *script_lines;
static size_t bytes_since_collection;

int remember_source(PyObject *filename, PyObject *source, bool is_in_session) {
    Py_INCREF(filename);
    /* Code interns its file's name. So each code object then holds a reference to this key. */
    if (is_in_session) {
        PyUnicode_InternInPlace(&filename);
        bytes_since_collection += PyObject_Length(source);
    }
    int status = PyDict_SetItem(script_sources, filename, source);
    Py_DECREF(filename);
    return status;
}

void forget_unused_sources(void) {
    if (bytes_since_collection >= BYTES_PER_COLLECTION) {
        bytes_since_collection = 0;
        PyGC_Collect();
    }
    PyObject *filename;
    /* Removing a key does not move the others. */
    for (Py_ssize_t at = 0; PyDict_Next(script_sources, &at, &filename, NULL);) {
        if (Py_REFCNT(filename) > 1) continue;
        Py_INCREF(filename);
        PyDict_DelItem(script_sources, filename);
        if (PyDict_Contains(script_lines, filename) > 0) PyDict_DelItem(script_lines, filename);
        Py_DECREF(filename);
    }
}
