"""The evaluator's side of threads and timers. shim/threads.c and shim/twins.c explain them."""

from __future__ import annotations

from .edit import BYTECODES, Edit, after, before

_CEVAL = "Python/ceval.c"

_DECLARATIONS = [
    before(
        _CEVAL,
        "#define PY_EVAL_C_STACK_UNITS 2\n",
        """extern int wardian_steps_left, wardian_thread_count, wardian_prefers_twins;
extern _PyInterpreterFrame *wardian_resumed_frame;
extern _Py_CODEUNIT *wardian_next_instruction;
int wardian_consider_pause(PyThreadState *, _PyInterpreterFrame *entry, int is_call);
int wardian_has_twin(PyObject **call, int count), wardian_use_twin(PyObject **call, int count);
int wardian_unbind(PyObject **function, PyObject **arguments);
PyObject *wardian_locals_of(PyObject *function);
""",
    ),
]


def _step(condition: str, is_call: int, following: str) -> str:
    return f"""            if ({condition} && --wardian_steps_left == 0) {{
                int paused = wardian_consider_pause(tstate, &entry_frame, {is_call});
                if (paused < 0) goto error;
                if (paused) {{
                    _PyFrame_SetStackPointer(frame, stack_pointer);
                    wardian_next_instruction = {following};
                    tstate->c_recursion_remaining += PY_EVAL_C_STACK_UNITS;
                    return Py_None;
                }}
            }}
"""


_JUMP = _step("wardian_steps_left", 0, "next_instr - oparg")
_TRACED_JUMP = _step("wardian_steps_left", 0, "next_instr")
_CALL = _step("wardian_steps_left && !(oparg & RESUME_OPARG_LOCATION_MASK)", 1, "next_instr")
_PAUSES = [
    after(BYTECODES, "inst(JUMP_BACKWARD, (unused/1 --)) {\n", _JUMP),
    # A tracer has heard of the jump by then. The frame still names it, as the last line that ran.
    after(BYTECODES, "next_instr - oparg, PY_MONITORING_EVENT_JUMP);\n", _TRACED_JUMP),
    after(BYTECODES, "            DEOPT_IF(eval_breaker != version);\n", _CALL),
    before(
        _CEVAL,
        "start_frame:\n",
        """    if (wardian_resumed_frame) {
        frame = tstate->current_frame = wardian_resumed_frame;
        wardian_resumed_frame = NULL;
        next_instr = wardian_next_instruction;
        goto resume_frame;
    }
""",
    ),
]

# These would start another call of the evaluator, inside which no thread can pause.
_INLINED = [
    after(
        BYTECODES,
        """                                  "(missed __exit__ method)",
                                  Py_TYPE(mgr)->tp_name);
                }
                Py_DECREF(enter);
                ERROR_NO_POP();
            }
            DECREF_INPUTS();
""",
        """\
            if (wardian_thread_count && !tstate->interp->eval_frame && PyMethod_Check(enter) &&
                PyFunction_Check(PyMethod_GET_FUNCTION(enter))) {
                stack_pointer[-1] = exit;
                PyObject *self = Py_NewRef(PyMethod_GET_SELF(enter));
                _PyInterpreterFrame *inlined = _PyEvalFramePushAndInit(tstate,
                    (PyFunctionObject *)Py_NewRef(PyMethod_GET_FUNCTION(enter)),
                    NULL, &self, 1, NULL);
                Py_DECREF(enter);
                if (inlined == NULL) goto error;
                frame->return_offset = 1;
                DISPATCH_INLINED(inlined);
            }
""",
    ),
    before(
        BYTECODES,
        "            EVAL_CALL_STAT_INC_IF_FUNCTION(EVAL_CALL_FUNCTION_EX, func);\n",
        """            if (wardian_thread_count) {
                PyObject **slots = stack_pointer - (oparg & 1);
                slots[-1] = callargs;
                if (wardian_unbind(&slots[-3], &slots[-1]) < 0) goto error;
                func = slots[-3];
                callargs = slots[-1];
            }
""",
    ),
    after(
        BYTECODES,
        "op(_FOR_ITER, (iter -- iter, next)) {\n",
        """            if (wardian_thread_count && PyGen_CheckExact(iter) &&
                ((PyGenObject *)iter)->gi_frame_state < FRAME_EXECUTING &&
                !tstate->interp->eval_frame) {
                PyGenObject *generator = (PyGenObject *)iter;
                _PyInterpreterFrame *inlined = (_PyInterpreterFrame *)generator->gi_iframe;
                _PyFrame_StackPush(inlined, Py_None);
                generator->gi_frame_state = FRAME_EXECUTING;
                generator->gi_exc_state.previous_item = tstate->exc_info;
                tstate->exc_info = &generator->gi_exc_state;
                frame->return_offset = 1 + INLINE_CACHE_ENTRIES_FOR_ITER + oparg;
                DISPATCH_INLINED(inlined);
            }
""",
    ),
]

_USE_TWIN = """            if (wardian_prefers_twins) {
                if (wardian_use_twin(args - 2, oparg) < 0) goto error;
                callable = args[-2];
                self_or_null = args[-1];
            }
"""
_CALLS_OF_C = """
    BUILTIN_CLASS BUILTIN_FAST BUILTIN_FAST_WITH_KEYWORDS BUILTIN_O NON_PY_GENERAL TUPLE_1
    METHOD_DESCRIPTOR_FAST METHOD_DESCRIPTOR_FAST_WITH_KEYWORDS METHOD_DESCRIPTOR_NOARGS
    METHOD_DESCRIPTOR_O
"""
_HAS_TWIN = "wardian_prefers_twins && wardian_has_twin(stack_pointer - oparg - 2, oparg)"


def _start_of_call(kind: str) -> str:
    operands = "null, arg" if kind == "TUPLE_1" else "self_or_null, args[oparg]"
    return f"op(_CALL_{kind}, (callable, {operands} -- res)) {{\n"


_TWINS = [
    after(BYTECODES, "op(_CALL, (callable, self_or_null, args[oparg] -- res)) {\n", _USE_TWIN),
    after(
        BYTECODES, "(CALL_KW, (callable, self_or_null, args[oparg], kwnames -- res)) {\n", _USE_TWIN
    ),
    *(
        after(BYTECODES, _start_of_call(kind), f"DEOPT_IF({_HAS_TWIN});\n")
        for kind in _CALLS_OF_C.split()
    ),
    before(
        _CEVAL,
        "    PyObject *res = _PyEval_Vector(tstate, func, locals, NULL, 0, NULL);\n",
        """    extern int wardian_defer(PyThreadState *, PyObject *function, PyObject *locals);
    int deferred = wardian_defer(tstate, (PyObject *)func, locals);
    if (deferred) {
        Py_DECREF(func);
        return deferred < 0 ? NULL : Py_None;
    }
""",
    ),
    Edit(
        BYTECODES,
        "Py_NewRef(PyFunction_GET_GLOBALS(callable))",
        "Py_NewRef(wardian_locals_of(callable))",
        3,
    ),
]

_SIGNALS = [
    Edit(
        "Include/internal/pycore_pystate.h",
        "    return (_Py_IsMainThread() && _Py_IsMainInterpreter(interp));",
        """    extern int wardian_holds_signals;
    return !wardian_holds_signals && _Py_IsMainInterpreter(interp);""",
    ),
    before(
        "Modules/signalmodule.c",
        "    return _PyErr_CheckSignalsTstate(tstate);\n}\n\n\n/* Declared in",
        """    extern int wardian_steps_left, wardian_check_timers(void);
    if (wardian_steps_left && wardian_check_timers() < 0) return -1;
""",
    ),
]

ALL = (*_DECLARATIONS, *_PAUSES, *_INLINED, *_TWINS, *_SIGNALS)
