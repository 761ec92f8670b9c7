/* The fast path's steps that are not CPython's. */
#include "fast_path.h"

struct SpareBlocks spare;

Place step_level_spare_blocks(Call *call, Unit *at, PyObject **end) {
    while (spare.count > MOST_SPARE_BLOCKS / 2) PyObject_Free(spare.blocks[--spare.count]);
    while (spare.count < MOST_SPARE_BLOCKS / 2) {
        PyObject *block = PyObject_Malloc(sizeof(PyFloatObject));
        if (!block) return place_of(at, end) | DECLINED;
        spare.blocks[spare.count++] = block;
    }
    return place_of(at, end);
}

/* A borrowed reference, or NULL. Looking among strings runs no code, and cannot fail. */
static PyObject *look_up(PyObject *names, PyObject *name) {
    PyObject *value;
    _Py_dict_lookup((PyDictObject *)names, name, _PyASCIIObject_CAST(name)->hash, &value);
    return value;
}

/* Scripts do much of their work at the top level, where CPython's own looks twice in the globals. */
Place step_load_name(Call *call, Unit *at, PyObject **end) {
    PyObject *name = name_at(call, at->op.arg), *value = look_up(call->f_locals, name);
    if (!value && call->f_globals == call->f_locals && is_namespace(call->f_builtins))
        value = look_up(call->f_builtins, name);
    if (!value) return wardian_steps[LOAD_NAME](call, at, end);
    *end = Py_NewRef(value);
    return place_of(at + 1, end + 1);
}
