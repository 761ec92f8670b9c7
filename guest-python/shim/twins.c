/* A thread cannot pause inside a C function. So while another thread may want its turn, the
 * evaluator calls a twin written in Python in place of `exec`, `sum` and a few others. The twin gets
 * the original as its first argument. They are in the prelude's `twins`. */
#include "shim.h"

#include <opcode_ids.h>
#include <pycore_frame.h>
#include <pycore_runtime.h>

typedef struct {
    const void *identity;
    PyObject *function;
    bool is_only_for_iterators;
} Twin;

int wardian_prefers_twins;
static Twin twins[48];
static size_t twin_count;

/* The same for a method whether it is bound or not. */
static const void *identity_of(PyObject *callable) {
    if (PyCFunction_Check(callable)) return ((PyCFunctionObject *)callable)->m_ml;
    if (Py_IS_TYPE(callable, &PyMethodDescr_Type)) return ((PyMethodDescrObject *)callable)->d_method;
    return PyType_Check(callable) ? (void *)callable : &Py_TYPE(callable)->tp_call;
}

static bool runs_python(PyObject *iterable) {
    return PyGen_CheckExact(iterable) || Py_IS_TYPE(iterable, &PyMap_Type) ||
           Py_IS_TYPE(iterable, &PyFilter_Type) || Py_IS_TYPE(iterable, &PyCallIter_Type);
}

/* A borrowed reference, or NULL. `first` is the first argument after any `self`, or NULL. */
static PyObject *find_twin(PyObject *callable, PyObject *first) {
    if (PyFunction_Check(callable) || PyMethod_Check(callable)) return NULL;
    const void *identity = identity_of(callable);
    for (Twin *twin = twins; twin < twins + twin_count; twin++) {
        if (twin->identity != identity) continue;
        return !twin->is_only_for_iterators || (first && runs_python(first)) ? twin->function : NULL;
    }
    if (!PyType_HasFeature(Py_TYPE(callable), Py_TPFLAGS_HEAPTYPE)) return NULL;
    PyObject *own = _PyType_Lookup(Py_TYPE(callable), &_Py_ID(__call__));
    return own && PyFunction_Check(own) ? own : NULL;
}

/* `call` is on the evaluator's stack: the callable, `self` or NULL, and `count` arguments. */
static PyObject *twin_of_call(PyObject **call, int count) {
    if (call[1] && !Py_IS_TYPE(call[0], &PyMethodDescr_Type)) return NULL;
    return find_twin(call[0], count ? call[2] : NULL);
}

int wardian_has_twin(PyObject **call, int count) { return twin_of_call(call, count) != NULL; }

int wardian_use_twin(PyObject **call, int count) {
    PyObject *twin = twin_of_call(call, count);
    if (!twin) return 0;
    if (call[1]) {
        PyObject *bound = PyMethodDescr_Type.tp_descr_get(call[0], call[1], (PyObject *)Py_TYPE(call[1]));
        if (!bound) return -1;
        Py_SETREF(call[0], bound);
        Py_DECREF(call[1]);
    }
    call[1] = call[0];
    call[0] = Py_NewRef(twin);
    return 0;
}

/* For `function(*arguments)`, which the evaluator inlines only for a plain function. */
int wardian_unbind(PyObject **function, PyObject **arguments) {
    PyObject *plain = NULL, *self = *function;
    if (PyMethod_Check(*function)) {
        plain = PyMethod_GET_FUNCTION(*function), self = PyMethod_GET_SELF(*function);
    } else if (wardian_prefers_twins) {
        plain = find_twin(self, PyTuple_GET_SIZE(*arguments) ? PyTuple_GET_ITEM(*arguments, 0) : NULL);
    }
    if (!plain) return 0;
    PyObject *first = PyTuple_Pack(1, self);
    PyObject *all = first ? PySequence_Concat(first, *arguments) : NULL;
    Py_XDECREF(first);
    if (!all) return -1;
    Py_SETREF(*arguments, all);
    Py_SETREF(*function, Py_NewRef(plain));
    return 0;
}

static PyObject *add_twin(PyObject *module, PyObject *args) {
    PyObject *original, *function;
    int is_only_for_iterators;
    if (!PyArg_ParseTuple(args, "OO!p", &original, &PyFunction_Type, &function, &is_only_for_iterators)) {
        return NULL;
    }
    if (twin_count == Py_ARRAY_LENGTH(twins)) return PyErr_Format(PyExc_ValueError, "too many twins");
    twins[twin_count++] = (Twin){identity_of(original), Py_NewRef(function), is_only_for_iterators};
    /* Tracebacks, tracers and `sys._getframe` pass over a frame that seems not to have started. */
    PyCodeObject *code = (PyCodeObject *)PyFunction_GET_CODE(function);
    Py_ssize_t start = code->_co_firsttraceable;
    if (start < Py_SIZE(code)) _PyCode_CODE(code)[start].op.code = NOP;
    code->_co_firsttraceable = Py_SIZE(code);
    /* Otherwise its exceptions would be reported as its caller's. The RESUME that was at its start
     * would wait for ever to be instrumented. */
    code->co_flags |= CO_NO_MONITORING_EVENTS;
    Py_RETURN_NONE;
}

/* `exec` and `eval` check their arguments and compile, and then hand over what they would run. */

static _PyInterpreterFrame *deferring_frame;
static PyObject *deferred;
static const char LOCALS[] = "_wardian_locals";

int wardian_defer(PyThreadState *state, PyObject *function, PyObject *locals) {
    /* Compiling can import a codec, whose code must run as usual. */
    if (!deferring_frame || state->current_frame != deferring_frame) return 0;
    if (PyObject_SetAttrString(function, LOCALS, locals) < 0) return -1;
    deferred = Py_NewRef(function);
    return 1;
}

PyObject *wardian_locals_of(PyObject *function) {
    PyObject *attributes = ((PyFunctionObject *)function)->func_dict;
    return (attributes ? PyDict_GetItemString(attributes, LOCALS) : NULL) ?: PyFunction_GET_GLOBALS(function);
}

static PyObject *defer_code(PyObject *module, PyObject *args) {
    PyObject *builtin, *positional, *named;
    if (!PyArg_ParseTuple(args, "OO!O!", &builtin, &PyTuple_Type, &positional, &PyDict_Type, &named)) {
        return NULL;
    }
    /* The code inherits the `__future__` imports of the twin's caller. */
    PyThreadState *state = PyThreadState_Get();
    _PyInterpreterFrame *twin = state->current_frame, *outer = deferring_frame;
    deferring_frame = state->current_frame = twin->previous;
    PyObject *value = PyObject_Call(builtin, positional, named), *function = deferred;
    state->current_frame = twin, deferring_frame = outer, deferred = NULL;
    return Py_BuildValue("NN", function ?: Py_None, value);
}

PyMethodDef twin_methods[] = {
    {"add_twin", add_twin, METH_VARARGS},
    {"defer_code", defer_code, METH_VARARGS},
    {NULL},
};
