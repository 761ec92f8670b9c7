/* The host's calls on processes and signals, for the prelude's `processes` package. */
#include "shim.h"

#include <pycore_interp.h>

#include "host_files.h"

typedef struct {
    int pid, status;
    uint64_t nanoseconds, bytes;
} Ended;

HOST(await_news)(uint64_t nanoseconds);
HOST(path_create_pipe)(int folder, const char *path, size_t length);
HOST(process_alarm)(uint64_t after, uint64_t interval, uint64_t earlier[2]);
HOST(process_ids)(int pid, int own_parent_and_group[3]);
HOST(process_reap)(int which, int wants_stopped, Ended *);
HOST(process_replace)(const char *message, size_t length, const char *pairs, size_t count);
HOST(process_set_group)(int pid, int group);
HOST(process_signal)(int which, int signal);
HOST(process_spawn)(const char *message, size_t length, const char *pairs, size_t count, int *pid);
HOST(signals_declare)(uint64_t caught, uint64_t ignored);
HOST(signals_take)(uint64_t *pending);

enum { PAIR_BYTES = 8, OPTIMIZE_FLAG = 3 };

bool has_relatives;

void take_signals(void) {
    uint64_t pending = 0;
    if (has_relatives) host_signals_take(&pending);
    for (; pending; pending &= pending - 1) PyErr_SetInterruptEx(__builtin_ctzll(pending));
}

void end_children(void) {
    if (!has_relatives) return;
    PyObject *raised = PyErr_GetRaisedException();
    PyObject *done = call_prelude("end_children", NULL);
    if (!done) PyErr_WriteUnraisable(NULL);
    Py_XDECREF(done);
    PyErr_SetRaisedException(raised);
}

EXPORT("wardian_spawned") void spawned(size_t length) {
    PyObject *message = PyBytes_FromStringAndSize(NULL, length);
    if (!message) abort();
    host_receive(PyBytes_AS_STRING(message), length);
    if (!extension_before_call || extension_before_call(false) == 0) call_prelude("run_python", "N", message);
    /* That ends the process, unless it could not even report an error. */
    PyErr_Print();
    _exit(1);
}

static PyObject *none_or_error(int error) {
    return status_of(error) ? PyErr_SetFromErrno(PyExc_OSError) : Py_None;
}

static PyObject *spawn_process(PyObject *module, PyObject *args) {
    const char *message, *pairs;
    Py_ssize_t length, pair_bytes;
    int pid;
    if (!PyArg_ParseTuple(args, "y#y#", &message, &length, &pairs, &pair_bytes)) return NULL;
    int error = host_process_spawn(message, length, pairs, pair_bytes / PAIR_BYTES, &pid);
    return error ? none_or_error(error) : PyLong_FromLong(pid);
}

static PyObject *replace_process(PyObject *module, PyObject *args) {
    const char *message, *pairs;
    Py_ssize_t length, pair_bytes;
    if (!PyArg_ParseTuple(args, "y#y#", &message, &length, &pairs, &pair_bytes)) return NULL;
    return none_or_error(host_process_replace(message, length, pairs, pair_bytes / PAIR_BYTES));
}

static PyObject *set_alarm(PyObject *module, PyObject *args) {
    uint64_t after, interval, earlier[2];
    if (!PyArg_ParseTuple(args, "KK", &after, &interval)) return NULL;
    return none_or_error(host_process_alarm(after, interval, earlier));
}

static PyObject *create_pipe(PyObject *module, PyObject *args) {
    int folder;
    const char *path;
    if (!PyArg_ParseTuple(args, "iy", &folder, &path)) return NULL;
    return none_or_error(host_path_create_pipe(folder, path, strlen(path)));
}

static PyObject *reap(PyObject *module, PyObject *args) {
    int which, wants_stopped;
    Ended child;
    if (!PyArg_ParseTuple(args, "ip", &which, &wants_stopped)) return NULL;
    int error = host_process_reap(which, wants_stopped, &child);
    if (error) return none_or_error(error);
    return Py_BuildValue("iiKK", child.pid, child.status, child.nanoseconds, child.bytes);
}

static PyObject *send_signal(PyObject *module, PyObject *args) {
    int which, signal;
    if (!PyArg_ParseTuple(args, "ii", &which, &signal)) return NULL;
    return none_or_error(host_process_signal(which, signal));
}

static PyObject *process_ids(PyObject *module, PyObject *args) {
    int pid, ids[3];
    if (!PyArg_ParseTuple(args, "i", &pid)) return NULL;
    int error = host_process_ids(pid, ids);
    return error ? none_or_error(error) : Py_BuildValue("iii", ids[0], ids[1], ids[2]);
}

static PyObject *set_group(PyObject *module, PyObject *args) {
    int pid, group;
    if (!PyArg_ParseTuple(args, "ii", &pid, &group)) return NULL;
    return none_or_error(host_process_set_group(pid, group));
}

static PyObject *declare_signals(PyObject *module, PyObject *args) {
    uint64_t caught, ignored;
    if (!PyArg_ParseTuple(args, "KK", &caught, &ignored)) return NULL;
    return none_or_error(host_signals_declare(caught, ignored));
}

static PyObject *await_news(PyObject *module, PyObject *time) {
    double seconds = PyFloat_AsDouble(time);
    if (PyErr_Occurred()) return NULL;
    uint64_t nanoseconds = seconds == INFINITY ? UINT64_MAX : (uint64_t)ceil(Py_MIN(seconds, 1e9) * 1e9);
    return PyBool_FromLong(host_await_news(nanoseconds) != EDEADLK);
}

static PyObject *set_has_relatives(PyObject *module, PyObject *is_so) {
    has_relatives = is_so == Py_True;
    Py_RETURN_NONE;
}

static PyObject *has_shared_mapping_method(PyObject *module, PyObject *of_a_file) {
    return PyBool_FromLong(has_shared_mapping(of_a_file == Py_True));
}

/* With what `os.putenv` has set, which `os.environ` does not hear of. */
static PyObject *environment_entries(PyObject *module, PyObject *unused) {
    extern char **environ;
    PyObject *all = PyList_New(0);
    for (char **entry = environ; all && entry && *entry; entry++) {
        PyObject *bytes = PyBytes_FromString(*entry);
        if (!bytes || PyList_Append(all, bytes) < 0) Py_CLEAR(all);
        Py_XDECREF(bytes);
    }
    return all;
}

/* As `python -O` does, though the interpreter has started already. */
static PyObject *set_optimization(PyObject *module, PyObject *level) {
    PyInterpreterState_Get()->config.optimization_level = PyLong_AsLong(level);
    PyStructSequence_SET_ITEM(PySys_GetObject("flags"), OPTIMIZE_FLAG, Py_NewRef(level));
    return PyDict_SetItemString(PyEval_GetBuiltins(), "__debug__", Py_False) < 0 ? NULL : Py_None;
}

PyMethodDef process_methods[] = {
    {"await_news", await_news, METH_O},
    {"create_pipe", create_pipe, METH_VARARGS},
    {"declare_signals", declare_signals, METH_VARARGS},
    {"environment_entries", environment_entries, METH_NOARGS},
    {"fork_process", fork_process, METH_NOARGS},
    {"has_shared_mapping", has_shared_mapping_method, METH_O},
    {"process_ids", process_ids, METH_VARARGS},
    {"reap", reap, METH_VARARGS},
    {"replace_process", replace_process, METH_VARARGS},
    {"send_signal", send_signal, METH_VARARGS},
    {"set_alarm", set_alarm, METH_VARARGS},
    {"set_group", set_group, METH_VARARGS},
    {"set_has_relatives", set_has_relatives, METH_O},
    {"set_optimization", set_optimization, METH_O},
    {"spawn_process", spawn_process, METH_VARARGS},
    {NULL},
};
