/* One call. It stays in C unless something unusual happens, since Python would dirty more pages.
 * crates/run/src/protocol.rs is the other side of the request. */
#include "shim.h"

#include <marshal.h>

enum Field { FLAGS, VALUE_LIMIT, SOURCE, FILENAME, INPUTS, BYTECODE, FUNCTIONS, SETTINGS };
enum Flag { WANT_RESULT = 1, STAY_ALIVE = 2, ONLY_COMPILE = 4, NEW_ENTROPY = 8, MAP_ROWS = 16 };

bool awaits(PyObject *code) {
    return code != Py_None && ((PyCodeObject *)code)->co_flags & CO_COROUTINE;
}

static PyObject *evaluate(PyObject *code, PyObject *globals) {
    return code == Py_None ? Py_None : PyEval_EvalCode(code, globals, globals);
}

static struct {
    PyObject *statements, *expression, *globals;
} executing;

PyObject *execute(PyObject *parts, PyObject *globals) {
    PyObject *statements = PyTuple_GET_ITEM(parts, 0), *expression = PyTuple_GET_ITEM(parts, 1);
    if (awaits(statements) || awaits(expression)) {
        return call_prelude("run_with_await", "OOO", statements, expression, globals);
    }
    executing = (__typeof__(executing)){statements, expression, globals};
    PyObject *value = evaluate(statements, globals);
    executing.statements = NULL;
    return value ? evaluate(expression, globals) : NULL;
}

PyObject *execute_the_rest(PyObject *finished_code) {
    if (finished_code != executing.statements) return Py_None;
    executing.statements = NULL;
    return evaluate(executing.expression, executing.globals);
}

/* `call` is None, or gives the result in the code's place once the code has run. */
static int run_and_report(PyObject *parts, PyObject *call, int flags, size_t limit) {
    PyObject *statements = PyTuple_GET_ITEM(parts, 0), *expression = PyTuple_GET_ITEM(parts, 1);
    host_begin();
    EarlierResult earlier = note_earlier_result(main_globals, statements, flags & STAY_ALIVE, limit);
    start_turn();
    PyObject *value = execute(parts, main_globals);
    if (value && call != Py_None) Py_SETREF(value, PyObject_CallNoArgs(call));
    if (value && wardian_thread_count && !(flags & STAY_ALIVE)) {
        if (!call_prelude("join_threads", NULL)) Py_CLEAR(value);
    }
    if (flags & STAY_ALIVE) end_children();
    wardian_steps_left = 0;
    if (extension_after_call) extension_after_call();
    /* A final `print(result)` is an expression too, but its None is not what the author meant. */
    if (value == Py_None && call == Py_None) {
        value = own_result(main_globals, earlier, statements, limit) ?: Py_None;
    }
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
    PyObject *call = FIELD(SETTINGS) == Py_None
                         ? Py_None
                         : call_prelude("configure", "OOOO", FIELD(SETTINGS), FIELD(SOURCE),
                                        FIELD(FILENAME), FIELD(INPUTS));
    if (!call) return -1;
    PyObject *bytecode = FIELD(BYTECODE);
    PyObject *parts = bytecode == Py_None
                          ? compile_script(FIELD(SOURCE), FIELD(FILENAME))
                          : PyMarshal_ReadObjectFromString(PyBytes_AS_STRING(bytecode),
                                                           PyBytes_GET_SIZE(bytecode));
    if (!parts) return -1;
    size_t limit = PyLong_AsSize_t(FIELD(VALUE_LIMIT));
    int status = flags & ONLY_COMPILE                             ? report_bytecode(parts)
                 : PyDict_Update(main_globals, FIELD(INPUTS)) < 0 ? -1
                 : flags & MAP_ROWS                               ? map_rows(parts, limit)
                                    : run_and_report(parts, call, flags, limit);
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
        /* A `__repr__` or a `__del__` may have started one since the code ended. */
        end_children();
        forget_unused_sources();
        end_timers();
    } else {
        shut_down();
    }
    store_mappings();
    if (flags & STAY_ALIVE) release_free_memory();
}
