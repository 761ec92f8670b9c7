/* Py_Finalize would cost milliseconds. Most runs leave nothing to finalize, and this finds out. */
#include "shim.h"

#include <pycore_gc.h>
#include <pycore_interp.h>
#include <pycore_runtime.h>

bool shutdown_requested;
static int clean_atexit_count;
static PyObject *clean_stdout, *clean_stderr;

static PyObject *sys_attribute(PyObject *name) {
    return PyDict_GetItem(PyInterpreterState_Get()->sysdict, name);
}

void remember_clean_state(void) {
    shutdown_requested = false;
    clean_atexit_count = PyInterpreterState_Get()->atexit.ncallbacks;
    clean_stdout = sys_attribute(&_Py_ID(stdout));
    clean_stderr = sys_attribute(&_Py_ID(stderr));
}

/* The snapshot's objects are frozen, so the collector's lists hold only what the run made.
 * Without a list to fill, stops at the first one. */
static bool find_unfinalized(PyObject *found) {
    struct _gc_runtime_state *collector = &PyInterpreterState_Get()->gc;
    for (int age = NUM_GENERATIONS - 1; age >= 0; age--) {
        PyGC_Head *head = &collector->generations[age].head;
        for (PyGC_Head *node = _PyGCHead_NEXT(head); node != head; node = _PyGCHead_NEXT(node)) {
            PyObject *object = _Py_FROM_GC(node);
            if (!Py_TYPE(object)->tp_finalize || _PyGC_FINALIZED(object)) continue;
            if (!found || PyList_Append(found, object) < 0) return true;
        }
    }
    return false;
}

PyObject *unfinalized_objects(PyObject *module, PyObject *unused) {
    PyObject *found = PyList_New(0);
    if (found && find_unfinalized(found)) Py_CLEAR(found);
    return found;
}

void shut_down(void) {
    if (shutdown_requested || wardian_thread_count ||
        PyInterpreterState_Get()->atexit.ncallbacks != clean_atexit_count ||
        sys_attribute(&_Py_ID(stdout)) != clean_stdout ||
        sys_attribute(&_Py_ID(stderr)) != clean_stderr || find_unfinalized(NULL)) {
        PyObject *done = call_prelude("shut_down", NULL);
        if (!done) PyErr_WriteUnraisable(NULL);
        Py_XDECREF(done);
    }
}
