/* The fast path's loop. fast_path.h has its rules. */
#include "fast_numbers.h"

#include <pycore_list.h>
#include <pycore_moduleobject.h>
#include <pycore_range.h>
#include <pycore_tuple.h>

/* The slots around the end of the stack. WebAssembly adds only a positive offset for free. */
typedef struct {
    PyObject *third, *second, *top, *free[4];
} Stack;

typedef uint32_t FourSlots __attribute__((vector_size(16), aligned(4), may_alias));
/* A frame starts without a loop if it has at most so many arguments, and twice as many others. */
enum { FEW = 4 };

INLINE Stack *stack_ending_at(PyObject **end) { return (Stack *)(end - 3); }

INLINE PyDictUnicodeEntry *entries_of(PyObject *dict) {
    return DK_UNICODE_ENTRIES(((PyDictObject *)dict)->ma_keys);
}

INLINE PyObject **items_of(PyObject *tuple) { return ((PyTupleObject *)tuple)->ob_item; }

INLINE bool has_keys(PyObject *dict, uint32_t version) {
    return PyDict_CheckExact(dict) && ((PyDictObject *)dict)->ma_keys->dk_version == version;
}

INLINE bool is_cached_type(PyTypeObject *type, Unit *at) {
    return type->tp_version_tag == read_u32(&at[2].cache);
}

INLINE bool has_cached_type(PyObject *object, Unit *at) {
    return is_cached_type(Py_TYPE(object), at);
}

INLINE PyDictValues *values_of(PyObject *object) { return _PyObject_InlineValues(object); }

/* The entry in the object's own dict where this instruction has found the name before. */
INLINE PyDictUnicodeEntry *hinted_entry(PyObject *object, Unit *at, PyObject *name) {
    if (UNLIKELY(!has_cached_type(object, at))) return NULL;
    PyDictObject *names = _PyObject_GetManagedDict(object);
    if (UNLIKELY(!is_namespace((PyObject *)names))) return NULL;
    if (UNLIKELY(at[4].cache >= names->ma_keys->dk_nentries)) return NULL;
    PyDictUnicodeEntry *entry = entries_of((PyObject *)names) + at[4].cache;
    return LIKELY(entry->me_key == name) ? entry : NULL;
}

/* If so, the stack's reference to it can be dropped with no call. */
INLINE bool is_shared(PyObject *object) { return Py_REFCNT(object) > 1; }

INLINE void drop_shared(PyObject *object) { object->ob_refcnt -= !_Py_IsImmortal(object); }

INLINE PyObject *constant_at(Call *call, int index) {
    return items_of(_PyFrame_GetCode(call)->co_consts)[index];
}

/* Whether its frame can be popped with nobody to tell. */
INLINE bool is_plain_call(PyThreadState *state, Call *call) {
    return call->owner == FRAME_OWNED_BY_THREAD && !call->frame_obj && !call->f_locals &&
           (PyObject **)call != state->datastack_chunk->data;
}

/* At a jump or a function's start. False if a thread's turn may end here. */
INLINE bool counts_step(void) {
    return LIKELY(!wardian_steps_left) || (wardian_steps_left > 1 && wardian_steps_left--);
}

#define CASE(opcode) \
    case opcode: run_##opcode: __attribute__((unused)); call->instr_ptr = at, argument = at->op.arg;
#define REQUIRE(condition) if (UNLIKELY(!(condition))) goto any_step
/* Moves past the instruction and `more` units, with the stack grown by so much. */
#define ADVANCE(more, growth) (at += 1 + (more), stack = stack_ending_at(stack->free + (growth)))
#define NEXT(more, growth) { ADVANCE(more, growth); continue; }
/* Goes straight to an instruction that often follows, which saves a turn of the loop. These jumps
 * must form no cycle. */
#define OFTEN(opcode) if (at->op.code == opcode) goto run_##opcode
#define PUSH(value, more) (stack->free[0] = (value), ADVANCE(more, 1))
/* Gives up a reference. The instruction must be done, since this may end it. */
#define RELEASE(object) if (UNLIKELY(loses_last_reference(dying = (object)))) goto destroy
#define STEP(step) { extern Step step; place = step(call, at, stack->free); goto after_step; }
/* A frequent step, which is worth a direct call. */
#define DIRECT(opcode) case opcode: STEP(wardian_##opcode)
#define NEED_SPARE_BLOCKS() if (UNLIKELY(!are_spare_blocks_level())) goto level_spare_blocks
#define REPLACE_NUMBERS(result) { \
        NEED_SPARE_BLOCKS(); \
        drop_number(stack->top), drop_number(stack->second); \
        stack->second = (result); \
        NEXT(ARITHMETIC_CACHE, -1) \
    }
#define INT_ARITHMETIC(operator) { \
        REQUIRE(is_short_int(stack->second) && is_short_int(stack->top)); \
        int32_t left = short_value(stack->second), right = short_value(stack->top); \
        int64_t result = int_operation(operator, left, right); \
        REQUIRE(fits_short_int(result)); \
        REPLACE_NUMBERS(new_short_int(result)) \
    }
#define FLOAT_ARITHMETIC(sign) { \
        REQUIRE(PyFloat_CheckExact(stack->second) && PyFloat_CheckExact(stack->top)); \
        double result = float_value(stack->second) sign float_value(stack->top); \
        REPLACE_NUMBERS(new_float(result)) \
    }
#define COMPARE_NUMBERS(is_one, value_of) { \
        REQUIRE(is_one(stack->second) && is_one(stack->top)); \
        NEED_SPARE_BLOCKS(); \
        is_true = COMPARISON_BIT(value_of(stack->second), value_of(stack->top)) & argument; \
        drop_number(stack->top), drop_number(stack->second); \
        ADVANCE(COMPARISON_CACHE, -2); \
        goto use_truth; \
    }
/* Defines `index`, which the top of the stack gives for a sequence of this length. */
#define TAKE_INDEX(length) \
    REQUIRE(PyLong_CheckExact(stack->top)); \
    REQUIRE(_PyLong_IsNonNegativeCompact((PyLongObject *)stack->top)); \
    Py_ssize_t index = ((PyLongObject *)stack->top)->long_value.ob_digit[0]; \
    REQUIRE(index < (length)); \
    NEED_SPARE_BLOCKS()
#define REPLACE_SEQUENCE(item) { \
        PyObject *sequence = stack->second; \
        stack->second = Py_NewRef(item); \
        drop_number(stack->top); \
        ADVANCE(ITEM_CACHE, -1); \
        RELEASE(sequence); \
        continue; \
    }
/* A call's callee is followed by NULL if the argument is odd. Otherwise that slot is left alone. */
#define PUSH_GLOBAL(namespace) { \
        PyObject *value = entries_of(namespace)[at[4].cache].me_value; \
        REQUIRE(value); \
        stack->free[argument & 1] = NULL; \
        stack->free[0] = Py_NewRef(value); \
        ADVANCE(GLOBAL_CACHE, 1 + (argument & 1)); \
        OFTEN(LOAD_FAST); \
        continue; \
    }
#define REPLACE_OWNER(attribute) { \
        PyObject *owner = stack->top, *value = (attribute); \
        REQUIRE(value); \
        (&stack->top)[argument & 1] = NULL; \
        stack->top = Py_NewRef(value); \
        ADVANCE(ATTRIBUTE_CACHE, argument & 1); \
        RELEASE(owner); \
        continue; \
    }
#define PUSH_METHOD() { \
        stack->free[0] = stack->top; \
        stack->top = Py_NewRef(read_obj(&at[6].cache)); \
        NEXT(ATTRIBUTE_CACHE, 1) \
    }
#define REPLACE_BY_TRUTH(condition) { \
        PyObject *tested = stack->top; \
        stack->top = (condition) ? Py_True : Py_False; \
        ADVANCE(TRUTH_CACHE, 0); \
        RELEASE(tested); \
        continue; \
    }
#define EXCHANGE(slot, value, more, growth) do { \
        PyObject **target = &(slot), *old = *target; \
        *target = (value); \
        ADVANCE(more, growth); \
        if (old) RELEASE(old); \
    } while (false)
#define POP_AND_JUMP(more) { \
        PyObject *popped = stack->top; \
        ADVANCE(more, -1); \
        RELEASE(popped); \
        continue; \
    }
/* Resumes `generator`, which gets `sent`. The caller's stack then ends at `end`. */
#define ENTER_GENERATOR(generator, end, sent) { \
        REQUIRE(generator->gi_frame_state < FRAME_EXECUTING); \
        REQUIRE(!_PyRuntime._main_interpreter.eval_frame); \
        PyThreadState *state = _PyThreadState_GET(); \
        REQUIRE(state->py_recursion_remaining > 0); \
        PyObject *value = (sent); \
        Call *callee = (Call *)generator->gi_iframe; \
        generator->gi_frame_state = FRAME_EXECUTING; \
        generator->gi_exc_state.previous_item = state->exc_info; \
        state->exc_info = &generator->gi_exc_state; \
        stack = stack_ending_at(enter(state, call, end, 1 + LOOP_CACHE + argument, callee) + 1); \
        stack->top = value; \
        call = callee, at = callee->instr_ptr; \
        OFTEN(RESUME_CHECK); \
        continue; \
    }
/* A variable that holds the last reference to more than a number leaves the rest to CPython's step. */
#define RETURN(result, end) { \
        PyThreadState *state = _PyThreadState_GET(); \
        REQUIRE(is_plain_call(state, call)); \
        for (PyObject **variable = call->localsplus; variable != (end); variable++) { \
            if (!*variable) continue; \
            if (UNLIKELY(!is_shared(*variable))) { \
                REQUIRE(is_real(*variable) && spare.count < MOST_SPARE_BLOCKS); \
            } \
            drop_number(*variable); \
            *variable = NULL; \
        } \
        REQUIRE(is_shared(call->f_funcobj) && is_shared(call->f_executable)); \
        PyObject *value = (result); \
        drop_shared(call->f_funcobj), drop_shared(call->f_executable); \
        state->datastack_top = (PyObject **)call; \
        state->py_recursion_remaining++; \
        call = state->current_frame = call->previous; \
        at = call->instr_ptr + call->return_offset; \
        stack = stack_ending_at(_PyFrame_GetStackPointer(call) + 1); \
        stack->top = value; \
        continue; \
    }

Place wardian_run_fast(Call *call, Unit *at, PyObject **end) {
    Stack *stack = stack_ending_at(end);
    PyObject *dying;
    Place place;
    int argument;
    bool is_true;
    for (;;) {
        switch (at->op.code) {
        /* The stack and variables */
        CASE(NOP) NEXT(0, 0)
        CASE(PUSH_NULL) {
            PUSH(NULL, 0);
            continue;
        }
        CASE(POP_TOP) {
            PyObject *popped = stack->top;
            ADVANCE(0, -1);
            RELEASE(popped);
            OFTEN(JUMP_BACKWARD);
            OFTEN(LOAD_FAST);
            continue;
        }
        CASE(COPY) {
            PUSH(Py_NewRef(stack->free[-argument]), 0);
            continue;
        }
        CASE(SWAP) {
            PyObject *lower = stack->free[-argument];
            stack->free[-argument] = stack->top;
            stack->top = lower;
            NEXT(0, 0)
        }
        CASE(LOAD_CONST) {
            PUSH(Py_NewRef(constant_at(call, argument)), 0);
            OFTEN(BINARY_OP_ADD_INT);
            OFTEN(COMPARE_OP_INT);
            continue;
        }
        CASE(LOAD_FAST) {
            PUSH(Py_NewRef(call->localsplus[argument]), 0);
            OFTEN(LOAD_ATTR_INSTANCE_VALUE);
            OFTEN(LOAD_CONST);
            OFTEN(LOAD_ATTR_METHOD_WITH_VALUES);
            continue;
        }
        CASE(LOAD_FAST_CHECK) {
            REQUIRE(call->localsplus[argument]);
            goto run_LOAD_FAST;
        }
        CASE(LOAD_FAST_AND_CLEAR) {
            stack->free[0] = call->localsplus[argument];
            call->localsplus[argument] = NULL;
            NEXT(0, 1)
        }
        CASE(LOAD_FAST_LOAD_FAST) {
            stack->free[0] = Py_NewRef(call->localsplus[argument >> 4]);
            stack->free[1] = Py_NewRef(call->localsplus[argument & 15]);
            NEXT(0, 2)
        }
        CASE(STORE_FAST) {
            EXCHANGE(call->localsplus[argument], stack->top, 0, -1);
            OFTEN(LOAD_FAST);
            OFTEN(LOAD_FAST_LOAD_FAST);
            continue;
        }
        CASE(STORE_FAST_LOAD_FAST) {
            /* A finalizer could change the second variable in between. */
            PyObject *old = call->localsplus[argument >> 4];
            REQUIRE(!old || is_shared(old) || is_real(old));
            call->localsplus[argument >> 4] = stack->top;
            stack->top = Py_NewRef(call->localsplus[argument & 15]);
            at++;
            if (old) RELEASE(old);
            continue;
        }
        CASE(STORE_FAST_STORE_FAST) {
            PyObject *old = call->localsplus[argument >> 4];
            REQUIRE(!old || is_shared(old) || is_real(old));
            NEED_SPARE_BLOCKS();
            call->localsplus[argument >> 4] = stack->top;
            if (old) drop_number(old);
            EXCHANGE(call->localsplus[argument & 15], stack->second, 0, -2);
            continue;
        }
        CASE(COPY_FREE_VARS) {
            PyObject **cells = items_of(((PyFunctionObject *)call->f_funcobj)->func_closure);
            PyObject **first = call->localsplus + _PyFrame_GetCode(call)->co_nlocalsplus - argument;
            REQUIRE(argument <= 2);
            first[0] = Py_NewRef(cells[0]);
            if (argument == 2) first[1] = Py_NewRef(cells[1]);
            NEXT(0, 0)
        }
        CASE(LOAD_DEREF) {
            PyObject *value = ((PyCellObject *)call->localsplus[argument])->ob_ref;
            REQUIRE(value);
            PUSH(Py_NewRef(value), 0);
            continue;
        }
        CASE(STORE_DEREF) {
            EXCHANGE(((PyCellObject *)call->localsplus[argument])->ob_ref, stack->top, 0, -1);
            continue;
        }
        CASE(LOAD_GLOBAL_MODULE) {
            REQUIRE(has_keys(call->f_globals, at[2].cache));
            PUSH_GLOBAL(call->f_globals)
        }
        CASE(LOAD_GLOBAL_BUILTIN) {
            REQUIRE(has_keys(call->f_globals, at[2].cache));
            REQUIRE(has_keys(call->f_builtins, at[3].cache));
            PUSH_GLOBAL(call->f_builtins)
        }
        CASE(LOAD_NAME) {
            REQUIRE(is_namespace(call->f_locals));
            PyDictUnicodeEntry *entry = likely_entry(call->f_locals, name_at(call, argument));
            if (!entry) STEP(step_load_name)
            PUSH(Py_NewRef(entry->me_value), 0);
            continue;
        }
        CASE(STORE_NAME) {
            REQUIRE(is_namespace(call->f_locals));
            PyDictUnicodeEntry *entry = likely_entry(call->f_locals, name_at(call, argument));
            REQUIRE(entry && is_unwatched(call->f_locals));
            PyObject *old = exchange_value(call->f_locals, entry, stack->top);
            ADVANCE(0, -1);
            RELEASE(old);
            continue;
        }

        /* Numbers */
        CASE(BINARY_OP_ADD_INT) INT_ARITHMETIC(NB_ADD)
        CASE(BINARY_OP_SUBTRACT_INT) INT_ARITHMETIC(NB_SUBTRACT)
        CASE(BINARY_OP_MULTIPLY_INT) INT_ARITHMETIC(NB_MULTIPLY)
        CASE(BINARY_OP_ADD_FLOAT) FLOAT_ARITHMETIC(+)
        CASE(BINARY_OP_SUBTRACT_FLOAT) FLOAT_ARITHMETIC(-)
        CASE(BINARY_OP_MULTIPLY_FLOAT) FLOAT_ARITHMETIC(*)
        CASE(BINARY_OP) {
            if (!is_real(stack->second) || !is_real(stack->top)) STEP(wardian_BINARY_OP)
            NEED_SPARE_BLOCKS();
            REQUIRE(stays_general(at));
            int operator = plain_operator(argument);
            bool are_ints = is_short_int(stack->second) && is_short_int(stack->top);
            if (are_ints && operator != NB_TRUE_DIVIDE) INT_ARITHMETIC(operator)
            double result = real_value(stack->second), right = real_value(stack->top);
            if (operator == NB_MULTIPLY) result *= right;
            else if (operator == NB_TRUE_DIVIDE && right != 0) result /= right;
            else if (operator == NB_ADD) result += right;
            else if (operator == NB_SUBTRACT) result -= right;
            else goto any_step;
            REPLACE_NUMBERS(new_float(result))
        }

        /* Truth and jumps */
        CASE(COMPARE_OP_INT) COMPARE_NUMBERS(is_short_int, short_value)
        CASE(COMPARE_OP_FLOAT) COMPARE_NUMBERS(PyFloat_CheckExact, float_value)
        DIRECT(COMPARE_OP)
        DIRECT(COMPARE_OP_STR)
        DIRECT(CONTAINS_OP)
        DIRECT(CONTAINS_OP_DICT)
        DIRECT(CONTAINS_OP_SET)
        CASE(IS_OP) {
            REQUIRE(is_shared(stack->second));
            drop_shared(stack->second);
            stack->second = (stack->second == stack->top) ^ argument ? Py_True : Py_False;
            POP_AND_JUMP(0)
        }
        CASE(TO_BOOL_BOOL) {
            REQUIRE(PyBool_Check(stack->top));
            is_true = stack->top == Py_True;
            ADVANCE(TRUTH_CACHE, -1);
            goto use_truth;
        }
        CASE(TO_BOOL_NONE) {
            REQUIRE(stack->top == Py_None);
            stack->top = Py_False;
            NEXT(TRUTH_CACHE, 0)
        }
        CASE(TO_BOOL_INT) {
            REQUIRE(PyLong_CheckExact(stack->top));
            REPLACE_BY_TRUTH(!_PyLong_IsZero((PyLongObject *)tested))
        }
        CASE(TO_BOOL_LIST) {
            REQUIRE(PyList_CheckExact(stack->top));
            REPLACE_BY_TRUTH(Py_SIZE(tested))
        }
        CASE(TO_BOOL_STR) {
            REQUIRE(PyUnicode_CheckExact(stack->top));
            REPLACE_BY_TRUTH(PyUnicode_GET_LENGTH(tested))
        }
        CASE(TO_BOOL_ALWAYS_TRUE) {
            REQUIRE(has_cached_type(stack->top, at));
            REPLACE_BY_TRUTH(true)
        }
        CASE(UNARY_NOT) {
            stack->top = stack->top == Py_False ? Py_True : Py_False;
            NEXT(0, 0)
        }
        CASE(POP_JUMP_IF_FALSE) {
            if (stack->top == Py_False) NEXT(JUMP_CACHE + argument, -1)
            NEXT(JUMP_CACHE, -1)
        }
        CASE(POP_JUMP_IF_TRUE) {
            if (stack->top == Py_True) NEXT(JUMP_CACHE + argument, -1)
            NEXT(JUMP_CACHE, -1)
        }
        CASE(POP_JUMP_IF_NONE) {
            if (stack->top == Py_None) NEXT(JUMP_CACHE + argument, -1)
            POP_AND_JUMP(JUMP_CACHE)
        }
        CASE(POP_JUMP_IF_NOT_NONE) {
            if (stack->top == Py_None) NEXT(JUMP_CACHE, -1)
            POP_AND_JUMP(JUMP_CACHE + argument)
        }
        CASE(JUMP_FORWARD) NEXT(argument, 0)
        CASE(JUMP_BACKWARD_NO_INTERRUPT) NEXT(-argument, 0)
        CASE(JUMP_BACKWARD) {
            REQUIRE(!(_PyThreadState_GET()->eval_breaker & _PY_EVAL_EVENTS_MASK) && counts_step());
            ADVANCE(JUMP_CACHE - argument, 0);
            OFTEN(FOR_ITER_LIST);
            OFTEN(FOR_ITER_RANGE);
            continue;
        }

        /* Containers */
        CASE(BINARY_SUBSCR_LIST_INT) {
            REQUIRE(PyList_CheckExact(stack->second));
            TAKE_INDEX(Py_SIZE(stack->second));
            REPLACE_SEQUENCE(((PyListObject *)sequence)->ob_item[index])
        }
        CASE(BINARY_SUBSCR_TUPLE_INT) {
            REQUIRE(PyTuple_CheckExact(stack->second));
            TAKE_INDEX(Py_SIZE(stack->second));
            REPLACE_SEQUENCE(items_of(sequence)[index])
        }
        CASE(BINARY_SUBSCR_STR_INT) {
            REQUIRE(PyUnicode_CheckExact(stack->second));
            REQUIRE(PyUnicode_IS_COMPACT_ASCII(stack->second));
            TAKE_INDEX(PyUnicode_GET_LENGTH(stack->second));
            Py_UCS1 letter = ((Py_UCS1 *)(_PyASCIIObject_CAST(stack->second) + 1))[index];
            REPLACE_SEQUENCE((PyObject *)&_Py_SINGLETON(strings).ascii[letter])
        }
        DIRECT(BINARY_SUBSCR)
        DIRECT(BINARY_SUBSCR_DICT)
        CASE(STORE_SUBSCR_LIST_INT) {
            REQUIRE(PyList_CheckExact(stack->second) && is_shared(stack->second));
            TAKE_INDEX(Py_SIZE(stack->second));
            drop_number(stack->top), drop_shared(stack->second);
            PyObject **items = ((PyListObject *)stack->second)->ob_item;
            EXCHANGE(items[index], stack->third, NEW_ITEM_CACHE, -3);
            continue;
        }
        DIRECT(STORE_SUBSCR)
        DIRECT(STORE_SUBSCR_DICT)
        CASE(LIST_APPEND) {
            PyListObject *list = (PyListObject *)stack->free[-1 - argument];
            REQUIRE(Py_SIZE(list) < list->allocated);
            list->ob_item[list->ob_base.ob_size++] = stack->top;
            ADVANCE(0, -1);
            OFTEN(JUMP_BACKWARD);
            continue;
        }
        DIRECT(CALL_LIST_APPEND)
        DIRECT(BUILD_TUPLE)
        case UNPACK_SEQUENCE_TUPLE:
        CASE(UNPACK_SEQUENCE_TWO_TUPLE) {
            PyTupleObject *tuple = (PyTupleObject *)stack->top;
            REQUIRE(PyTuple_CheckExact(stack->top) && Py_SIZE(tuple) == argument);
            REQUIRE(argument == 2 || argument == 3);
            if (argument == 3) stack->top = Py_NewRef(tuple->ob_item[2]);
            (&stack->top)[argument - 2] = Py_NewRef(tuple->ob_item[1]);
            (&stack->top)[argument - 1] = Py_NewRef(tuple->ob_item[0]);
            ADVANCE(UNPACKING_CACHE, argument - 1);
            RELEASE((PyObject *)tuple);
            continue;
        }

        /* Attributes */
        DIRECT(LOAD_ATTR)
        CASE(LOAD_ATTR_WITH_HINT) {
            PyDictUnicodeEntry *entry = hinted_entry(stack->top, at, name_at(call, argument >> 1));
            REQUIRE(entry);
            REPLACE_OWNER(entry->me_value)
        }
        CASE(LOAD_ATTR_INSTANCE_VALUE) {
            REQUIRE(has_cached_type(stack->top, at) && values_of(stack->top)->valid);
            REPLACE_OWNER(values_of(owner)->values[at[4].cache])
        }
        CASE(LOAD_ATTR_SLOT) {
            REQUIRE(has_cached_type(stack->top, at));
            REPLACE_OWNER(*(PyObject **)((char *)owner + at[4].cache))
        }
        CASE(LOAD_ATTR_MODULE) {
            REQUIRE(PyModule_CheckExact(stack->top));
            PyObject *names = ((PyModuleObject *)stack->top)->md_dict;
            REQUIRE(has_keys(names, read_u32(&at[2].cache)));
            REPLACE_OWNER(entries_of(names)[at[4].cache].me_value)
        }
        CASE(LOAD_ATTR_CLASS) {
            REQUIRE(PyType_Check(stack->top) && is_cached_type((PyTypeObject *)stack->top, at));
            REPLACE_OWNER(read_obj(&at[6].cache))
        }
        CASE(LOAD_ATTR_METHOD_NO_DICT) {
            REQUIRE(has_cached_type(stack->top, at));
            PUSH_METHOD()
        }
        CASE(LOAD_ATTR_METHOD_WITH_VALUES) {
            REQUIRE(has_cached_type(stack->top, at) && values_of(stack->top)->valid);
            PyHeapTypeObject *type = (PyHeapTypeObject *)Py_TYPE(stack->top);
            REQUIRE(type->ht_cached_keys->dk_version == read_u32(&at[4].cache));
            PUSH_METHOD()
        }
        CASE(STORE_ATTR_INSTANCE_VALUE) {
            PyObject *owner = stack->top;
            REQUIRE(has_cached_type(owner, at) && is_shared(owner));
            REQUIRE(!_PyObject_GetManagedDict(owner) && values_of(owner)->valid);
            drop_shared(owner);
            int index = at[4].cache;
            PyDictValues *values = values_of(owner);
            if (!values->values[index]) _PyDictValues_AddToInsertionOrder(values, index);
            EXCHANGE(values->values[index], stack->second, NEW_ATTRIBUTE_CACHE, -2);
            continue;
        }
        CASE(STORE_ATTR_WITH_HINT) {
            PyDictUnicodeEntry *entry = hinted_entry(stack->top, at, name_at(call, argument));
            REQUIRE(entry && entry->me_value && is_shared(stack->top));
            PyObject *names = (PyObject *)_PyObject_GetManagedDict(stack->top);
            REQUIRE(is_unwatched(names));
            drop_shared(stack->top);
            PyObject *old = exchange_value(names, entry, stack->second);
            ADVANCE(NEW_ATTRIBUTE_CACHE, -2);
            RELEASE(old);
            continue;
        }
        CASE(STORE_ATTR_SLOT) {
            REQUIRE(has_cached_type(stack->top, at) && is_shared(stack->top));
            drop_shared(stack->top);
            PyObject **attribute = (PyObject **)((char *)stack->top + at[4].cache);
            EXCHANGE(*attribute, stack->second, NEW_ATTRIBUTE_CACHE, -2);
            continue;
        }

        /* Loops. One that ends also skips the two instructions that pop a generator's result. */
        DIRECT(GET_ITER)
        DIRECT(FOR_ITER)
        CASE(FOR_ITER_RANGE) {
            _PyRangeIterObject *range = (_PyRangeIterObject *)stack->top;
            REQUIRE(Py_IS_TYPE(range, &PyRangeIter_Type));
            if (UNLIKELY(range->len <= 0)) POP_AND_JUMP(LOOP_CACHE + argument + 2)
            long value = range->start;
            REQUIRE(fits_short_int(value));
            NEED_SPARE_BLOCKS();
            range->start = (unsigned long)value + range->step;
            range->len--;
            PUSH(new_short_int(value), LOOP_CACHE);
            OFTEN(STORE_FAST);
            continue;
        }
        CASE(FOR_ITER_LIST) {
            _PyListIterObject *items = (_PyListIterObject *)stack->top;
            REQUIRE(Py_IS_TYPE(items, &PyListIter_Type) && items->it_seq);
            REQUIRE((size_t)items->it_index < (size_t)Py_SIZE(items->it_seq));
            PUSH(Py_NewRef(items->it_seq->ob_item[items->it_index++]), LOOP_CACHE);
            OFTEN(STORE_FAST);
            continue;
        }
        CASE(FOR_ITER_TUPLE) {
            _PyTupleIterObject *items = (_PyTupleIterObject *)stack->top;
            REQUIRE(Py_IS_TYPE(items, &PyTupleIter_Type) && items->it_seq);
            REQUIRE(items->it_index < Py_SIZE(items->it_seq));
            PUSH(Py_NewRef(items->it_seq->ob_item[items->it_index++]), LOOP_CACHE);
            continue;
        }

        /* Generators */
        CASE(FOR_ITER_GEN) {
            PyGenObject *generator = (PyGenObject *)stack->top;
            REQUIRE(PyGen_CheckExact(generator));
            ENTER_GENERATOR(generator, stack->free, Py_None)
        }
        CASE(SEND_GEN) {
            PyGenObject *generator = (PyGenObject *)stack->second;
            REQUIRE(PyGen_CheckExact(generator) || PyCoro_CheckExact(generator));
            ENTER_GENERATOR(generator, &stack->top, stack->top)
        }
        CASE(YIELD_VALUE) {
            PyThreadState *state = _PyThreadState_GET();
            PyGenObject *generator = _PyFrame_GetGenerator(call);
            PyObject *value = stack->top;
            generator->gi_frame_state = FRAME_SUSPENDED + argument;
            state->exc_info = generator->gi_exc_state.previous_item;
            generator->gi_exc_state.previous_item = NULL;
            state->py_recursion_remaining++;
            call->instr_ptr = at + 1;
            _PyFrame_SetStackPointer(call, &stack->top);
            Call *caller = state->current_frame = call->previous;
            call->previous = NULL;
            call = caller, at = caller->instr_ptr;
            stack = stack_ending_at(_PyFrame_GetStackPointer(caller));
            PUSH(value, LOOP_CACHE);
            continue;
        }
        DIRECT(RETURN_GENERATOR)
        /* CACHE never runs. It is 0, and a table that starts there saves a subtraction. */
        case CACHE:
        case INTERPRETER_EXIT: return place_of(at, stack->free) | DECLINED;

        /* Calls */
        CASE(RESUME_CHECK) {
            uintptr_t version = _PyFrame_GetCode(call)->_co_instrumentation_version;
            REQUIRE(_PyThreadState_GET()->eval_breaker == version);
            REQUIRE(LIKELY(!wardian_steps_left) || argument & 3 || counts_step());
            at++;
            OFTEN(LOAD_FAST);
            OFTEN(JUMP_BACKWARD_NO_INTERRUPT);
            continue;
        }
        CASE(CALL_PY_EXACT_ARGS) {
            PyThreadState *state = _PyThreadState_GET();
            PyObject **callee = stack->free - argument - 2;
            int count = argument + (callee[1] != NULL);
            REQUIRE(takes_exactly(state, callee[0], at, count));
            PyCodeObject *code = (PyCodeObject *)((PyFunctionObject *)callee[0])->func_code;
            REQUIRE(count <= FEW && code->co_nlocalsplus <= count + 2 * FEW);
            /* What these moves write past the variables is not in use yet. */
            REQUIRE(_PyThreadState_HasStackSpace(state, code->co_framesize + 3 * FEW));
            FourSlots arguments = *(FourSlots *)(stack->free - count);
            Call *started = _PyFrame_PushUnchecked(state, (PyFunctionObject *)callee[0], INT_MAX);
            *(FourSlots *)started->localsplus = arguments;
            FourSlots *others = (FourSlots *)(started->localsplus + count);
            others[0] = others[1] = (FourSlots){0};
            stack = stack_ending_at(enter(state, call, callee, 1 + CALL_CACHE, started));
            call = started, at = _PyCode_CODE(code);
            OFTEN(RESUME_CHECK);
            continue;
        }
        CASE(EXIT_INIT_CHECK) {
            REQUIRE(stack->top == Py_None);
            NEXT(0, -1)
        }
        CASE(RETURN_CONST) RETURN(Py_NewRef(constant_at(call, argument)), stack->free)
        CASE(RETURN_VALUE) RETURN(stack->top, &stack->top)
        CASE(CALL_LEN) {
            PyObject *sized = stack->top;
            REQUIRE(argument == 1 && !stack->second && is_shared(stack->third));
            REQUIRE(stack->third == _PyRuntime._main_interpreter.callable_cache.len);
            REQUIRE(PyList_CheckExact(sized) || PyTuple_CheckExact(sized) || PyUnicode_CheckExact(sized));
            REQUIRE(fits_short_int(Py_SIZE(sized)));
            NEED_SPARE_BLOCKS();
            drop_shared(stack->third);
            stack->third = new_short_int(Py_SIZE(sized));
            ADVANCE(CALL_CACHE, -2);
            RELEASE(sized);
            continue;
        }
        DIRECT(CALL_BUILTIN_CLASS)
        DIRECT(CALL_BUILTIN_FAST)
        DIRECT(CALL_BUILTIN_O)
        DIRECT(CALL_ISINSTANCE)
        DIRECT(CALL_METHOD_DESCRIPTOR_FAST)
        DIRECT(CALL_METHOD_DESCRIPTOR_O)
        DIRECT(CALL_NON_PY_GENERAL)
        DIRECT(CALL_PY_GENERAL)
        default: goto any_step;
        }

    /* A jump nearly always follows, and then needs no turn of the loop. */
    use_truth:
        if (at->op.code != POP_JUMP_IF_FALSE && at->op.code != POP_JUMP_IF_TRUE) {
            PUSH(is_true ? Py_True : Py_False, -1);
            continue;
        }
        call->instr_ptr = at;
        if (is_true == (at->op.code == POP_JUMP_IF_TRUE)) NEXT(JUMP_CACHE + at->op.arg, 0)
        NEXT(JUMP_CACHE, 0)

    destroy:
        if (is_real(dying) && LIKELY(spare.count < MOST_SPARE_BLOCKS)) {
            spare.blocks[spare.count++] = dying;
            continue;
        }
        place = wardian_destroy(dying, place_of(at, stack->free));
        goto after_step;

    level_spare_blocks:
        STEP(step_level_spare_blocks)
    any_step:
        place = wardian_steps[at->op.code](call, at, stack->free);
    after_step:
        if (UNLIKELY(place & (RAISED | DECLINED))) return place;
        call = _PyThreadState_GET()->current_frame;
        at = (Unit *)(uintptr_t)(place >> 32);
        stack = stack_ending_at((PyObject **)(uintptr_t)place);
    }
}
