/* numpy has no SIMD for WebAssembly, and each turn of a loop pays for fuel. So these take 16 doubles
 * at a turn. Their results are exactly those of numpy's own loops, which do whatever is left. */
#include "kernels.h"

#include <math.h>
#include <string.h>
#include <wasm_simd128.h>

enum { VECTORS = 8, TURN = 2 * VECTORS, SEARCH_STEP = 64 * TURN };
#define EACH _Pragma("unroll") for (int at = 0; at < VECTORS; at++)

/* A scalar is repeated in `spread`, and then does not advance. */
typedef struct {
    const double *items;
    int advance;
    double spread[TURN];
} Operand;

static bool prepare(Operand *operand, const char *items, int64_t step, const char *out,
                    size_t out_size, size_t count) {
    bool is_apart = items + (step ? count : 1) * sizeof(double) <= out || out + count * out_size <= items;
    bool is_in_place = step && items == out && out_size == sizeof(double);
    if ((step && step != sizeof(double)) || !(is_apart || is_in_place)) return false;
    operand->items = step ? (const double *)items : operand->spread;
    operand->advance = step ? TURN : 0;
    for (int at = 0; !step && at < TURN; at++) operand->spread[at] = *(const double *)items;
    return true;
}

#define TURNS(body) \
    const double *a = first->items, *b = second->items; \
    int a_advance = first->advance, b_advance = second->advance; \
    size_t done = 0; \
    for (; done + TURN <= count; done += TURN, a += a_advance, b += b_advance) { body } \
    return done;
#define RESULTS(expression) \
    v128_t results[VECTORS]; \
    EACH { \
        v128_t x = wasm_v128_load(a + 2 * at), y = wasm_v128_load(b + 2 * at); \
        results[at] = ((void)y, expression); \
    }

/* A sum is finite only if all its terms are, and x - x is then zero. */
#define ARITHMETIC(name, expression) \
    static size_t name(const Operand *first, const Operand *second, char *out, size_t count) { \
        TURNS(RESULTS(expression) \
              v128_t sum = wasm_f64x2_const(0, 0); \
              EACH sum = wasm_f64x2_add(sum, results[at]); \
              if (wasm_v128_any_true(wasm_f64x2_sub(sum, sum))) break; \
              EACH wasm_v128_store((double *)out + done + 2 * at, results[at]);) \
    }

#define HALVES(at) wasm_i32x4_shuffle(results[at], results[at + 1], 0, 2, 4, 6)
#define QUARTERS(at) wasm_i16x8_narrow_i32x4(HALVES(at), HALVES(at + 2))
#define COMPARISON(name, compare) \
    static size_t name(const Operand *first, const Operand *second, char *out, size_t count) { \
        TURNS(RESULTS(compare(x, y)) \
              v128_t flags = wasm_i8x16_narrow_i16x8(QUARTERS(0), QUARTERS(4)); \
              wasm_v128_store(out + done, wasm_i8x16_neg(flags));) \
    }

ARITHMETIC(add, wasm_f64x2_add(x, y))
ARITHMETIC(subtract, wasm_f64x2_sub(x, y))
ARITHMETIC(multiply, wasm_f64x2_mul(x, y))
ARITHMETIC(divide, wasm_f64x2_div(x, y))
ARITHMETIC(square, wasm_f64x2_mul(x, x))
ARITHMETIC(root, wasm_f64x2_sqrt(x))
COMPARISON(greater, wasm_f64x2_gt)
COMPARISON(greater_equal, wasm_f64x2_ge)
COMPARISON(less, wasm_f64x2_lt)
COMPARISON(less_equal, wasm_f64x2_le)

#define FUNCTION(name, of_each) \
    static size_t name(const Operand *first, const Operand *second, char *out, size_t count) { \
        return first->advance ? of_each(first->items, (double *)out, count) : 0; \
    }

FUNCTION(exponential, exp_of_each)
FUNCTION(logarithm, log_of_each)

static const struct {
    const char *name;
    size_t (*run)(const Operand *, const Operand *, char *out, size_t count);
    size_t out_size;
} KERNELS[] = {
    {"add", add, 8},         {"subtract", subtract, 8},
    {"divide", divide, 8},   {"multiply", multiply, 8},
    {"sqrt", root, 8},       {"square", square, 8},
    {"greater", greater, 1}, {"greater_equal", greater_equal, 1},
    {"less", less, 1},       {"less_equal", less_equal, 1},
    {"exp", exponential, 8}, {"log", logarithm, 8},
};

/* Of whole turns. It is NaN if any item is. */
#define EXTREME(name, choose) \
    static double name(const double *items, size_t count) { \
        v128_t best[4], has_nan = wasm_i64x2_const(0, 0); \
        best[0] = best[1] = best[2] = best[3] = wasm_v128_load(items); \
        for (const double *end = items + count; items < end; items += TURN) EACH { \
            v128_t x = wasm_v128_load(items + 2 * at); \
            best[at % 4] = choose(best[at % 4], x); \
            has_nan = wasm_v128_or(has_nan, wasm_f64x2_ne(x, x)); \
        } \
        v128_t both = choose(choose(best[0], best[1]), choose(best[2], best[3])); \
        both = choose(both, wasm_i64x2_shuffle(both, both, 1, 0)); \
        return wasm_v128_any_true(has_nan) ? NAN : wasm_f64x2_extract_lane(both, 0); \
    }

EXTREME(largest, wasm_f64x2_pmax)
EXTREME(smallest, wasm_f64x2_pmin)

static size_t reduce(bool wants_largest, double *so_far, const double *items, size_t count) {
    count -= count % TURN;
    double found = (wants_largest ? largest : smallest)(items, count);
    /* Which of two zeros wins depends on the order. */
    if (isnan(found) || found == 0) return 0;
    if (wants_largest ? found > *so_far : found < *so_far) *so_far = found;
    return count;
}

int64_t run_kernel(const char *name, int inputs, char *const *args, int64_t count,
                   const long long *steps) {
    if (count < 4 * TURN || count > INT32_MAX / sizeof(double)) return 0;
    if (inputs == 2 && args[0] == args[2] && !steps[0] && !steps[2] && steps[1] == sizeof(double)) {
        bool wants_largest = !strcmp(name, "maximum");
        if (!wants_largest && strcmp(name, "minimum")) return 0;
        return reduce(wants_largest, (double *)args[0], (double *)args[1], count);
    }
    for (size_t index = 0; index < sizeof KERNELS / sizeof *KERNELS; index++) {
        size_t size = KERNELS[index].out_size;
        if (steps[inputs] != size || strcmp(name, KERNELS[index].name)) continue;
        Operand first, second;
        bool fits = prepare(&first, args[0], steps[0], args[inputs], size, count) &&
                    prepare(&second, args[inputs - 1], steps[inputs - 1], args[inputs], size, count);
        return fits ? KERNELS[index].run(&first, &second, args[inputs], count) : 0;
    }
    return 0;
}

/* For `argmax` and `argmin`. Gives the index of the first NaN, or else of the first extreme. */
int64_t wardian_find_extreme(bool wants_largest, const double *items, int64_t count) {
#define IS_BETTER(x, than) (wants_largest ? !((x) <= (than)) : !((x) >= (than)))
    size_t best = 0, start = 0, done = 0;
    for (double so_far = items[0]; done + SEARCH_STEP <= count && !isnan(so_far); done += SEARCH_STEP) {
        double found = (wants_largest ? largest : smallest)(items + done, SEARCH_STEP);
        if (IS_BETTER(found, so_far)) so_far = found, start = done;
    }
    /* Only the step that won, and the items after the last whole one, are left to look at. */
    for (size_t at = best = start; at < count && !isnan(items[best]); at++) {
        if (IS_BETTER(items[at], items[best])) best = at;
        if (at + 1 == start + SEARCH_STEP) at = done - 1;
    }
    return best;
}
