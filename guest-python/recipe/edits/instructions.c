/* Each of CPython's instructions once more, as a function that shim/fast_path.c can call.
 * This goes at the end of ceval.c, and recipe/evaluator.py writes the bodies. */

typedef uint64_t WardianStep(_PyInterpreterFrame *, _Py_CODEUNIT *, PyObject **);
extern WardianStep *const wardian_steps[256];
#define WARDIAN_PLACE(next, end) ((uint64_t)(uintptr_t)(next) << 32 | (uintptr_t)(end))

#define TIER_ONE 1
#undef DISPATCH
#undef DISPATCH_SAME_OPARG
#undef GO_TO_INSTRUCTION
#undef PREDICTED
#define DISPATCH() return WARDIAN_PLACE(next_instr, stack_pointer)
#define DISPATCH_SAME_OPARG() DISPATCH()
#define GO_TO_INSTRUCTION(name) return wardian_steps[name](frame, at, stack_pointer)
#define PREDICTED(name)

#define WARDIAN_INSTRUCTION(name) \
    uint64_t wardian_##name(_PyInterpreterFrame *frame, _Py_CODEUNIT *at, PyObject **stack_pointer) { \
        PyThreadState *tstate = _PyThreadState_GET(); \
        _Py_CODEUNIT *next_instr = at; \
        const int opcode = name; \
        int oparg = at->op.arg;

/* The labels of the evaluator that an instruction may jump to. */
#define WARDIAN_END \
    start_frame: \
        if (_Py_EnterRecursivePy(tstate)) return WARDIAN_TOO_DEEP; \
        next_instr = frame->instr_ptr; \
    resume_frame: \
        return WARDIAN_PLACE(next_instr, _PyFrame_GetStackPointer(frame)); \
    pop_4_error: stack_pointer--; \
    pop_3_error: stack_pointer--; \
    pop_2_error: stack_pointer--; \
    pop_1_error: stack_pointer--; \
    error: \
        return WARDIAN_PLACE(next_instr, stack_pointer) | WARDIAN_RAISED; \
    }

static uint64_t wardian_decline(_PyInterpreterFrame *frame, _Py_CODEUNIT *at, PyObject **end) {
    return WARDIAN_PLACE(at, end) | WARDIAN_DECLINED;
}

uint64_t wardian_destroy(PyObject *object, uint64_t place) {
    _Py_Dealloc(object);
    return place;
}

#pragma clang diagnostic ignored "-Wunused-label"
#pragma clang diagnostic ignored "-Wunused-variable"
#pragma clang diagnostic ignored "-Winitializer-overrides"
#include "wardian_instructions.c.h"
