/* A fork copies memory, but WebAssembly's own stack cannot be copied. So the child has all of its
 * parent's Python frames and none of the C calls between them, and this runs the frames one by one,
 * from the innermost out. An exception passes over a lost C call. A value cannot, since that call
 * had more to do with it, and becomes an error that says so. */
#include "shim.h"

#include <pycore_code.h>
#include <pycore_frame.h>

#include "host_files.h"

HOST(process_fork)(const void *stack, int *pid);

extern _PyInterpreterFrame *wardian_resumed_frame;
extern _Py_CODEUNIT *wardian_next_instruction;

static const char LOST_CALL[] =
    "a forked child cannot return into C code here (such as exec, an import, __init__, a "
    "generator or a callback); end it with os._exit or sys.exit first, or fork from a plain function";

/* The prelude calls this from a frame that holds nothing, and which the child drops. */
PyObject *fork_process(PyObject *module, PyObject *unused) {
    int pid;
    if (status_of(host_process_fork(&pid, &pid))) return PyErr_SetFromErrno(PyExc_OSError);
    return PyLong_FromLong(pid);
}

static bool is_entry(_PyInterpreterFrame *frame) { return frame->owner == FRAME_OWNED_BY_CSTACK; }

/* The depth of the stack that the handler of the frame's current instruction expects. */
static int depth_at_handler(_PyInterpreterFrame *frame) {
    PyObject *table = _PyFrame_GetCode(frame)->co_exceptiontable;
    unsigned char *at = (unsigned char *)PyBytes_AS_STRING(table), *end = at + PyBytes_GET_SIZE(table);
    /* As the evaluator counts it when an exception is thrown into a frame. */
    int offset = _PyInterpreterFrame_LASTI(frame) - 1;
    while (at < end) {
        int start, size, handler, depth_and_flag;
        at = parse_varint(parse_varint(at, &start), &size);
        at = parse_varint(parse_varint(at, &handler), &depth_and_flag);
        if (start <= offset && offset < start + size) return depth_and_flag >> 1;
    }
    return 0;
}

/* Runs a frame to its end, or to its `yield`. Its call gives `value`, or raises if that is NULL. */
static PyObject *go_on(PyThreadState *state, _PyInterpreterFrame *frame, PyObject *value, int offset) {
    state->current_frame = frame->previous;
    if (!value) {
        /* The evaluator counts a frame that is thrown into as a new one. */
        state->py_recursion_remaining++;
        return _PyEval_EvalFrameDefault(state, frame, true);
    }
    _PyFrame_StackPush(frame, value);
    wardian_resumed_frame = frame;
    wardian_next_instruction = frame->instr_ptr + offset;
    return _PyEval_EvalFrameDefault(state, frame, false);
}

__attribute__((noinline)) static void run_child(void) {
    PyThreadState *state = PyThreadState_Get();
    forget_other_threads();
    _PyInterpreterFrame *frame = drop_calling_frame(state);
    PyObject *value = PyLong_FromLong(0), *code = NULL;
    for (bool has_yielded = false; frame;) {
        if (is_entry(frame)) {
            if (!(frame = frame->previous)) break;
            if (value) PyErr_SetString(PyExc_RuntimeError, LOST_CALL);
            value = NULL;
            /* A frame that calls C keeps the top of its stack in a register. */
            frame->stacktop = _PyFrame_GetCode(frame)->co_nlocalsplus + depth_at_handler(frame);
            continue;
        }
        _PyInterpreterFrame *caller = frame->previous;
        PyGenObject *generator = frame->owner == FRAME_OWNED_BY_GENERATOR ? _PyFrame_GetGenerator(frame) : NULL;
        code = frame->f_executable;
        value = go_on(state, frame, value, has_yielded ? 1 + INLINE_CACHE_ENTRIES_FOR_ITER : frame->return_offset);
        has_yielded = generator && FRAME_STATE_SUSPENDED(generator->gi_frame_state);
        frame = caller;
    }
    state->current_frame = NULL;
    if (is_script(code)) value = execute_the_rest(value);
    call_prelude("exit_child", "(O)", value ? Py_None : PyErr_GetRaisedException());
    PyErr_Print();
    _exit(1);
}

/* The parent's C stack lies above `stack`, and the Python frames still point into it. */
EXPORT("wardian_forked") void forked(uintptr_t stack) {
    uintptr_t below = (stack - 256) & -16;
    __asm__ volatile(".globaltype __stack_pointer, i32\nlocal.get %0\nglobal.set __stack_pointer" ::"r"(below));
    run_child();
}
