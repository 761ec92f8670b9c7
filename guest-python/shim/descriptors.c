/* Duplicates, pipes and locks, which WASI lacks and the host has. */
#include "shim.h"

#include <fcntl.h>

#include "host_files.h"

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
    {"descriptor_limit", descriptor_limit, METH_NOARGS},
    {"duplicate_from", duplicate_from, METH_VARARGS},
    {"file_flags", file_flags, METH_VARARGS},
    {"limit_files", limit_files, METH_VARARGS},
    {"try_lock", try_lock, METH_VARARGS},
    {NULL},
};
