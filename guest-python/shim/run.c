/* One call. It stays in C unless something unusual happens, since Python would dirty more pages.
 * runtime/src/run/protocol.rs is the other side of the request and the reply. */
#include "shim.h"

#include <marshal.h>

enum Field { FLAGS, VALUE_LIMIT, SOURCE, FILENAME, INPUTS, BYTECODE, FUNCTIONS, SETTINGS };
enum Flag { WANT_RESULT = 1, STAY_ALIVE = 2, ONLY_COMPILE = 4, NEW_ENTROPY = 8 };
enum Ending { FINISHED, RAISED, EXITED, OUT_OF_MEMORY, REJECTED, NEEDS_MICROVM };

/* A reply is (ending, first, second, third, warnings), and this starts one. */
static void open_reply(Frame *frame, size_t limit, enum Ending ending) {
    frame_open(frame, SIZE_MAX, "limits.value");
    frame_put_tuple_header(frame, 5);
    frame_put_int(frame, ending);
    frame->limit = frame->length + limit;
}

static int send_reply(Frame *frame, PyObject *second, PyObject *third) {
    frame->limit = SIZE_MAX;
    bool failed = frame_put(frame, second) < 0 || frame_put(frame, third) < 0 ||
                  frame_put(frame, outcome_warnings) < 0;
    if (!failed) host_reply(frame->bytes, frame->length);
    frame_close(frame);
    return failed ? -1 : PyList_Clear(outcome_warnings);
}

/* Sends the (ending, first, second, third) that the prelude made, and releases it. */
static int send_described(PyObject *description) {
    int ending, status = -1;
    PyObject *first, *second, *third;
    if (description && PyArg_ParseTuple(description, "iOOO", &ending, &first, &second, &third)) {
        Frame frame;
        open_reply(&frame, INT32_MAX, ending);
        if (frame_put(&frame, first) == 0) status = send_reply(&frame, second, third);
    }
    Py_XDECREF(description);
    return status;
}

static void report_exception(const char *describer) {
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

/* Sends a value and its repr. NULL stands for no result. */
static int report_result(PyObject *value, size_t limit) {
    Frame frame;
    open_reply(&frame, limit, FINISHED);
    if (!value) {
        frame.limit = SIZE_MAX;
        frame_put(&frame, Py_None);
        return send_reply(&frame, Py_None, Py_False);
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
    int status = repr ? send_reply(&frame, repr, Py_False) : -1;
    Py_XDECREF(repr);
    return status;
}

static int report_bytecode(PyObject *parts) {
    PyObject *bytecode = PyMarshal_WriteObjectToString(parts, Py_MARSHAL_VERSION);
    return send_described(Py_BuildValue("iNsO", FINISHED, bytecode, "", Py_False));
}

static bool awaits(PyObject *code) {
    return code != Py_None && ((PyCodeObject *)code)->co_flags & CO_COROUTINE;
}

static PyObject *evaluate(PyObject *code) {
    return code == Py_None ? Py_None : PyEval_EvalCode(code, main_globals, main_globals);
}

static PyObject *execute(PyObject *statements, PyObject *expression) {
    if (awaits(statements) || awaits(expression)) {
        return call_prelude("run_with_await", "OOO", statements, expression, main_globals);
    }
    return evaluate(statements) ? evaluate(expression) : NULL;
}

/* A final `print(result)` is an expression too, but its None is not what the author meant. */
static int run_and_report(PyObject *parts, int flags, size_t limit) {
    PyObject *statements = PyTuple_GET_ITEM(parts, 0), *expression = PyTuple_GET_ITEM(parts, 1);
    host_begin();
    EarlierResult earlier = note_earlier_result(statements, flags & STAY_ALIVE, limit);
    start_turn();
    PyObject *value = execute(statements, expression);
    if (value && wardian_thread_count && !(flags & STAY_ALIVE)) {
        if (!call_prelude("join_threads", NULL)) Py_CLEAR(value);
    }
    wardian_steps_left = 0;
    if (extension_after_call) extension_after_call();
    if (value == Py_None) value = own_result(earlier, statements, limit) ?: Py_None;
    bool has_result = flags & WANT_RESULT && (value != Py_None || expression != Py_None);
    int status = value ? report_result(has_result ? value : NULL, limit) : -1;
    Py_XDECREF(earlier.value);
    Py_XDECREF(earlier.contents);
    if (flags & STAY_ALIVE) Py_XDECREF(value);
    return status;
}

static int serve(PyObject *request, int flags) {
#define FIELD(index) PyTuple_GET_ITEM(request, index)
    if (flags & NEW_ENTROPY) wardian_entropy_epoch++;
    if (extension_before_call && extension_before_call(flags & NEW_ENTROPY) < 0) return -1;
    if (remember_source(FIELD(FILENAME), FIELD(SOURCE), flags & STAY_ALIVE) < 0) return -1;
    if (FIELD(FUNCTIONS) != Py_None && define_functions(FIELD(FUNCTIONS)) < 0) return -1;
    if (FIELD(SETTINGS) != Py_None) {
        PyObject *done = call_prelude("configure", "OOOO", FIELD(SETTINGS), FIELD(SOURCE),
                                      FIELD(FILENAME), FIELD(INPUTS));
        if (!done) return -1;
        Py_DECREF(done);
    }
    PyObject *bytecode = FIELD(BYTECODE);
    PyObject *parts = bytecode == Py_None
                          ? compile_script(FIELD(SOURCE), FIELD(FILENAME))
                          : PyMarshal_ReadObjectFromString(PyBytes_AS_STRING(bytecode),
                                                           PyBytes_GET_SIZE(bytecode));
    if (!parts) return -1;
    int status = flags & ONLY_COMPILE ? report_bytecode(parts)
                 : PyDict_Update(main_globals, FIELD(INPUTS)) < 0
                     ? -1
                     : run_and_report(parts, flags, PyLong_AsSize_t(FIELD(VALUE_LIMIT)));
    if (flags & STAY_ALIVE) Py_DECREF(parts);
    return status;
}

EXPORT("wardian_run") void run(size_t request_length) {
    PyObject *request = receive_value(request_length);
    if (!request) return report_exception("describe_bad_input");
    int flags = PyLong_AsLong(PyTuple_GET_ITEM(request, FLAGS));
    if (serve(request, flags) < 0) report_exception("describe_exception");
    /* An instance that is about to be dropped need not free anything. */
    if (flags & STAY_ALIVE) {
        Py_DECREF(request);
        forget_unused_sources();
        end_timers();
    } else {
        shut_down();
    }
    store_mappings();
}
