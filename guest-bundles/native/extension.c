/* What an optional guest adds to each call. guest-python/shim/ calls these. A call that has nothing to
 * do here runs no Python, which would dirty more pages. */
#include <shim.h>
#include <wasi/api.h>

#include "aes.h"
/* bundler/link.py writes it. */
#include "modules.h"

enum { TWISTER_BYTES = 624 * 4 };

static PyObject *hooks, *open_figures, *has_drawn;
/* The state of `np.random`'s own generator, until a run has given it new entropy. */
static void *frozen_twister;

static PyObject *attach(PyObject *module, PyObject *args) {
    PyObject *generator;
    if (!PyArg_ParseTuple(args, "OO!O!O", &hooks, &PyDict_Type, &open_figures, &PyList_Type,
                          &has_drawn, &generator))
        return NULL;
    Py_INCREF(args);
    /* A pointer to the state is the first thing in a `bitgen_t`, and the key is the first there. */
    void **bit_generator = PyCapsule_GetPointer(generator, "BitGenerator");
    if (!bit_generator) return NULL;
    frozen_twister = *bit_generator;
    Py_RETURN_NONE;
}

static PyObject *start_own_module(void) {
    static PyMethodDef methods[] = {
        {"attach", attach, METH_VARARGS},
        {"aes_encrypt", aes_encrypt, METH_VARARGS},
        {"aes_decrypt", aes_decrypt, METH_VARARGS},
        {NULL},
    };
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_wardian_data_native", NULL, -1, methods};
    return PyModule_Create(&module);
}

void extension_add_modules(void) {
    static struct _inittab modules[] = {MODULES{"_wardian_data_native", start_own_module}, {NULL}};
    if (PyImport_ExtendInittab(modules) < 0) abort();
}

int extension_before_call(bool has_new_entropy) {
    if (frozen_twister) {
        if (__wasi_random_get(frozen_twister, TWISTER_BYTES)) abort();
        frozen_twister = NULL;
    }
    if (!hooks || !has_new_entropy) return 0;
    PyObject *done = PyObject_CallMethod(hooks, "reseed", NULL);
    Py_XDECREF(done);
    return done ? 0 : -1;
}

static bool is_of_a_class(PyObject *value) {
    return value && PyType_HasFeature(Py_TYPE(value), Py_TPFLAGS_HEAPTYPE);
}

void extension_after_call(PyObject *value) {
    if (!hooks) return;
    if (!PyDict_GET_SIZE(open_figures) && !PyList_GET_SIZE(has_drawn) && !is_of_a_class(value)) return;
    PyObject *raised = PyErr_GetRaisedException();
    PyObject *done = PyObject_CallMethod(hooks, "end_call", "(O)", value ?: Py_None);
    if (!done) PyErr_WriteUnraisable(NULL);
    Py_XDECREF(done);
    PyErr_SetRaisedException(raised);
}

PyObject *extension_repr(PyObject *value) {
    bool may_be_a_frame = hooks && is_of_a_class(value);
    return may_be_a_frame ? PyObject_CallMethod(hooks, "preview", "(O)", value) : PyObject_Repr(value);
}
