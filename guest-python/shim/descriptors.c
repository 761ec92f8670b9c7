/* Duplicates, pipes and locks, which WASI lacks and the host has. */
#include "shim.h"

#include <fcntl.h>

#include "host_files.h"

/* A bit for each descriptor that `exec` keeps. The host has no higher numbers. */
static uint8_t inheritable[4104 / 8] = {0b111};

static bool is_inheritable(unsigned fd) {
    return fd / 8 < sizeof inheritable && inheritable[fd / 8] >> fd % 8 & 1;
}

static void set_inheritable(unsigned fd, bool is_so) {
    if (fd / 8 < sizeof inheritable && is_inheritable(fd) != is_so) inheritable[fd / 8] ^= 1 << fd % 8;
}

INSTEAD_OF(fd_close)(int fd) {
    /* A session's next call has the standard streams again. */
    if (fd > 2) set_inheritable(fd, false);
    return host_fd_close(fd);
}

int dup(int fd) {
    int copy;
    return status_of(host_fd_duplicate(fd, 0, &copy)) ?: copy;
}

int dup2(int fd, int copy) { return status_of(host_fd_duplicate_to(fd, copy)) ?: copy; }

int pipe(int ends[2]) { return status_of(host_fd_pipe(ends)); }

int wardian_should_read_again(int fd, int *error, int *has_raised) {
    if (*error != EAGAIN || fcntl(fd, F_GETFL) & O_NONBLOCK) return false;
    PyObject *done = call_prelude("wait_to_read", "i", fd);
    Py_XDECREF(done);
    if (!done) *error = EINTR, *has_raised = true;
    return done != NULL;
}

/* A blocking write to a pipe takes all of its bytes. `done` is what the first try returned. */
Py_ssize_t wardian_write_rest(int fd, const char *bytes, size_t count, Py_ssize_t done, int *error,
                              int *has_raised) {
    struct stat found;
    if (done < 0 && *error != EAGAIN) return done;
    if (fstat(fd, &found) || !S_ISFIFO(found.st_mode) || fcntl(fd, F_GETFL) & O_NONBLOCK) return done;
    for (done = Py_MAX(done, 0); (size_t)done < count;) {
        PyObject *has_room = call_prelude("wait_to_write", "i", fd);
        if (!has_room) return *error = EINTR, *has_raised = true, -1;
        if (has_room != Py_True) host_fd_grow_pipe(fd);
        Py_DECREF(has_room);
        Py_ssize_t more = write(fd, bytes + done, count - done);
        if (more < 0 && (*error = errno) != EAGAIN) return done ?: -1;
        done += Py_MAX(more, 0);
    }
    return done;
}

static PyObject *duplicate_from(PyObject *module, PyObject *args) {
    int fd, lowest, copy;
    if (!PyArg_ParseTuple(args, "ii", &fd, &lowest)) return NULL;
    if (status_of(host_fd_duplicate(fd, lowest, &copy))) return PyErr_SetFromErrno(PyExc_OSError);
    return PyLong_FromLong(copy);
}

static PyObject *try_lock(PyObject *module, PyObject *args) {
    int fd, kind;
    if (!PyArg_ParseTuple(args, "ii", &fd, &kind)) return NULL;
    int error = host_fd_lock(fd, kind);
    if (error != EAGAIN && status_of(error)) return PyErr_SetFromErrno(PyExc_OSError);
    return PyBool_FromLong(!error);
}

static PyObject *try_range_lock(PyObject *module, PyObject *args) {
    int fd, kind;
    uint64_t start, length;
    if (!PyArg_ParseTuple(args, "iiKK", &fd, &kind, &start, &length)) return NULL;
    int error = host_fd_lock_range(fd, kind, start, length);
    if (error != EAGAIN && status_of(error)) return PyErr_SetFromErrno(PyExc_OSError);
    return PyBool_FromLong(!error);
}

static PyObject *lock_in_the_way(PyObject *module, PyObject *args) {
    int fd;
    RangeLock lock;
    if (!PyArg_ParseTuple(args, "iiKK", &fd, &lock.kind, &lock.start, &lock.length)) return NULL;
    int error = host_fd_lock_in_the_way(fd, lock.kind, lock.start, lock.length, &lock);
    if (status_of(error)) return PyErr_SetFromErrno(PyExc_OSError);
    return Py_BuildValue("iKKi", lock.kind, lock.start, lock.length, lock.pid);
}

static PyObject *change_count(PyObject *module, PyObject *args) {
    int fd, change;
    uint32_t most, count;
    if (!PyArg_ParseTuple(args, "iiI", &fd, &change, &most)) return NULL;
    int error = host_fd_count(fd, change, most, &count);
    if (error == EAGAIN || error == EOVERFLOW) Py_RETURN_NONE;
    return status_of(error) ? PyErr_SetFromErrno(PyExc_OSError) : PyLong_FromUnsignedLong(count);
}

static PyObject *pass_descriptor(PyObject *module, PyObject *args) {
    int from, fd, to, then_close, copy;
    if (!PyArg_ParseTuple(args, "iiip", &from, &fd, &to, &then_close)) return NULL;
    int error = host_fd_pass(from, fd, to, then_close, &copy);
    return status_of(error) ? PyErr_SetFromErrno(PyExc_OSError) : PyLong_FromLong(copy);
}

static PyObject *inheritable_method(PyObject *module, PyObject *args) {
    int fd, is_so = -1;
    if (!PyArg_ParseTuple(args, "i|p", &fd, &is_so)) return NULL;
    if (fcntl(fd, F_GETFL) < 0) return PyErr_SetFromErrno(PyExc_OSError);
    if (is_so >= 0) set_inheritable(fd, is_so);
    return PyBool_FromLong(is_inheritable(fd));
}

static PyObject *inheritable_descriptors(PyObject *module, PyObject *unused) {
    PyObject *all = PyList_New(0);
    for (unsigned fd = 0; all && fd < 8 * sizeof inheritable; fd++) {
        if (!is_inheritable(fd) || fcntl(fd, F_GETFL) < 0) continue;
        PyObject *number = PyLong_FromLong(fd);
        if (!number || PyList_Append(all, number) < 0) Py_CLEAR(all);
        Py_XDECREF(number);
    }
    return all;
}

static PyObject *file_flags(PyObject *module, PyObject *args) {
    int fd, flags = -1;
    if (!PyArg_ParseTuple(args, "i|i", &fd, &flags)) return NULL;
    flags = fcntl(fd, flags < 0 ? F_GETFL : F_SETFL, flags);
    return flags < 0 ? PyErr_SetFromErrno(PyExc_OSError) : PyLong_FromLong(flags);
}

static PyObject *descriptor_limit(PyObject *module, PyObject *unused) {
    return PyLong_FromUnsignedLong(host_descriptor_limit());
}

static PyObject *limit_files(PyObject *module, PyObject *args) {
    unsigned descriptors;
    unsigned long long bytes;
    if (!PyArg_ParseTuple(args, "IK", &descriptors, &bytes)) return NULL;
    host_set_own_limits(descriptors, bytes);
    Py_RETURN_NONE;
}

PyMethodDef descriptor_methods[] = {
    {"change_count", change_count, METH_VARARGS},
    {"descriptor_limit", descriptor_limit, METH_NOARGS},
    {"duplicate_from", duplicate_from, METH_VARARGS},
    {"file_flags", file_flags, METH_VARARGS},
    {"inheritable", inheritable_method, METH_VARARGS},
    {"inheritable_descriptors", inheritable_descriptors, METH_NOARGS},
    {"limit_files", limit_files, METH_VARARGS},
    {"lock_in_the_way", lock_in_the_way, METH_VARARGS},
    {"pass_descriptor", pass_descriptor, METH_VARARGS},
    {"try_lock", try_lock, METH_VARARGS},
    {"try_range_lock", try_range_lock, METH_VARARGS},
    {NULL},
};
