/* Sizes beyond 32 bits, where CPython would refuse them or allocate them. recipe/edits/sizes.py adds
 * the calls. */
#include "shim.h"

#include <sys/stat.h>

/* A read of up to so much gets its buffer without a look at the file. */
enum { SMALL_READ = 1 << 20, LARGEST_SHORT_READ = 16 << 20 };

/* Past 64 bits, `refuse` raises the error that Linux has there. */
static Py_ssize_t as_bound(PyObject *number, Py_ssize_t refuse(PyObject *)) {
    PyObject *index = PyNumber_Index(number);
    if (!index) return -1;
    int beyond;
    long long wide = PyLong_AsLongLongAndOverflow(index, &beyond);
    if (beyond) wide = refuse(index);
    Py_DECREF(index);
    return Py_MAX(PY_SSIZE_T_MIN, Py_MIN(wide, PY_SSIZE_T_MAX));
}

static Py_ssize_t as_index(PyObject *number) {
    return PyNumber_AsSsize_t(number, PyExc_OverflowError);
}

Py_ssize_t wardian_as_bound(PyObject *number) { return as_bound(number, PyLong_AsSsize_t); }

Py_ssize_t wardian_as_index_bound(PyObject *number) { return as_bound(number, as_index); }

/* -1 for anything but a regular file. */
static long long size_of(int fd) {
    struct stat found;
    return fd >= 0 && fstat(fd, &found) == 0 && S_ISREG(found.st_mode) ? found.st_size : -1;
}

/* For a read that may give less than was asked for. */
Py_ssize_t wardian_size_of_one_read(int fd, Py_ssize_t wanted) {
    if (wanted <= SMALL_READ) return wanted;
    long long size = size_of(fd);
    return Py_MIN(wanted, size < 0 ? LARGEST_SHORT_READ : Py_MAX(size, 1));
}

/* For one that stops only at the end. -1 reads to there. `file` is a FileIO, or NULL. */
Py_ssize_t wardian_size_of_whole_read(PyObject *file, Py_ssize_t wanted) {
    if (wanted <= SMALL_READ) return wanted;
    long long size = file ? size_of(PyObject_AsFileDescriptor(file)) : -1;
    PyErr_Clear();
    /* Its buffer may hold writes that the file does not have yet. */
    bool reaches_the_end = size >= 0 ? wanted - SMALL_READ > size : wanted == PY_SSIZE_T_MAX;
    return reaches_the_end ? -1 : wanted;
}
