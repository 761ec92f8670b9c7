/* `iconv`, for libxml2, from Python's codecs. The C library's misreads GB18030 and lacks cp932. */
#include <Python.h>
#include <errno.h>
#include <iconv.h>

/* Each failure converts its step again, so a step is short. */
enum { STEP_BYTES = 4096 };
/* As `_wardian_data/iconv.py` numbers them. Python's `errno` has the numbers of Linux. */
static const int OBSTACLES[] = {EINVAL, EILSEQ, E2BIG};

static int failure(void) {
    int error = PyErr_ExceptionMatches(PyExc_MemoryError) ? ENOMEM : EINVAL;
    PyErr_Clear();
    return error;
}

iconv_t iconv_open(const char *to, const char *from) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *raised = PyErr_GetRaisedException();
    PyObject *module = PyImport_ImportModule("_wardian_data.iconv");
    PyObject *converter = module ? PyObject_CallMethod(module, "Converter", "ss", from, to) : NULL;
    int error = converter ? 0 : failure();
    Py_XDECREF(module);
    PyErr_SetRaisedException(raised);
    PyGILState_Release(lock);
    errno = error;
    return converter ? (iconv_t)converter : (iconv_t)-1;
}

int iconv_close(iconv_t converter) {
    PyGILState_STATE lock = PyGILState_Ensure();
    Py_DECREF((PyObject *)converter);
    PyGILState_Release(lock);
    return 0;
}

static int convert_step(PyObject *converter, char **in, size_t *in_left, char **out, size_t *room) {
    Py_ssize_t offered = Py_MIN(*in_left, STEP_BYTES), used, made;
    PyObject *result = PyObject_CallMethod(converter, "convert", "y#n", *in, offered, *room);
    const char *bytes;
    int obstacle;
    if (!result || !PyArg_ParseTuple(result, "ny#i", &used, &bytes, &made, &obstacle)) {
        Py_XDECREF(result);
        /* EINVAL would mean that more input is all that it lacks. */
        return failure() == ENOMEM ? ENOMEM : EIO;
    }
    memcpy(*out, bytes, made);
    *in += used, *in_left -= used;
    *out += made, *room -= made;
    Py_DECREF(result);
    return used ? 0 : OBSTACLES[obstacle];
}

size_t iconv(iconv_t converter, char **in, size_t *in_left, char **out, size_t *room) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *raised = PyErr_GetRaisedException();
    int error = 0;
    while (!error && in && *in_left) error = convert_step(converter, in, in_left, out, room);
    PyErr_SetRaisedException(raised);
    PyGILState_Release(lock);
    errno = error;
    return error ? -1 : 0;
}
