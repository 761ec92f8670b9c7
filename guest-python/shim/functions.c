/* The application's functions, as built-in functions that send their arguments to the host.
 * The prelude makes its own of those that are awaited, or that may suspend the call. */
#include "shim.h"

#include <pycore_frame.h>

/* Gives the length of the answer, which then waits to be received. */
IMPORT("call") size_t host_call(uint32_t index, const void *frame, size_t length);
/* Gives 0 if too many calls are open. */
IMPORT("start_call") int host_start_call(uint32_t ticket, uint32_t index, const void *frame, size_t length);
/* Gives the length of an answer, or one of the two below. */
IMPORT("next_answer") int32_t host_next_answer(uint64_t nanoseconds, int may_suspend, uint32_t *ticket);
IMPORT("cancel_call") void host_cancel_call(uint32_t ticket);
IMPORT("exchange") size_t host_exchange(const void *message, size_t length);
enum { NONE_IS_OPEN = -1, TIMED_OUT = 0 };

static size_t size_limit;

/* The frame must be closed either way. */
static bool encode(Frame *frame, PyObject *args, PyObject *kwargs) {
    frame_open(frame, size_limit, "functions.size");
    PyObject *both = Py_BuildValue("ON", args, kwargs ? Py_NewRef(kwargs) : PyDict_New());
    bool is_encoded = both && frame_put(frame, both) == 0;
    Py_XDECREF(both);
    return is_encoded;
}

static PyObject *receive_result(size_t length) {
    PyObject *answer = receive_value(length);
    if (!answer) return NULL;
    PyObject *error_type = PyTuple_GET_ITEM(answer, 0), *value = PyTuple_GET_ITEM(answer, 1);
    /* The session was forked or loaded while this call was suspended. */
    bool has_new_entropy = PyTuple_GET_SIZE(answer) > 2;
    wardian_entropy_epoch += has_new_entropy;
    value = has_new_entropy && extension_before_call && extension_before_call(true) < 0 ? NULL
            : error_type == Py_None ? Py_NewRef(value)
                                    : call_prelude("raise_host_error", "OO", error_type, value);
    Py_DECREF(answer);
    return value;
}

static PyObject *call(PyObject *index, PyObject *args, PyObject *kwargs) {
    Frame frame;
    bool is_encoded = encode(&frame, args, kwargs);
    size_t length = is_encoded ? host_call(PyLong_AsLong(index), frame.bytes, frame.length) : 0;
    frame_close(&frame);
    return is_encoded ? receive_result(length) : NULL;
}

/* The question that is open, for a call that is restarted. */
static struct {
    uint32_t index;
    Frame arguments;
    uint64_t nanoseconds;
    int may_suspend;
} asked;

/* The prelude's two functions that ask the host pass their parameters like this, so that nothing
 * lies on their frames' stacks. */
static PyObject *parameter(int index) { return PyThreadState_Get()->current_frame->localsplus[index]; }

/* Gives a ticket, an error and a value, one of which is None. */
static PyObject *receive_answer(uint32_t ticket, size_t length) {
    PyObject *value = receive_result(length);
    return value ? Py_BuildValue("ION", ticket, Py_None, value)
                 : Py_BuildValue("INO", ticket, PyErr_GetRaisedException(), Py_None);
}

static PyObject *ask_for_result(void) {
    size_t length = host_call(asked.index, asked.arguments.bytes, asked.arguments.length);
    withdraw_restart();
    frame_close(&asked.arguments);
    return receive_answer(0, length);
}

static PyObject *call_and_wait(PyObject *module, PyObject *unused) {
    Frame frame;
    if (!encode(&frame, parameter(1), parameter(2))) return frame_close(&frame), NULL;
    asked.index = PyLong_AsLong(parameter(0));
    asked.arguments = frame;
    if (frame.bytes == frame.small) asked.arguments.bytes = asked.arguments.small;
    offer_restart(ask_for_result);
    return ask_for_result();
}

static PyObject *start_call(PyObject *module, PyObject *all) {
    unsigned ticket, index;
    PyObject *args, *kwargs;
    if (!PyArg_ParseTuple(all, "IIOO", &ticket, &index, &args, &kwargs)) return NULL;
    Frame frame;
    bool is_encoded = encode(&frame, args, kwargs);
    bool has_started = is_encoded && host_start_call(ticket, index, frame.bytes, frame.length);
    frame_close(&frame);
    return is_encoded ? PyBool_FromLong(has_started) : NULL;
}

static PyObject *ask_for_any_answer(void) {
    uint32_t ticket;
    int32_t length = host_next_answer(asked.nanoseconds, asked.may_suspend, &ticket);
    withdraw_restart();
    if (length == TIMED_OUT) Py_RETURN_NONE;
    return length == NONE_IS_OPEN ? PyTuple_New(0) : receive_answer(ticket, length);
}

static PyObject *next_answer(PyObject *module, PyObject *unused) {
    double seconds = PyFloat_AsDouble(parameter(0));
    asked.nanoseconds = seconds < 1e9 ? ceil(seconds * 1e9) : INT64_MAX;
    asked.may_suspend = parameter(1) == Py_True;
    if (asked.may_suspend) offer_restart(ask_for_any_answer);
    return ask_for_any_answer();
}

static PyObject *cancel_call(PyObject *module, PyObject *ticket) {
    host_cancel_call(PyLong_AsUnsignedLong(ticket));
    return PyErr_Occurred() ? NULL : Py_None;
}

static PyObject *exchange(PyObject *module, PyObject *message) {
    char *bytes;
    Py_ssize_t length;
    if (PyBytes_AsStringAndSize(message, &bytes, &length) < 0) return NULL;
    length = host_exchange(bytes, length);
    PyObject *answer = PyBytes_FromStringAndSize(NULL, length);
    if (answer && length) host_receive(PyBytes_AS_STRING(answer), length);
    return answer;
}

PyMethodDef call_methods[] = {
    {"exchange", exchange, METH_O},
    {"call_and_wait", call_and_wait, METH_NOARGS},
    {"cancel_call", cancel_call, METH_O},
    {"next_answer", next_answer, METH_NOARGS},
    {"start_call", start_call, METH_VARARGS},
    {NULL},
};

static PyObject *plain_function(Py_ssize_t index, PyObject *name) {
    PyMethodDef *definition = PyMem_Malloc(sizeof *definition);
    if (!definition) return PyErr_NoMemory();
    *definition = (PyMethodDef){PyUnicode_AsUTF8(name), _PyCFunction_CAST(call),
                                METH_VARARGS | METH_KEYWORDS, "A function of the host."};
    PyObject *number = PyLong_FromSsize_t(index);
    return number ? PyCFunction_New(definition, number) : NULL;
}

int define_functions(PyObject *functions) {
    size_limit = PyLong_AsSize_t(PyTuple_GET_ITEM(functions, 0));
    for (Py_ssize_t index = 0; index + 1 < PyTuple_GET_SIZE(functions); index++) {
        /* Its texts and its definition last as long as the instance does. */
        PyObject *entry = Py_NewRef(PyTuple_GET_ITEM(functions, index + 1));
        PyObject *name = entry, *description = NULL;
        static const char *const MAKERS[] = {"suspending_function", "awaitable_function", "upstream_server"};
        int kind;
        if (entry == Py_None) continue;
        if (PyTuple_Check(entry) && !PyArg_ParseTuple(entry, "UUi", &name, &description, &kind))
            return -1;
        PyObject *function = description ? call_prelude(MAKERS[kind], "nOO", index, name, description)
                                         : plain_function(index, name);
        if (!function || PyDict_SetItem(main_globals, name, function) < 0) return -1;
    }
    return 0;
}
