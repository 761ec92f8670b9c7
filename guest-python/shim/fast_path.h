/* A small loop for the commonest bytecode, in its commonest cases.
 *
 * Cranelift keeps every variable of CPython's own evaluator in memory, because that function is
 * huge and full of calls. The loop in fast_path.c stays in registers, as long as it keeps no value
 * across a call.
 *
 * So it runs only what needs no call. It passes anything else to a step, before anything has changed.
 * A step is CPython's own code for one instruction, as a function (recipe/edits/instructions.c). Only
 * tracing, unwinding and a thread's pause go back to CPython's evaluator, for one instruction. */
#pragma once

#include "shim.h"

#include <opcode_ids.h>
#include <pycore_ceval.h>
#include <pycore_code.h>
#include <pycore_dict.h>
#include <pycore_frame.h>
#include <pycore_interp.h>
#include <pycore_long.h>
#include <pycore_object.h>

#if PY_VERSION_HEX != 0x030D05F0
#error "The fast path restates parts of CPython 3.13.5. docs/building.md says how to move it to another."
#endif

#define INLINE static inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

typedef _PyInterpreterFrame Call;
typedef _Py_CODEUNIT Unit;

/* The code units that follow an instruction of each family, as its cache. */
enum {
    ARITHMETIC_CACHE = INLINE_CACHE_ENTRIES_BINARY_OP,
    ATTRIBUTE_CACHE = INLINE_CACHE_ENTRIES_LOAD_ATTR,
    CALL_CACHE = INLINE_CACHE_ENTRIES_CALL,
    COMPARISON_CACHE = INLINE_CACHE_ENTRIES_COMPARE_OP,
    CONTAINS_CACHE = INLINE_CACHE_ENTRIES_CONTAINS_OP,
    GLOBAL_CACHE = INLINE_CACHE_ENTRIES_LOAD_GLOBAL,
    ITEM_CACHE = INLINE_CACHE_ENTRIES_BINARY_SUBSCR,
    JUMP_CACHE = 1,
    LOOP_CACHE = INLINE_CACHE_ENTRIES_FOR_ITER,
    NEW_ATTRIBUTE_CACHE = INLINE_CACHE_ENTRIES_STORE_ATTR,
    NEW_ITEM_CACHE = INLINE_CACHE_ENTRIES_STORE_SUBSCR,
    TRUTH_CACHE = INLINE_CACHE_ENTRIES_TO_BOOL,
    UNPACKING_CACHE = INLINE_CACHE_ENTRIES_UNPACK_SEQUENCE,
};

/* The next instruction above the end of the stack, with at most one of these. recipe/edits/speed.py
 * reads it too. */
typedef uint64_t Place;
enum { RAISED = 1, DECLINED = 2, TOO_DEEP = 3 };

INLINE Place place_of(Unit *next, PyObject **end) {
    return (Place)(uintptr_t)next << 32 | (uintptr_t)end;
}

/* Runs the instruction `at`. `end` is just above the top of the stack. */
typedef Place Step(Call *call, Unit *at, PyObject **end);
extern Step *const wardian_steps[256];

/* fast_steps.c */
Step step_load_name;

/* Integers of one digit and floats are made in these, and return here, with no call. */
enum { MOST_SPARE_BLOCKS = 64 };
extern struct SpareBlocks {
    size_t count;
    PyObject *blocks[MOST_SPARE_BLOCKS];
} spare;
/* Leaves it half full, and the instruction to be tried again. */
Step step_level_spare_blocks;

/* Frees an object whose last reference has gone, and gives `place` back. */
Place wardian_destroy(PyObject *object, Place place);

/* Counts one more run of an instruction that is not specialized, unless it is time to try that. */
INLINE bool stays_general(Unit *at) {
    if (backoff_counter_triggers(at[1].counter)) return false;
    at[1].counter = advance_backoff_counter(at[1].counter);
    return true;
}

INLINE PyObject *name_at(Call *call, int index) {
    return ((PyTupleObject *)_PyFrame_GetCode(call)->co_names)->ob_item[index];
}

/* A plain dict whose keys are all strings, as namespaces are. */
INLINE bool is_namespace(PyObject *object) {
    return object && PyDict_CheckExact(object) &&
           ((PyDictObject *)object)->ma_keys->dk_kind == DICT_KEYS_UNICODE;
}

/* Whether a value in it can be replaced with nobody to tell. */
INLINE bool is_unwatched(PyObject *names) {
    return !(((PyDictObject *)names)->ma_version_tag & DICT_WATCHER_MASK) &&
           _PyObject_GC_IS_TRACKED(names);
}

/* Takes the reference to `value`, and gives that to the old one. */
INLINE PyObject *exchange_value(PyObject *names, PyDictUnicodeEntry *entry, PyObject *value) {
    PyObject *old = entry->me_value;
    uint64_t *version = &((PyDictObject *)names)->ma_version_tag;
    entry->me_value = value;
    *version = DICT_NEXT_VERSION(&_PyRuntime._main_interpreter) |
               (*version & DICT_WATCHER_AND_MODIFICATION_MASK);
    return old;
}

/* The entry of an interned name in a small namespace, if it is in one of its first two places. */
INLINE PyDictUnicodeEntry *likely_entry(PyObject *names, PyObject *name) {
    PyDictKeysObject *keys = ((PyDictObject *)names)->ma_keys;
    if (UNLIKELY(keys->dk_log2_size >= 8)) return NULL;
    size_t hash = _PyASCIIObject_CAST(name)->hash, mask = DK_SIZE(keys) - 1;
    const int8_t *indices = (const int8_t *)keys->dk_indices;
    PyDictUnicodeEntry *entries = (PyDictUnicodeEntry *)(indices + mask + 1);
    int index = indices[hash & mask];
    if (index < 0) return NULL;
    if (LIKELY(entries[index].me_key == name)) return &entries[index];
    index = indices[(5 * hash + (hash >> 5) + 1) & mask];
    return index >= 0 && entries[index].me_key == name ? &entries[index] : NULL;
}

/* Whether the function can start at once with these arguments, as it could before. */
INLINE bool takes_exactly(PyThreadState *state, PyObject *callee, Unit *at, int count) {
    PyFunctionObject *function = (PyFunctionObject *)callee;
    return PyFunction_Check(callee) && function->func_version == read_u32(&at[2].cache) &&
           ((PyCodeObject *)function->func_code)->co_argcount == count &&
           state->py_recursion_remaining > 1 && !_PyRuntime._main_interpreter.eval_frame;
}

/* Suspends `caller`, whose stack ends at `end`, and gives the end of the callee's. */
INLINE PyObject **enter(PyThreadState *state, Call *caller, PyObject **end, int return_offset,
                        Call *callee) {
    caller->return_offset = return_offset;
    _PyFrame_SetStackPointer(caller, end);
    callee->previous = caller;
    state->current_frame = callee;
    state->py_recursion_remaining--;
    return _PyFrame_GetStackPointer(callee);
}
