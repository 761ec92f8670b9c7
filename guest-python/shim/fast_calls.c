/* The fast path's steps for calls and returns. Below a call's arguments, the stack has the callee
 * and then `self` or NULL. */
#include "fast_numbers.h"

#include <pycore_call.h>

/* CPython's code for the frame that checks what `__init__` returned, and gives the new object. */
extern PyCodeObject _Py_InitCleanup;

/* Releases the callee and its `count` arguments, and lets signals and the collector in. */
INLINE Place finish_call(Unit *at, PyObject **end, PyObject **callee, int count, PyObject *result) {
    for (int index = -count; index < 0; index++) Py_DECREF(end[index]);
    Place place = replace_operands(at + 1 + CALL_CACHE, callee + 1, 1, result);
    PyThreadState *state = _PyThreadState_GET();
    if (UNLIKELY(state->eval_breaker & _PY_EVAL_EVENTS_MASK) && result && _Py_HandlePending(state))
        place |= RAISED;
    return place;
}

Place step_call_builtin(Call *call, Unit *at, PyObject **end) {
    PyObject **callee = end - at->op.arg - 2, *self, *result;
    int given = at->op.arg + (callee[1] != NULL), count = given;
    PyMethodDef *method;
    DECLINE_UNLESS(!wardian_prefers_twins);
    if (PyCFunction_CheckExact(*callee)) {
        method = ((PyCFunctionObject *)*callee)->m_ml, self = PyCFunction_GET_SELF(*callee);
    } else {
        DECLINE_UNLESS(Py_IS_TYPE(*callee, &PyMethodDescr_Type) && count > 0);
        method = ((PyMethodDescrObject *)*callee)->d_method, self = end[-count--];
        DECLINE_UNLESS(Py_IS_TYPE(self, PyDescr_TYPE(*callee)));
    }
    void (*function)(void) = (void (*)(void))method->ml_meth;
    if (method->ml_flags == METH_FASTCALL) {
        result = ((PyCFunctionFast)function)(self, end - count, count);
    } else if (method->ml_flags == (METH_FASTCALL | METH_KEYWORDS)) {
        result = ((PyCFunctionFastWithKeywords)function)(self, end - count, count, NULL);
    } else {
        PyThreadState *state = _PyThreadState_GET();
        DECLINE_UNLESS(count <= 1 && method->ml_flags == (count ? METH_O : METH_NOARGS));
        DECLINE_UNLESS(state->c_recursion_remaining > 0);
        state->c_recursion_remaining--;
        result = method->ml_meth(self, count ? end[-1] : NULL);
        state->c_recursion_remaining++;
    }
    return finish_call(at, end, callee, given, result);
}

Place step_call_object(Call *call, Unit *at, PyObject **end) {
    PyObject **callee = end - at->op.arg - 2, *result;
    int count = at->op.arg + (callee[1] != NULL);
    DECLINE_UNLESS(!wardian_prefers_twins);
    if (at->op.code == CALL_STR_1) {
        DECLINE_UNLESS(*callee == (PyObject *)&PyUnicode_Type && count == 1);
        result = PyObject_Str(end[-1]);
    } else if (at->op.code == CALL_BUILTIN_CLASS) {
        DECLINE_UNLESS(PyType_Check(*callee) && ((PyTypeObject *)*callee)->tp_vectorcall);
        result = ((PyTypeObject *)*callee)->tp_vectorcall(*callee, end - count, count, NULL);
    } else {
        DECLINE_UNLESS(!PyFunction_Check(*callee) && !PyMethod_Check(*callee));
        result =
            PyObject_Vectorcall(*callee, end - count, count | PY_VECTORCALL_ARGUMENTS_OFFSET, NULL);
    }
    return finish_call(at, end, callee, count, result);
}

/* Takes the references to the function and its arguments. */
INLINE Call *start_frame(PyThreadState *state, PyObject *function, PyObject **end, int count) {
    Call *started = _PyFrame_PushUnchecked(state, (PyFunctionObject *)function, count);
    for (int index = 0; index < count; index++) started->localsplus[index] = end[index - count];
    return started;
}

/* The loop has checked the function. */
Place step_call_python(Call *call, Unit *at, PyObject **end) {
    PyThreadState *state = _PyThreadState_GET();
    PyObject **callee = end - at->op.arg - 2;
    PyCodeObject *code = (PyCodeObject *)PyFunction_GET_CODE(*callee);
    DECLINE_UNLESS(_PyThreadState_HasStackSpace(state, code->co_framesize));
    Call *started = start_frame(state, *callee, end, code->co_argcount);
    return place_of(started->instr_ptr, enter(state, call, callee, 1 + CALL_CACHE, started));
}

Place step_construct(Call *call, Unit *at, PyObject **end) {
    PyThreadState *state = _PyThreadState_GET();
    int count = at->op.arg + 1;
    PyObject **callee = end - count - 1;
    PyTypeObject *type = (PyTypeObject *)*callee;
    DECLINE_UNLESS(!callee[1] && PyType_Check(type) &&
                   type->tp_version_tag == read_u32(&at[2].cache));
    PyObject *init = ((PyHeapTypeObject *)type)->_spec_cache.init;
    PyCodeObject *code = (PyCodeObject *)PyFunction_GET_CODE(init);
    DECLINE_UNLESS(code->co_argcount == count && !code->co_kwonlyargcount);
    DECLINE_UNLESS((code->co_flags & (CO_OPTIMIZED | CO_VARARGS | CO_VARKEYWORDS)) == CO_OPTIMIZED);
    DECLINE_UNLESS(
        _PyThreadState_HasStackSpace(state, code->co_framesize + _Py_InitCleanup.co_framesize));
    DECLINE_UNLESS(state->py_recursion_remaining > 2);
    if (!(callee[1] = _PyType_NewManagedObject(type)))
        return place_of(at + 1 + CALL_CACHE, end) | RAISED;
    Py_DECREF(type);
    Call *cleanup = _PyFrame_PushTrampolineUnchecked(state, &_Py_InitCleanup, 0);
    PyObject **slot = enter(state, call, callee, 1 + CALL_CACHE, cleanup);
    *slot = Py_NewRef(callee[1]);
    Call *started = start_frame(state, Py_NewRef(init), end, count);
    return place_of(started->instr_ptr, enter(state, cleanup, slot + 1, 0, started));
}

INLINE void release(PyObject *object) {
    if (!loses_last_reference(object)) return;
    if (is_real(object) && spare.count < MOST_SPARE_BLOCKS) spare.blocks[spare.count++] = object;
    else _Py_Dealloc(object);
}

Place step_return(Call *call, Unit *at, PyObject **end) {
    PyThreadState *state = _PyThreadState_GET();
    PyObject *constants = _PyFrame_GetCode(call)->co_consts;
    PyObject *value =
        at->op.code == RETURN_CONST ? Py_NewRef(PyTuple_GET_ITEM(constants, at->op.arg)) : *--end;
    Call *caller = state->current_frame = call->previous;
    state->py_recursion_remaining++;
    if (UNLIKELY(call->owner != FRAME_OWNED_BY_THREAD || call->frame_obj || call->f_locals ||
                 (PyObject **)call == state->datastack_chunk->data)) {
        _PyFrame_SetStackPointer(call, end);
        _PyEval_FrameClearAndPop(state, call);
    } else {
        /* A finalizer's own frames go above this one. */
        state->c_recursion_remaining--;
        for (PyObject **variable = call->localsplus; variable != end; variable++) {
            if (*variable) release(*variable);
        }
        Py_DECREF(call->f_funcobj);
        Py_DECREF(call->f_executable);
        state->c_recursion_remaining++;
        state->datastack_top = (PyObject **)call;
    }
    return replace_operands(caller->instr_ptr + caller->return_offset,
                            _PyFrame_GetStackPointer(caller), 0, value);
}
