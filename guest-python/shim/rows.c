/* Runs code once for each of the host's rows. runtime/src/run/rows.rs is the other side. */
#include "shim.h"

/* Ends the open row with this result, or with the reply that was just sent. Gives the length of the
 * next row, or 0 at the end. It is in the buffer if it fits, and otherwise waits to be received. */
IMPORT("next_row") size_t host_next_row(const void *result, size_t length, void *buffer, size_t room);

/* A row is its names, or None if they are the last row's, and then a value for each. */
static PyObject *take_variables(const char *cursor, PyObject **names) {
    PyObject *new_names = take_value(&cursor);
    if (!new_names) return NULL;
    if (new_names != Py_None) {
        Py_XSETREF(*names, new_names);
        for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(new_names); index++) {
            PyUnicode_InternInPlace(&PyTuple_GET_ITEM(new_names, index));
        }
    }
    PyObject *globals = PyDict_Copy(main_globals);
    for (Py_ssize_t index = 0; globals && index < PyTuple_GET_SIZE(*names); index++) {
        PyObject *value = take_value(&cursor);
        if (!value || PyDict_SetItem(globals, PyTuple_GET_ITEM(*names, index), value) < 0) {
            Py_CLEAR(globals);
        }
        Py_XDECREF(value);
    }
    return globals;
}

static PyObject *receive_variables(size_t length, PyObject **names) {
    char *row = malloc(length);
    if (!row) return PyErr_NoMemory();
    host_receive(row, length);
    PyObject *globals = take_variables(row, names);
    free(row);
    return globals;
}

static PyObject *value_of_row(PyObject *parts, PyObject *globals, size_t limit) {
    PyObject *statements = PyTuple_GET_ITEM(parts, 0);
    bool may_assign = statements != Py_None;
    EarlierResult earlier = {0};
    if (may_assign) earlier = note_earlier_result(globals, statements, false, limit);
    start_turn();
    PyObject *value = execute(parts, globals);
    wardian_steps_left = 0;
    if (value == Py_None && may_assign) {
        value = own_result(globals, earlier, statements, limit) ?: Py_None;
    }
    Py_XDECREF(earlier.value);
    Py_XDECREF(earlier.contents);
    return value;
}

static void run_row(PyObject *parts, PyObject *globals, Frame *result) {
    PyObject *value = value_of_row(parts, globals, result->limit);
    if (!value || frame_put(result, value) < 0) report_exception("describe_failed_row");
    /* Finalizers run now, so that they count against their own row. */
    Py_XDECREF(value);
    Py_DECREF(globals);
    /* A timer would ring in a later row. */
    end_timers();
}

int map_rows(PyObject *parts, size_t limit) {
    char row[4096];
    PyObject *names = NULL;
    Frame result;
    frame_open(&result, limit, "limits.value");
    host_begin();
    for (size_t length; (length = host_next_row(result.bytes, result.length, row, sizeof row));) {
        frame_close(&result);
        frame_open(&result, limit, "limits.value");
        PyObject *globals =
            length <= sizeof row ? take_variables(row, &names) : receive_variables(length, &names);
        if (globals) run_row(parts, globals, &result);
        else report_exception("describe_bad_input");
    }
    frame_close(&result);
    return report_result(NULL, limit);
}
