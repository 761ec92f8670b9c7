/* One call. It stays in C unless something unusual happens, since Python would dirty more pages.
 * crates/run/src/protocol.rs is the other side of the request. */
#include "shim.h"

#include <marshal.h>

enum Field { FLAGS, VALUE_LIMIT, SOURCE, FILENAME, INPUTS, BYTECODE, FUNCTIONS, SETTINGS };
enum Flag { WANT_RESULT = 1, STAY_ALIVE = 2, ONLY_COMPILE = 4, NEW_ENTROPY = 8, MAP_ROWS = 16,
            LIKE_A_NOTEBOOK = 32 };

bool awaits(PyObject *code) {
    return code != Py_None && ((PyCodeObject *)code)->co_flags & CO_COROUTINE;
}

/* What would be the variables of the functions below. A forked child and a call that is restarted
 * have lost the C stack, and go on from these. */
static struct {
    PyObject *request, *parts, *follow_up, *globals;
    int flags;
    size_t limit;
    EarlierResult earlier;
    /* The part of the script that runs now, or None under a top-level `await`. */
    PyObject *code;
    bool has_lost_its_evaluation;
    int c_recursion_remaining;
} call;

static PyObject *evaluate(PyObject *code) {
    if (code == Py_None) return Py_None;
    call.code = code, call.has_lost_its_evaluation = false;
    PyObject *value = PyEval_EvalCode(code, call.globals, call.globals);
    call.code = NULL;
    return value;
}

PyObject *execute(PyObject *parts, PyObject *globals) {
    PyObject *statements = PyTuple_GET_ITEM(parts, 0), *expression = PyTuple_GET_ITEM(parts, 1);
    call.parts = parts, call.globals = globals;
    call.c_recursion_remaining = PyThreadState_Get()->c_recursion_remaining;
    if (awaits(statements) || awaits(expression)) {
        call.code = Py_None;
        PyObject *value = call_prelude("run_with_await", "OOO", statements, expression, globals);
        call.code = NULL;
        return value;
    }
    return evaluate(statements) ? evaluate(expression) : NULL;
}

bool is_script(PyObject *code) { return call.code == Py_None || call.code == code; }

PyObject *execute_the_rest(PyObject *value) {
    bool has_more = call.code != Py_None && call.code == PyTuple_GET_ITEM(call.parts, 0);
    call.code = NULL;
    return value && has_more ? evaluate(PyTuple_GET_ITEM(call.parts, 1)) : value;
}

static int report(PyObject *value) {
    PyObject *statements = PyTuple_GET_ITEM(call.parts, 0), *expression = PyTuple_GET_ITEM(call.parts, 1);
    /* It gives the result in the code's place. */
    if (value && call.follow_up != Py_None) Py_SETREF(value, PyObject_CallNoArgs(call.follow_up));
    if (value && wardian_thread_count && !(call.flags & STAY_ALIVE)) {
        if (!call_prelude("join_threads", NULL)) Py_CLEAR(value);
    }
    if (call.flags & STAY_ALIVE) end_children();
    wardian_steps_left = 0;
    if (extension_after_call) extension_after_call(value);
    /* A final `print(result)` is an expression too, but its None is not what the author meant. */
    if (value == Py_None && call.follow_up == Py_None) {
        value = own_result(main_globals, call.earlier, statements, call.limit) ?: Py_None;
    }
    bool has_result = call.flags & WANT_RESULT && (value != Py_None || expression != Py_None);
    int status = value ? report_result(has_result ? value : NULL, call.limit) : -1;
    Py_XDECREF(call.earlier.value);
    Py_XDECREF(call.earlier.contents);
    if (call.flags & STAY_ALIVE) Py_XDECREF(value);
    return status;
}

static int run_and_report(void) {
    host_begin();
    PyObject *statements = PyTuple_GET_ITEM(call.parts, 0);
    call.earlier = note_earlier_result(main_globals, statements, call.flags & STAY_ALIVE, call.limit);
    start_turn();
    return report(execute(call.parts, main_globals));
}

static int serve(void) {
#define FIELD(index) PyTuple_GET_ITEM(call.request, index)
    int flags = call.flags;
    if (flags & NEW_ENTROPY) wardian_entropy_epoch++;
    if (extension_before_call && extension_before_call(flags & NEW_ENTROPY) < 0) return -1;
    if (remember_source(FIELD(FILENAME), FIELD(SOURCE), flags & STAY_ALIVE) < 0) return -1;
    if (FIELD(FUNCTIONS) != Py_None && define_functions(FIELD(FUNCTIONS)) < 0) return -1;
    if (flags & LIKE_A_NOTEBOOK) {
        PyObject *plain = call_prelude("as_plain_python", "(O)", FIELD(SOURCE));
        if (!plain) return -1;
        Py_SETREF(((PyTupleObject *)call.request)->ob_item[SOURCE], plain);
    }
    call.follow_up = FIELD(SETTINGS) == Py_None
                         ? Py_None
                         : call_prelude("configure", "OOOO", FIELD(SETTINGS), FIELD(SOURCE),
                                        FIELD(FILENAME), FIELD(INPUTS));
    if (!call.follow_up) return -1;
    PyObject *bytecode = FIELD(BYTECODE);
    call.parts = bytecode == Py_None ? compile_script(FIELD(SOURCE), FIELD(FILENAME))
                                     : PyMarshal_ReadObjectFromString(PyBytes_AS_STRING(bytecode),
                                                                      PyBytes_GET_SIZE(bytecode));
    if (!call.parts) return -1;
    if (flags & ONLY_COMPILE && call.follow_up != Py_None) {
        /* A judge runs a part of the code ahead, and gives what is left for each case. */
        Py_SETREF(call.parts, PyObject_CallOneArg(call.follow_up, call.parts));
        if (!call.parts) return -1;
    }
    call.limit = PyLong_AsSize_t(FIELD(VALUE_LIMIT));
    return flags & ONLY_COMPILE                             ? report_bytecode(call.parts)
           : PyDict_Update(main_globals, FIELD(INPUTS)) < 0 ? -1
           : flags & MAP_ROWS                               ? map_rows(call.parts, call.limit)
                                                            : run_and_report();
}

static void end_call(int status) {
    /* An instance that is about to be dropped need not free anything. */
    if (call.flags & STAY_ALIVE) Py_CLEAR(call.parts);
    if (status < 0) report_exception("describe_exception");
    if (call.flags & STAY_ALIVE) {
        Py_CLEAR(call.request);
        /* A `__repr__` or a `__del__` may have started one since the code ended. */
        end_children();
        forget_unused_sources();
        end_timers();
    } else {
        shut_down();
    }
    store_mappings();
    if (call.flags & STAY_ALIVE) release_free_memory();
}

EXPORT("wardian_run") void run(size_t request_length) {
    call.request = receive_value(request_length);
    if (!call.request) return report_exception("describe_bad_input");
    call.flags = PyLong_AsLong(PyTuple_GET_ITEM(call.request, FLAGS));
    end_call(serve());
}

/* The memory is that of a call which was suspended after `offer_restart`. */
EXPORT("wardian_restarted") void restarted(size_t request_length) {
    PyThreadState_Get()->c_recursion_remaining = call.c_recursion_remaining;
    /* PyEval_EvalCode had made a function of the code, and would have released it. */
    if (call.code != Py_None && !call.has_lost_its_evaluation) Py_DECREF(restarted_function());
    call.has_lost_its_evaluation = true;
    end_call(report(execute_the_rest(restart())));
}
