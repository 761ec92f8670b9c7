/* Decides whether the variable `result` holds this call's result. One that came as an input, or
 * from an earlier call of a session, does so only if the code has assigned or changed it. */
#include "shim.h"

#include <opcode_ids.h>

static PyObject *name(void) {
    static PyObject *interned;
    return interned ?: (interned = PyUnicode_InternFromString("result"));
}

static PyObject *variable(PyObject *globals) {
    return name() ? PyDict_GetItem(globals, name()) : NULL;
}

static bool mentions(PyObject *code) {
    return code != Py_None && PySequence_Contains(((PyCodeObject *)code)->co_names, name()) > 0;
}

/* Assigning the object that it already holds leaves no other trace. */
static bool assigns(PyObject *code) {
    PyObject *bytecode = mentions(code) ? PyCode_GetCode((PyCodeObject *)code) : NULL;
    if (!bytecode) return PyErr_Clear(), false;
    const uint8_t *units = (const uint8_t *)PyBytes_AS_STRING(bytecode);
    bool is_found = false;
    for (size_t at = 0, argument = 0; !is_found && at < PyBytes_GET_SIZE(bytecode); at += 2) {
        argument |= units[at + 1];
        is_found = (units[at] == STORE_NAME || units[at] == STORE_GLOBAL) &&
                   PyTuple_GET_ITEM(((PyCodeObject *)code)->co_names, argument) == name();
        argument = units[at] == EXTENDED_ARG ? argument << 8 : 0;
    }
    Py_DECREF(bytecode);
    return is_found;
}

/* A container as it would be sent. NULL for anything else, and for what could not be sent. */
static PyObject *contents(PyObject *value, size_t limit) {
    if (!(PyList_Check(value) || PyDict_Check(value) || PySet_Check(value) ||
          PyTuple_Check(value) || PyByteArray_Check(value))) {
        return NULL;
    }
    Frame frame;
    frame_open(&frame, limit, "limits.value");
    PyObject *bytes =
        frame_put(&frame, value) == 0 ? PyBytes_FromStringAndSize(frame.bytes, frame.length) : NULL;
    frame_close(&frame);
    PyErr_Clear();
    return bytes;
}

EarlierResult note_earlier_result(PyObject *globals, PyObject *statements, bool is_in_session,
                                  size_t limit) {
    PyObject *value = Py_XNewRef(variable(globals));
    /* Otherwise each later call of a session would pay for a large one. */
    bool may_change = value && (!is_in_session || mentions(statements));
    return (EarlierResult){value, may_change ? contents(value, limit) : NULL};
}

PyObject *own_result(PyObject *globals, EarlierResult earlier, PyObject *statements, size_t limit) {
    PyObject *value = Py_XNewRef(variable(globals));
    if (!value || value != earlier.value || assigns(statements)) return value;
    PyObject *now = earlier.contents ? contents(value, limit) : NULL;
    bool has_changed =
        earlier.contents && (!now || PyObject_RichCompareBool(now, earlier.contents, Py_NE));
    Py_XDECREF(now);
    if (!has_changed) Py_CLEAR(value);
    return value;
}
