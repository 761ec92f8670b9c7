/* Tells the host whether an allocation has failed without the program having caught that.
 *
 * CPython and its library drop errors in hundreds of places: in finalizers, at the end of a thread,
 * behind `except Exception`. The run would then go on to a wrong result. So a failure is noted where
 * it starts, and only the program's own handler withdraws it. recipe/edits/ adds the calls. */
#include "shim.h"

#include <opcode_ids.h>
#include <pycore_code.h>
#include <pycore_frame.h>
#include <pycore_interp.h>

enum Shortage {
    NONE,
    CAUGHT,
    /* From here on, the run ends as out of memory. */
    REFUSED,
    RAISED,
    /* Its MemoryError is gone, so catching a later one does not make up for it. */
    DROPPED,
};
enum { SPARE_MEMORY_ERRORS = 16 };

static enum Shortage shortage;
int wardian_allocation_has_fallback;

static void move_to(enum Shortage next) {
    if (shortage == DROPPED) return;
    if ((next >= REFUSED) != (shortage >= REFUSED)) host_lacks_memory(next >= REFUSED);
    shortage = next;
}

void note_refused_memory(void) {
    if (!wardian_allocation_has_fallback && shortage < REFUSED) move_to(REFUSED);
}

void wardian_note_memory_error(PyThreadState *state) {
    bool none_is_alive = state->interp->exc_state.memerrors_numfree == SPARE_MEMORY_ERRORS;
    move_to(shortage == RAISED && none_is_alive ? DROPPED : RAISED);
}

static bool is_memory_error(PyObject *error) {
    if (!error) return false;
    if (!PyObject_TypeCheck(error, (PyTypeObject *)PyExc_BaseExceptionGroup)) {
        return PyObject_TypeCheck(error, (PyTypeObject *)PyExc_MemoryError);
    }
    PyObject *members = ((PyBaseExceptionGroupObject *)error)->excs;
    for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(members); index++) {
        if (is_memory_error(PyTuple_GET_ITEM(members, index))) return true;
    }
    return false;
}

static bool starts_with(PyObject *text, const char *start) {
    return PyUnicode_IS_ASCII(text) && !strncmp(PyUnicode_DATA(text), start, strlen(start));
}

/* `assertRaises(MemoryError, function)` catches on the program's behalf. */
static bool belongs_to_the_program(PyCodeObject *code) {
    PyObject *file = code->co_filename;
    return !(starts_with(file, "/usr/") || starts_with(file, "/opt/") ||
             starts_with(file, "<frozen ")) ||
           starts_with(code->co_qualname, "_AssertRaisesBaseContext.");
}

static int opcode_at(_PyInterpreterFrame *frame, _Py_CODEUNIT *instruction) {
    PyCodeObject *code = _PyFrame_GetCode(frame);
    return _Py_GetBaseOpcode(code, instruction - _PyCode_CODE(code));
}

void wardian_note_match(_PyInterpreterFrame *frame, PyObject *error, int matches) {
    if (shortage >= REFUSED && matches && is_memory_error(error) &&
        belongs_to_the_program(_PyFrame_GetCode(frame))) {
        move_to(CAUGHT);
    }
}

/* A bare `except:` starts by dropping the exception. */
void wardian_note_handler(_PyInterpreterFrame *frame, PyObject *error, _Py_CODEUNIT *next) {
    if (shortage >= REFUSED) wardian_note_match(frame, error, opcode_at(frame, next) == POP_TOP);
}

/* A handler of any kind that does not raise at its end has swallowed the exception. */
void wardian_note_handler_end(_PyInterpreterFrame *frame, PyObject *error, _Py_CODEUNIT *next,
                              PyObject **stack_top) {
    if (shortage == NONE) return;
    if (opcode_at(frame, next) != RERAISE) {
        wardian_note_match(frame, error, true);
    } else if (shortage == CAUGHT && is_memory_error(stack_top[-2])) {
        move_to(RAISED);
    }
}
