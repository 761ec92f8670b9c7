/* Runs code once for each of the host's rows. crates/run/src/rows.rs is the other side. */
#include "fast_path.h"

/* Ends the open row with this result, or with the reply that was just sent. Gives the length of the
 * next row, or 0 at the end. It is in the buffer if it fits, and otherwise waits to be received. */
IMPORT("next_row") size_t host_next_row(const void *result, size_t length, void *buffer, size_t room);

enum { REMEMBERED_ENTRIES = 64 };

typedef struct {
    PyObject *names, *globals;
    /* Which entry of `globals` each variable had in the last row. It is checked before each use. */
    uint32_t entries[REMEMBERED_ENTRIES];
    /* A lone expression, bound to `globals`. Making the two takes longer than most formulas do. */
    PyObject *function;
    /* Of `globals`, once the row's values were in it. */
    uint64_t version;
} Scope;

static uint64_t version_of(PyObject *dict) { return ((PyDictObject *)dict)->ma_version_tag; }

static void close_scope(Scope *scope) {
    Py_CLEAR(scope->function);
    /* A function that the row defined would keep it alive until the collector runs. */
    if (scope->globals) PyDict_Clear(scope->globals);
    Py_CLEAR(scope->globals);
}

/* If the row neither changed it nor kept hold of it, new values make it as good as a new one. */
static bool can_be_reused(Scope *scope) {
    return scope->function && Py_REFCNT(scope->function) == 1 && Py_REFCNT(scope->globals) == 2 &&
           version_of(scope->globals) == scope->version;
}

/* Takes the reference to `value`. */
INLINE int set_variable(PyDictObject *globals, PyObject *name, PyObject *value, uint32_t *place) {
    if (is_namespace((PyObject *)globals) && is_unwatched((PyObject *)globals) &&
        *place < globals->ma_keys->dk_nentries) {
        PyDictUnicodeEntry *entry = DK_UNICODE_ENTRIES(globals->ma_keys) + *place;
        if (LIKELY(entry->me_key == name)) {
            Py_DECREF(exchange_value((PyObject *)globals, entry, value));
            return 0;
        }
    }
    if (_PyDict_SetItem_Take2(globals, Py_NewRef(name), value) < 0) return -1;
    /* Wrong only for a variable that hides another name, which then always comes this way. */
    *place = globals->ma_keys->dk_nentries - 1;
    return 0;
}

/* A row is its names, or None if they are the last row's, and then a value for each. */
static bool take_row(Scope *scope, const char *cursor) {
    PyObject *names = take_value(&cursor);
    if (!names) return false;
    if (names != Py_None) {
        close_scope(scope);
        Py_XSETREF(scope->names, names);
        for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(names); index++) {
            PyUnicode_InternInPlace(&PyTuple_GET_ITEM(names, index));
        }
    }
    if (!scope->globals && !(scope->globals = PyDict_Copy(main_globals))) return false;
    for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(scope->names); index++) {
        PyObject *name = PyTuple_GET_ITEM(scope->names, index), *value = take_value(&cursor);
        uint32_t *place = &scope->entries[index % REMEMBERED_ENTRIES];
        if (!value || set_variable((PyDictObject *)scope->globals, name, value, place) < 0)
            return false;
    }
    scope->version = version_of(scope->globals);
    return true;
}

static bool receive_row(Scope *scope, size_t length) {
    char *row = malloc(length);
    if (!row) return PyErr_NoMemory(), false;
    host_receive(row, length);
    bool is_taken = take_row(scope, row);
    free(row);
    return is_taken;
}

/* PyObject_CallNoArgs, without its three layers that look at arguments. */
static PyObject *evaluate(Scope *scope) {
    PyThreadState *state = _PyThreadState_GET();
    PyCodeObject *code = (PyCodeObject *)PyFunction_GET_CODE(scope->function);
    if (!_PyThreadState_HasStackSpace(state, code->co_framesize))
        return PyObject_CallNoArgs(scope->function);
    Call *call = _PyFrame_PushUnchecked(state, (PyFunctionObject *)Py_NewRef(scope->function), 0);
    call->f_locals = Py_NewRef(scope->globals);
    return _PyEval_EvalFrame(state, call, 0);
}

static PyObject *value_of_row(PyObject *parts, Scope *scope, size_t limit) {
    if (scope->function) return evaluate(scope);
    PyObject *statements = PyTuple_GET_ITEM(parts, 0), *expression = PyTuple_GET_ITEM(parts, 1);
    if (statements == Py_None && expression != Py_None && !awaits(expression)) {
        scope->function = PyFunction_New(expression, scope->globals);
        return scope->function ? evaluate(scope) : NULL;
    }
    EarlierResult earlier = note_earlier_result(scope->globals, statements, false, limit);
    PyObject *value = execute(parts, scope->globals);
    if (value == Py_None) value = own_result(scope->globals, earlier, statements, limit) ?: Py_None;
    Py_XDECREF(earlier.value);
    Py_XDECREF(earlier.contents);
    return value;
}

static void run_row(PyObject *parts, Scope *scope, Frame *result) {
    start_turn();
    PyObject *value = value_of_row(parts, scope, result->limit);
    end_children();
    wardian_steps_left = 0;
    if (!value || frame_put(result, value) < 0) report_exception("describe_failed_row");
    /* Finalizers run now, so that they count against their own row. */
    Py_XDECREF(value);
    if (!can_be_reused(scope)) close_scope(scope);
    /* A timer would ring in a later row. */
    end_timers();
}

int map_rows(PyObject *parts, size_t limit) {
    char row[4096];
    Scope scope = {0};
    Frame result;
    frame_open(&result, limit, "limits.value");
    host_begin();
    for (size_t length; (length = host_next_row(result.bytes, result.length, row, sizeof row));) {
        frame_close(&result);
        frame_open(&result, limit, "limits.value");
        bool is_taken = length <= sizeof row ? take_row(&scope, row) : receive_row(&scope, length);
        if (is_taken) run_row(parts, &scope, &result);
        else report_exception("describe_bad_input");
    }
    frame_close(&result);
    return report_result(NULL, limit);
}
