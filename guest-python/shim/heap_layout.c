/* Arranges the snapshot's heap so that a run writes to few pages, since the host must restore each. */
#include "shim.h"

#include <pycore_gc.h>
#include <pycore_interp.h>
#include <pycore_object.h>

static void immortalize(PyObject *object);

/* Tracked objects come from the collector's list, which keeps this recursion shallow. */
static int visit(PyObject *object, void *unused) {
    bool is_tracked = object && PyObject_IS_GC(object) && _PyObject_GC_IS_TRACKED(object);
    if (object && !is_tracked && !_Py_IsImmortal(object)) immortalize(object);
    return 0;
}

/* Using an immortal object does not write to its reference count. */
static void immortalize(PyObject *object) {
    object->ob_refcnt = _Py_IMMORTAL_REFCNT;
    if (PyCode_Check(object)) {
        PyCodeObject *code = (PyCodeObject *)object;
        visit(code->co_consts, NULL);
        visit(code->co_names, NULL);
        visit(code->co_name, NULL);
        visit(code->co_qualname, NULL);
    } else if (PyObject_IS_GC(object)) {
        Py_TYPE(object)->tp_traverse(object, visit, NULL);
    }
    /* A dictionary does not report keys that are all strings. */
    PyObject *key, *value;
    for (Py_ssize_t at = 0; PyDict_Check(object) && PyDict_Next(object, &at, &key, &value);) {
        visit(key, NULL);
    }
}

/* Uses up the free blocks that lie scattered among the snapshot's objects. */
static void fill_holes(void) {
    poolp *pools_with_room = PyInterpreterState_Get()->obmalloc->pools.used;
    for (size_t size_class = 0; size_class < NB_SMALL_SIZE_CLASSES; size_class++) {
        poolp *list = &pools_with_room[2 * size_class];
        while (*list != (*list)->nextpool) PyObject_Malloc(INDEX2SIZE(size_class));
        /* Otherwise a loop that makes and frees one object would take and return a whole pool. */
        PyObject_Malloc(INDEX2SIZE(size_class));
    }
}

void arrange_heap(void) {
    PyGC_Head *frozen = &PyInterpreterState_Get()->gc.permanent_generation.head;
    for (PyGC_Head *node = _PyGCHead_NEXT(frozen); node != frozen; node = _PyGCHead_NEXT(node)) {
        immortalize(_Py_FROM_GC(node));
    }
    fill_holes();
    use_up_scattered_regions();
}
