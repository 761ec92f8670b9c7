/* Works out the flags that a processor would have set in one of numpy's loops, from what the loop
 * wrote: a NaN where no input had one is invalid, and an infinity from finite inputs is a division
 * by zero or an overflow. Most results are finite, and cost one quick scan. */
#define NO_IMPORT
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <Python.h>
#include <fenv.h>
#include <float.h>
#include <numpy/ndarrayobject.h>
#include <numpy/ufuncobject.h>
#include <stdbool.h>
#include <wasm_simd128.h>

#include "kernels.h"

/* Small enough for a step's results to be in the cache when they are scanned. */
enum { STEP_BYTES = 16 << 10, LARGEST_ITEM = 32, UNDERFLOW_SETTING = 7 << 6 };
enum Class { IS_NAN = 1, IS_INFINITE = 2, IS_ZERO = 4, IS_TINY = 8 };
enum { NO_POLE = -1, ONLY_POLES = -2 };

typedef struct {
    const char *names;
    /* The input whose zero makes an infinity a division by zero. */
    int pole;
    bool can_underflow;
} Rule;

static const Rule RULES[] = {
    {" add subtract sin cos tan arcsin arccos arccosh sinh cosh sqrt fmod remainder hypot expm1 "
     "rad2deg degrees nextafter spacing matmul vecdot matvec vecmat ",
     NO_POLE},
    {" multiply square exp exp2 ldexp ", NO_POLE, true},
    {" divide ", 1, true},
    {" floor_divide divmod ", 1},
    {" reciprocal power float_power ", 0, true},
    {" log log2 log10 log1p arctanh ", ONLY_POLES},
};

/* NULL for a function that makes no NaN or infinity of its own. Names are never freed. */
static const Rule *rule_for(const char *name) {
    static struct { const char *name; const Rule *rule; } known[64];
    __typeof__(known[0]) *slot = &known[(uintptr_t)name % 61];
    if (slot->name == name) return slot->rule;
    char spaced[24];
    snprintf(spaced, sizeof spaced, " %s ", name);
    *slot = (__typeof__(*slot)){name, NULL};
    for (size_t index = 0; index < Py_ARRAY_LENGTH(RULES); index++) {
        if (strstr(RULES[index].names, spaced)) slot->rule = &RULES[index];
    }
    return slot->rule;
}

#define CLASS_OF(x, smallest) \
    ((x) != (x) ? IS_NAN : (x) - (x) != 0 ? IS_INFINITE : (x) == 0 ? IS_ZERO | IS_TINY \
     : (x) < (smallest) && (x) > -(smallest) ? IS_TINY : 0)

static int of_parts(int real, int imaginary) {
    return ((real | imaginary) & (IS_NAN | IS_INFINITE)) | (real & imaginary);
}

static inline int classify(int type, const char *item) {
    switch (type) {
    case NPY_DOUBLE: return CLASS_OF(*(double *)item, DBL_MIN);
    case NPY_FLOAT: return CLASS_OF(*(float *)item, FLT_MIN);
    case NPY_LONGDOUBLE: return CLASS_OF(*(long double *)item, LDBL_MIN);
    case NPY_CDOUBLE: return of_parts(classify(NPY_DOUBLE, item), classify(NPY_DOUBLE, item + 8));
    case NPY_CFLOAT: return of_parts(classify(NPY_FLOAT, item), classify(NPY_FLOAT, item + 4));
    case NPY_CLONGDOUBLE:
        return of_parts(classify(NPY_LONGDOUBLE, item), classify(NPY_LONGDOUBLE, item + 16));
    case NPY_HALF: {
        int size = *(uint16_t *)item & 0x7fff;
        return size > 0x7c00 ? IS_NAN : size == 0x7c00 ? IS_INFINITE
               : size >= 0x400 ? 0 : size ? IS_TINY : IS_ZERO | IS_TINY;
    }
    case NPY_TIMEDELTA:
        return *(int64_t *)item == INT64_MIN ? IS_NAN : *(int64_t *)item ? 0 : IS_ZERO;
    default: return 0;
    }
}

/* x - x is zero unless x is a NaN or an infinity. */
#define SCAN(lanes, type) \
    for (; at + 64 <= end; at += 64) \
        for (int offset = 0; offset < 64; offset += 16) { \
            v128_t some = wasm_v128_load(at + offset); \
            seen = wasm_v128_or(seen, wasm_##lanes##_sub(some, some)); \
        } \
    for (; at < end; at += sizeof(type)) \
        if (*(type *)at - *(type *)at != 0) return false;

static bool are_surely_finite(int type, const char *at, size_t count, npy_intp step, size_t size) {
    const char *end = at + count * size;
    v128_t seen = wasm_i64x2_const(0, 0);
    if (step != size && count > 1) return false;
    if (type == NPY_DOUBLE || type == NPY_CDOUBLE) {
        SCAN(f64x2, double)
    } else if (type == NPY_FLOAT || type == NPY_CFLOAT) {
        SCAN(f32x4, float)
    } else {
        return false;
    }
    return !wasm_v128_any_true(seen);
}

static int errors_of(const Rule *rule, int first, int second, int result, bool sees_underflow) {
    int inputs = first | second;
    bool is_pole = rule->pole == ONLY_POLES || (rule->pole >= 0 && (rule->pole ? second : first) & IS_ZERO);
    if (inputs & IS_NAN) return 0;
    int errors = result & IS_NAN ? FE_INVALID : 0;
    if (inputs & IS_INFINITE) return errors;
    if (result & IS_INFINITE) errors |= is_pole ? FE_DIVBYZERO : FE_OVERFLOW;
    return errors | (sees_underflow && result & IS_TINY && !(inputs & IS_ZERO) ? FE_UNDERFLOW : 0);
}

void wardian_note_scalar(const char *name, int type, void *first, void *second, void *out) {
    int result = classify(type, out);
    const Rule *rule = result ? rule_for(name) : NULL;
    if (!rule) return;
    int errors = errors_of(rule, classify(type, first), classify(type, second), result, rule->can_underflow);
    feraiseexcept(errors);
}

static int classify_all(int type, const char *at, npy_intp count, npy_intp step) {
    int seen = 0;
    for (; count-- && !(seen & IS_NAN); at += step) seen |= classify(type, at);
    return seen;
}

static int classify_array(PyArrayObject *array, const char *at, int axis) {
    if (axis == PyArray_NDIM(array)) return classify(PyArray_TYPE(array), at) & (IS_NAN | IS_INFINITE);
    int seen = 0;
    for (npy_intp index = 0; index < PyArray_DIM(array, axis); index++) {
        seen |= classify_array(array, at + index * PyArray_STRIDE(array, axis), axis + 1);
    }
    return seen;
}

/* For `np.dot`, which is no ufunc. */
void wardian_note_product(PyArrayObject *first, PyArrayObject *second, PyArrayObject *out) {
    int result = classify_array(out, PyArray_DATA(out), 0);
    if (!result || !PyTypeNum_ISNUMBER(PyArray_TYPE(out))) return;
    feraiseexcept(errors_of(rule_for("matmul"), classify_array(first, PyArray_DATA(first), 0),
                            classify_array(second, PyArray_DATA(second), 0), result, false));
}

/* A product's arrays have up to two axes of their own, whose lengths and steps follow the loop's. */
static int classify_matrix(PyUFuncObject *ufunc, int operand, int type, char **args,
                           const npy_intp *lengths, const npy_intp *steps) {
    npy_intp length[2] = {1, 1}, step[2] = {0, 0};
    for (int axis = 0, at = ufunc->core_offsets[operand]; axis < ufunc->core_num_dims[operand]; axis++, at++) {
        length[axis] = lengths[1 + ufunc->core_dim_ixs[at]], step[axis] = steps[ufunc->nargs + at];
    }
    int seen = 0;
    for (npy_intp outer = 0; outer < lengths[0]; outer++) {
        for (npy_intp row = 0; row < length[0]; row++) {
            char *start = args[operand] + outer * steps[operand] + row * step[0];
            seen |= classify_all(type, start, length[1], step[1]);
        }
    }
    return seen & (IS_NAN | IS_INFINITE);
}

void wardian_run_loop(PyArrayMethod_Context *context, PyUFuncGenericFunction loop, char **args,
                      const npy_intp *lengths, const npy_intp *steps, void *data,
                      int (*get_settings)(int *buffer_size, int *error_mask)) {
    PyUFuncObject *ufunc = (PyUFuncObject *)context->caller;
    int out = ufunc->nin, last_input = out - 1, types[3];
    bool is_usual = out <= 2 && ufunc->nout && ufunc->nargs <= 4;
    bool is_inexact = is_usual && (PyTypeNum_ISFLOAT(context->descriptors[out]->type_num) ||
                                   PyTypeNum_ISCOMPLEX(context->descriptors[out]->type_num));
    bool takes_doubles = is_usual && context->descriptors[0]->type_num == NPY_DOUBLE &&
                         context->descriptors[last_input]->type_num == NPY_DOUBLE;
    const Rule *rule = is_inexact ? rule_for(ufunc->name) : NULL;
    /* A loop may move the pointers that it is given. */
    char *part[4];
    if (!rule) {
        npy_intp done = takes_doubles ? run_kernel(ufunc->name, out, args, lengths[0], steps) : 0;
        if (!done) return loop(args, lengths, steps, data);
        for (int index = 0; index <= out; index++) part[index] = args[index] + done * steps[index];
        return loop(part, &(npy_intp){lengths[0] - done}, steps, data);
    }
    for (int index = 0; index <= out; index++) types[index] = context->descriptors[index]->type_num;

    memcpy(part, args, ufunc->nargs * sizeof *args);
    if (ufunc->core_enabled) {
        loop(part, lengths, steps, data);
        int result = classify_matrix(ufunc, 2, types[2], args, lengths, steps);
        if (!result) return;
        int first = classify_matrix(ufunc, 0, types[0], args, lengths, steps);
        int second = classify_matrix(ufunc, 1, types[1], args, lengths, steps);
        return (void)feraiseexcept(errors_of(rule, first, second, result, false));
    }

    int mask = 0, unused;
    bool sees_underflow = rule->can_underflow && !get_settings(&unused, &mask) && mask & UNDERFLOW_SETTING;
    /* A reduction must not be split, or its pairwise sum would round otherwise. */
    if (out == 2 && args[0] == args[2] && !steps[0] && !steps[2]) {
        int first = classify(types[0], args[0]);
        loop(part, lengths, steps, data);
        int result = classify(types[2], args[2]) & (sees_underflow ? ~0 : IS_NAN | IS_INFINITE);
        if (!result) return;
        int second = classify_all(types[1], args[1], lengths[0], steps[1]);
        return (void)feraiseexcept(errors_of(rule, first, second, result, sees_underflow));
    }

    size_t size = PyDataType_ELSIZE(context->descriptors[out]);
    _Alignas(16) char overwritten[STEP_BYTES];
    npy_intp most = STEP_BYTES / size, count;
    for (npy_intp done = 0; done < lengths[0]; done += count) {
        count = Py_MIN(most, lengths[0] - done);
        char *inputs[2];
        npy_intp input_steps[2];
        for (int index = 0; index < ufunc->nargs; index++) part[index] = args[index] + done * steps[index];
        if (takes_doubles && !sees_underflow) {
            npy_intp quickly = run_kernel(ufunc->name, out, part, lengths[0] - done, steps);
            if (quickly) {
                count = quickly;
                continue;
            }
        }
        for (int index = 0; index < out; index++) {
            bool is_in_place = part[index] == part[out] && steps[index] == steps[out] && types[index] == types[out];
            inputs[index] = is_in_place ? overwritten : part[index];
            input_steps[index] = is_in_place ? size : steps[index];
            if (is_in_place && steps[out] == size) memcpy(overwritten, part[out], count * size);
            for (npy_intp at = 0; is_in_place && steps[out] != size && at < count; at++) {
                memcpy(overwritten + at * size, part[out] + at * steps[out], size);
            }
        }
        char *results = part[out];
        loop(part, &count, steps, data);
        if (!sees_underflow && are_surely_finite(types[out], results, count, steps[out], size)) continue;
        int errors = 0, of_interest = IS_NAN | IS_INFINITE | (sees_underflow ? IS_TINY : 0);
        for (npy_intp at = 0; at < count; at++) {
            int result = classify(types[out], results + at * steps[out]);
            if (!(result & of_interest)) continue;
            if (ufunc->nout == 2) result |= classify(types[out], args[3] + (done + at) * steps[3]);
            int first = classify(types[0], inputs[0] + at * input_steps[0]);
            int second = classify(types[last_input], inputs[last_input] + at * input_steps[last_input]);
            errors |= errors_of(rule, first, second, result, sees_underflow);
        }
        feraiseexcept(errors);
    }
}
