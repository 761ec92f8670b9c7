/* Tells the host how a run ended. crates/run/src/protocol.rs reads it. */
#include "shim.h"

#include <marshal.h>

enum Ending { FINISHED, RAISED, EXITED, OUT_OF_MEMORY, REJECTED, NEEDS_MICROVM };

/* A reply is (ending, first, second, third, warnings, position), and this starts one. */
static void open_reply(Frame *frame, size_t limit, enum Ending ending) {
    frame_open(frame, SIZE_MAX, "limits.value");
    frame_put_tuple_header(frame, 6);
    frame_put_int(frame, ending);
    frame->limit = frame->length + limit;
}

static int send_reply(Frame *frame, PyObject *second, PyObject *third, PyObject *position) {
    frame->limit = SIZE_MAX;
    bool failed = frame_put(frame, second) < 0 || frame_put(frame, third) < 0 ||
                  frame_put(frame, outcome_warnings) < 0 || frame_put(frame, position) < 0;
    if (!failed) host_reply(frame->bytes, frame->length);
    frame_close(frame);
    return failed ? -1 : PyList_Clear(outcome_warnings);
}

/* Sends the (ending, first, second, third[, position]) that the prelude made, and releases it. */
static int send_described(PyObject *description) {
    int ending, status = -1;
    PyObject *first, *second, *third, *position = Py_None;
    if (description &&
        PyArg_ParseTuple(description, "iOOO|O", &ending, &first, &second, &third, &position)) {
        Frame frame;
        open_reply(&frame, INT32_MAX, ending);
        if (frame_put(&frame, first) == 0) status = send_reply(&frame, second, third, position);
    }
    Py_XDECREF(description);
    return status;
}

void report_exception(const char *describer) {
    PyObject *error = PyErr_GetRaisedException();
    bool out_of_memory = PyErr_GivenExceptionMatches(error, PyExc_MemoryError);
    if (out_of_memory) release_reserve();
    if (send_described(call_prelude(describer, "(O)", error)) < 0) {
        /* The program has broken the prelude, or left it no memory. */
        PyErr_Clear();
        release_reserve();
        enum Ending ending = out_of_memory ? OUT_OF_MEMORY : RAISED;
        const char *type = Py_TYPE(error)->tp_name;
        if (send_described(Py_BuildValue("isss", ending, type, "", "")) < 0) abort();
    }
    Py_DECREF(error);
}

int report_result(PyObject *value, size_t limit) {
    Frame frame;
    open_reply(&frame, limit, FINISHED);
    if (!value) {
        frame.limit = SIZE_MAX;
        frame_put(&frame, Py_None);
        return send_reply(&frame, Py_None, Py_False, Py_None);
    }
    if (frame_put(&frame, value) < 0) {
        frame_close(&frame);
        PyObject *why = PyErr_GetRaisedException();
        return send_described(call_prelude("describe_left_out_result", "ON", value, why));
    }
    PyObject *repr = extension_repr ? extension_repr(value) : PyObject_Repr(value);
    if (!repr || !PyUnicode_IS_COMPACT_ASCII(repr) || (size_t)PyUnicode_GET_LENGTH(repr) > limit) {
        PyErr_Clear();
        Py_XSETREF(repr, call_prelude("bounded_repr", "OOn", value, repr ?: Py_None, limit));
    }
    int status = repr ? send_reply(&frame, repr, Py_False, Py_None) : -1;
    Py_XDECREF(repr);
    return status;
}

int report_bytecode(PyObject *parts) {
    PyObject *bytecode = PyMarshal_WriteObjectToString(parts, Py_MARSHAL_VERSION);
    PyObject *names = bytecode ? free_names(parts) : NULL;
    return send_described(Py_BuildValue("iNNO", FINISHED, bytecode, names, Py_False));
}
