/* Python objects to and from the wire. Rare types go through the prelude's `values` module. */
#include "shim.h"

enum Tag { NONE, BOOL, INT32, INT64, FLOAT, STR, BYTES, LIST, TUPLE, SET, FROZENSET, DICT, RECORD };
/* Arrays and tables can hold any value, so they count towards the depth. */
enum { MAX_DEPTH = 128, FIRST_NESTING_RECORD = 9 };

typedef struct {
    uint32_t tag, argument;
} Header;

void frame_open(Frame *frame, size_t limit, const char *setting) {
    frame->bytes = frame->small;
    frame->length = 0;
    frame->capacity = sizeof frame->small;
    frame->limit = limit;
    frame->setting = setting;
}

void frame_close(Frame *frame) {
    if (frame->bytes != frame->small) free(frame->bytes);
}

static int put_raw(Frame *frame, const void *data, size_t size) {
    uint64_t needed = (uint64_t)frame->length + size;
    if (needed > frame->limit) {
        PyErr_Format(PyExc_ValueError, "the value is larger than the policy's %s", frame->setting);
        return -1;
    }
    if (needed > frame->capacity) {
        size_t capacity = Py_MIN(needed + needed / 2, frame->limit);
        bool was_small = frame->bytes == frame->small;
        char *grown = realloc(was_small ? NULL : frame->bytes, capacity);
        if (!grown) return PyErr_NoMemory(), -1;
        if (was_small) memcpy(grown, frame->small, frame->length);
        frame->bytes = grown;
        frame->capacity = capacity;
    }
    memcpy(frame->bytes + frame->length, data, size);
    frame->length = needed;
    return 0;
}

static int put_header(Frame *frame, enum Tag tag, uint32_t argument) {
    return put_raw(frame, &(Header){tag, argument}, sizeof(Header));
}

static int put_payload(Frame *frame, enum Tag tag, const void *data, size_t size) {
    return put_header(frame, tag, size) < 0 ? -1 : put_raw(frame, data, size);
}

int frame_put_tuple_header(Frame *frame, uint32_t count) { return put_header(frame, TUPLE, count); }

int frame_put_int(Frame *frame, int32_t value) { return put_header(frame, INT32, value); }

static int put(Frame *frame, PyObject *value, int depth);

/* Counts as it goes, because an item's __repr__ may change the container. */
static int put_items(Frame *frame, enum Tag tag, PyObject *container, int depth) {
    if (depth >= MAX_DEPTH) {
        PyErr_Format(PyExc_ValueError, "the value contains itself or nests over %d deep",
                     MAX_DEPTH);
        return -1;
    }
    size_t start = frame->length;
    if (put_header(frame, tag, 0) < 0) return -1;
    PyObject *iterator = PyObject_GetIter(container), *item;
    if (!iterator) return -1;
    Header header = {tag, 0};
    while ((item = PyIter_Next(iterator))) {
        PyObject *mapped = tag == DICT ? PyObject_GetItem(container, item) : NULL;
        bool failed = (tag == DICT && !mapped) || put(frame, item, depth + 1) < 0 ||
                      (mapped && put(frame, mapped, depth + 1) < 0);
        Py_DECREF(item);
        Py_XDECREF(mapped);
        if (failed) break;
        header.argument++;
    }
    Py_DECREF(iterator);
    memcpy(frame->bytes + start, &header, sizeof header);
    return PyErr_Occurred() ? -1 : 0;
}

/* `flatten` gives (kind, fields), or (None, an equal value of a plain type). */
static int put_rare(Frame *frame, PyObject *value, int depth) {
    PyObject *flat = call_prelude("flatten", "(O)", value), *kind, *fields;
    if (!flat) return -1;
    int status = -1;
    if (PyArg_ParseTuple(flat, "OO", &kind, &fields)) {
        if (kind == Py_None) {
            status = put(frame, fields, depth);
        } else if (put_header(frame, RECORD, PyLong_AsLong(kind)) == 0) {
            status = put(frame, fields, PyLong_AsLong(kind) < FIRST_NESTING_RECORD ? 0 : depth);
        }
    }
    Py_DECREF(flat);
    return status;
}

static int put(Frame *frame, PyObject *value, int depth) {
    PyTypeObject *type = Py_TYPE(value);
    if (value == Py_None) return put_header(frame, NONE, 0);
    if (type == &PyBool_Type) return put_header(frame, BOOL, value == Py_True);
    if (type == &PyLong_Type) {
        int overflow;
        int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
        if (!overflow && number == (int32_t)number) return put_header(frame, INT32, number);
        if (!overflow) return put_payload(frame, INT64, &number, sizeof number);
    }
    if (type == &PyFloat_Type) {
        double number = PyFloat_AS_DOUBLE(value);
        return put_payload(frame, FLOAT, &number, sizeof number);
    }
    if (type == &PyUnicode_Type) {
        Py_ssize_t size;
        const char *text = PyUnicode_AsUTF8AndSize(value, &size);
        if (text) return put_payload(frame, STR, text, size);
        if (!PyErr_ExceptionMatches(PyExc_UnicodeEncodeError)) return -1;
        PyErr_Clear();
    }
    if (type == &PyBytes_Type) {
        return put_payload(frame, BYTES, PyBytes_AS_STRING(value), PyBytes_GET_SIZE(value));
    }
    if (type == &PyList_Type) return put_items(frame, LIST, value, depth);
    if (type == &PyTuple_Type) return put_items(frame, TUPLE, value, depth);
    if (type == &PySet_Type) return put_items(frame, SET, value, depth);
    if (type == &PyFrozenSet_Type) return put_items(frame, FROZENSET, value, depth);
    if (type == &PyDict_Type) return put_items(frame, DICT, value, depth);
    return put_rare(frame, value, depth);
}

int frame_put(Frame *frame, PyObject *value) { return put(frame, value, 0); }

/* The host's messages are well formed, so decoding checks no bounds. */
static PyObject *take_items(const char **cursor, Header header) {
    PyObject *container = header.tag == LIST    ? PyList_New(header.argument)
                          : header.tag == TUPLE ? PyTuple_New(header.argument)
                          : header.tag == DICT  ? PyDict_New()
                          : header.tag == SET   ? PySet_New(NULL)
                                                : PyFrozenSet_New(NULL);
    for (uint32_t index = 0; container && index < header.argument; index++) {
        PyObject *item = take_value(cursor);
        if (!item) {
            Py_CLEAR(container);
        } else if (header.tag == LIST) {
            PyList_SET_ITEM(container, index, item);
        } else if (header.tag == TUPLE) {
            PyTuple_SET_ITEM(container, index, item);
        } else if (header.tag == DICT) {
            PyObject *mapped = take_value(cursor);
            if (!mapped || PyDict_SetItem(container, item, mapped) < 0) Py_CLEAR(container);
            Py_DECREF(item);
            Py_XDECREF(mapped);
        } else {
            if (PySet_Add(container, item) < 0) Py_CLEAR(container);
            Py_DECREF(item);
        }
    }
    return container;
}

PyObject *take_value(const char **cursor) {
    Header header;
    memcpy(&header, *cursor, sizeof header);
    const char *payload = *cursor += sizeof header;
    if (header.tag >= INT64 && header.tag <= BYTES) *cursor += header.argument;
    int64_t integer;
    double real;
    switch (header.tag) {
    case NONE: Py_RETURN_NONE;
    case BOOL: return PyBool_FromLong(header.argument);
    case INT32: return PyLong_FromLong((int32_t)header.argument);
    case INT64: return memcpy(&integer, payload, sizeof integer), PyLong_FromLongLong(integer);
    case FLOAT: return memcpy(&real, payload, sizeof real), PyFloat_FromDouble(real);
    case STR: return PyUnicode_DecodeUTF8(payload, header.argument, NULL);
    case BYTES: return PyBytes_FromStringAndSize(payload, header.argument);
    case RECORD: {
        PyObject *fields = take_value(cursor);
        return fields ? call_prelude("rebuild", "IN", header.argument, fields) : NULL;
    }
    default: return take_items(cursor, header);
    }
}

PyObject *receive_value(size_t length) {
    char small[512];
    char *message = length <= sizeof small ? small : malloc(length);
    if (!message) return PyErr_NoMemory();
    host_receive(message, length);
    const char *cursor = message;
    PyObject *value = take_value(&cursor);
    if (message != small) free(message);
    return value;
}
