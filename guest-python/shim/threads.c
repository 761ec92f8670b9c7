/* Threads that take turns on the one real thread. The prelude's `scheduler` decides whose it is.
 *
 * Each has a thread state of its own, where its Python frames live. A turn ends at a backward jump:
 * the evaluator returns and leaves the frames in place, and a later call of it picks them up. That
 * works only if no C function lies among the frames, since its state is on the one C stack. The
 * evaluator's side of this is in recipe/edits.py. */
#include "shim.h"

#include <pycore_frame.h>

/* A few milliseconds of a tight loop, like CPython's own switch interval. */
enum { JUMPS_PER_TURN = 20000 };

typedef struct {
    PyThreadState *state;
    PyObject *function;
    /* Its outermost and innermost frames, while it is paused. */
    _PyInterpreterFrame *base, *top;
} Thread;

/* Counts down to the end of the turn, unless it is zero. */
int wardian_jumps_left;
/* Threads that have started and not ended, besides the main one. */
int wardian_thread_count;
_PyInterpreterFrame *wardian_resumed_frame;
/* NULL for the main thread. */
static Thread *running;

void start_turn(void) { wardian_jumps_left = wardian_thread_count ? JUMPS_PER_TURN : 0; }

/* Returns 1 if the evaluator must pause, 0 if it goes on, and -1 with an exception. */
int wardian_end_turn(PyThreadState *state, _PyInterpreterFrame *entry) {
    if (entry->previous) return start_turn(), 0;
    if (!running) {
        /* The main thread never pauses; the others run on top of it. */
        PyObject *done = call_prelude("let_other_threads_run", NULL);
        Py_XDECREF(done);
        return done ? 0 : -1;
    }
    running->base = running->top = state->current_frame;
    while (running->base->previous != entry) running->base = running->base->previous;
    running->base->previous = state->current_frame = NULL;
    return 1;
}

int wardian_unbind_method(PyObject **function, PyObject **arguments) {
    PyObject *first = PyTuple_Pack(1, PyMethod_GET_SELF(*function));
    PyObject *all = first ? PySequence_Concat(first, *arguments) : NULL;
    Py_XDECREF(first);
    if (!all) return -1;
    Py_SETREF(*arguments, all);
    Py_SETREF(*function, Py_NewRef(PyMethod_GET_FUNCTION(*function)));
    return 0;
}

static PyObject *new_thread(PyObject *module, PyObject *function) {
    Thread *thread = calloc(1, sizeof *thread);
    if (!thread || !(thread->state = PyThreadState_New(PyInterpreterState_Get()))) {
        free(thread);
        return PyErr_NoMemory();
    }
    thread->function = Py_NewRef(function);
    wardian_thread_count++;
    return PyCapsule_New(thread, NULL, NULL);
}

static PyObject *give_turn(PyObject *module, PyObject *capsule) {
    Thread *thread = PyCapsule_GetPointer(capsule, NULL), *outer = running;
    if (!thread) return NULL;
    /* It continues on the caller's C stack, so it has what the caller has left. */
    int stack_left = PyThreadState_Get()->c_recursion_remaining;
    if (stack_left < 100) return PyErr_Format(PyExc_RecursionError, "too many threads wait in C");
    thread->state->c_recursion_remaining = stack_left - 20;

    PyThreadState *caller = PyThreadState_Swap(thread->state);
    running = thread;
    wardian_resumed_frame = thread->top;
    thread->top = NULL;
    start_turn();
    PyObject *returned = wardian_resumed_frame
                             ? _PyEval_EvalFrameDefault(thread->state, thread->base, 0)
                             : PyObject_CallNoArgs(thread->function);
    wardian_jumps_left = 0;
    if (!returned) PyErr_FormatUnraisable("Exception ignored in a thread");
    Py_XDECREF(returned);
    bool has_ended = !thread->top;
    if (has_ended) PyThreadState_Clear(thread->state);
    running = outer;
    PyThreadState_Swap(caller);

    if (has_ended) {
        PyThreadState_Delete(thread->state);
        Py_DECREF(thread->function);
        free(thread);
        wardian_thread_count--;
    }
    return PyBool_FromLong(has_ended);
}

static PyObject *set_jumps_left(PyObject *module, PyObject *jumps) {
    if (jumps == Py_None) {
        start_turn();
    } else {
        wardian_jumps_left = PyLong_AsLong(jumps);
    }
    return PyErr_Occurred() ? NULL : Py_None;
}

PyMethodDef thread_methods[] = {
    {"give_turn", give_turn, METH_O},
    {"new_thread", new_thread, METH_O},
    {"set_jumps_left", set_jumps_left, METH_O},
    {NULL},
};
