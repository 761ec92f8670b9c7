/* A call that is suspended loses its C stack. If that held nothing but one call of the evaluator,
 * the Python frames in memory are all that it needs to go on, and the host need not replay it. */
#include "shim.h"

#include <pycore_ceval.h>
#include <pycore_frame.h>

/* Holds for the questions that follow. */
IMPORT("can_restart") void host_can_restart(bool is_so);

extern _PyInterpreterFrame *wardian_resumed_frame;
extern _Py_CODEUNIT *wardian_next_instruction;

static _PyInterpreterFrame *outermost;
static PyObject *(*question)(void);

void offer_restart(PyObject *(*ask_again)(void)) {
    _PyInterpreterFrame *innermost = PyThreadState_Get()->current_frame, *frame = innermost;
    while (frame->previous->owner != FRAME_OWNED_BY_CSTACK) frame = frame->previous;
    if (frame == innermost || frame->previous->previous) return;
    if (!is_in_main_thread() || !is_script(frame->f_executable)) return;
    outermost = frame, question = ask_again;
    host_can_restart(true);
}

void withdraw_restart(void) {
    if (question) host_can_restart(false);
    question = NULL;
}

PyObject *restarted_function(void) { return outermost->f_funcobj; }

_PyInterpreterFrame *drop_calling_frame(PyThreadState *state) {
    _PyInterpreterFrame *calling = state->current_frame, *caller = calling->previous;
    calling->stacktop = _PyFrame_GetCode(calling)->co_nlocalsplus;
    state->current_frame = caller;
    state->py_recursion_remaining++;
    _PyEval_FrameClearAndPop(state, calling);
    return caller;
}

PyObject *restart(void) {
    PyThreadState *state = PyThreadState_Get();
    _PyInterpreterFrame *base = outermost;
    base->previous = NULL;
    /* The question may suspend the call again, from this same place. */
    host_can_restart(true);
    PyObject *answer = question();
    if (!answer) abort();
    _PyInterpreterFrame *frame = drop_calling_frame(state);
    _PyFrame_StackPush(frame, answer);
    state->current_frame = NULL;
    wardian_resumed_frame = frame;
    wardian_next_instruction = frame->instr_ptr + frame->return_offset;
    return _PyEval_EvalFrameDefault(state, base, false);
}
