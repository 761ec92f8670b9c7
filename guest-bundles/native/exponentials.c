/* `exp` and `log` of two doubles at once.
 *
 * They read libc's tables and round at the same steps as libc does, so an item's result is the same
 * here as in a short array or in `math`. Any unusual argument is left to libc. */
#include "kernels.h"

#include <math.h>
#include <wasm_simd128.h>

typedef double Reals __attribute__((vector_size(16), aligned(8), may_alias));
typedef uint64_t Bits __attribute__((vector_size(16)));

enum { TABLE_BITS = 7, TABLE_SIZE = 1 << TABLE_BITS, FRACTION_BITS = 52 };

/* The layouts of libc's tables. The tests compare the results, and so would notice a change. */
extern const struct {
    double steps_per_unit, rounder, step_high, step_low, series[4], for_exp2[6];
    Reals powers[TABLE_SIZE];
} __exp_data;
extern const struct {
    double ln2_high, ln2_low, series[5], near_one[11];
    Reals inverses_and_logs[TABLE_SIZE], centres[TABLE_SIZE];
} __log_data;

#define INLINE static inline __attribute__((always_inline))

typedef struct {
    Reals first, second;
} Columns;

/* Each lane's row of a table with two columns. */
INLINE Columns look_up(const Reals *table, Bits rows) {
    Reals one = table[rows[0] % TABLE_SIZE], other = table[rows[1] % TABLE_SIZE];
    return (Columns){__builtin_shufflevector(one, other, 0, 2), __builtin_shufflevector(one, other, 1, 3)};
}

INLINE bool suits_exp(Reals x) {
    Reals size = (Reals)wasm_f64x2_abs((v128_t)x);
    return wasm_i64x2_all_true((v128_t)((size >= 0x1p-54) & (size < 512)));
}

/* x is a whole number of steps of ln(2)/128, and a small rest. */
INLINE Reals exp_of(Reals x) {
    const double *series = __exp_data.series;
    Reals shifted = x * __exp_data.steps_per_unit + __exp_data.rounder;
    Reals steps = shifted - __exp_data.rounder;
    Reals rest = x + steps * __exp_data.step_high + steps * __exp_data.step_low;
    Reals squared = rest * rest;
    Columns row = look_up(__exp_data.powers, (Bits)shifted);
    Reals power = (Reals)((Bits)row.second + ((Bits)shifted << (FRACTION_BITS - TABLE_BITS)));
    Reals growth = row.first + rest + squared * (series[0] + rest * series[1]);
    growth += squared * squared * (series[2] + rest * series[3]);
    return power + power * growth;
}

INLINE bool suits_log(Reals x) {
    return wasm_i64x2_all_true((v128_t)((x >= 0x1p-1022) & (x < (double)INFINITY)));
}

/* A series in x - 1, whose square is taken in two halves so that little is rounded off. */
INLINE Reals log_near_one(Reals x) {
    const double *series = __log_data.near_one;
    Reals rest = x - 1, squared = rest * rest, cubed = rest * squared;
    Reals terms = series[7] + rest * series[8] + squared * series[9] + cubed * series[10];
    terms = series[4] + rest * series[5] + squared * series[6] + cubed * terms;
    terms = series[1] + rest * series[2] + squared * series[3] + cubed * terms;
    Reals splitter = rest * 0x1p27;
    Reals upper = rest + splitter - splitter, lower = rest - upper;
    Reals second_term = upper * upper * series[0];
    Reals sum = rest + second_term;
    Reals lost = rest - sum + second_term + series[0] * lower * (upper + rest);
    return cubed * terms + lost + sum;
}

/* x is a power of two, times a centre from the table, times a factor near one. */
INLINE Reals log_by_table(Reals x) {
    const double *series = __log_data.series;
    Bits above_lowest = (Bits)x - (Bits)(Reals){0.6875, 0.6875};
    Reals scaled = (Reals)((Bits)x - (above_lowest & ~0ull << FRACTION_BITS));
    v128_t high_words = wasm_i32x4_shuffle((v128_t)above_lowest, (v128_t)above_lowest, 1, 3, 1, 3);
    Reals exponent = (Reals)wasm_f64x2_convert_low_i32x4(wasm_i32x4_shr(high_words, FRACTION_BITS - 32));
    Bits rows = above_lowest >> (FRACTION_BITS - TABLE_BITS);
    Columns centre = look_up(__log_data.centres, rows);
    Columns of_centre = look_up(__log_data.inverses_and_logs, rows);
    Reals rest = (scaled - centre.first - centre.second) * of_centre.first;
    Reals squared = rest * rest;
    Reals coarse = exponent * __log_data.ln2_high + of_centre.second;
    Reals sum = coarse + rest;
    Reals lost = coarse - sum + rest + exponent * __log_data.ln2_low;
    Reals higher_terms = series[1] + rest * series[2] + squared * (series[3] + rest * series[4]);
    return lost + squared * series[0] + rest * squared * higher_terms + sum;
}

INLINE Reals log_of(Reals x) {
    v128_t is_near_one = (v128_t)((x >= 1 - 0x1p-4) & (x < 1 + 0x1.09p-4));
    Reals usual = log_by_table(x);
    if (!wasm_v128_any_true(is_near_one)) return usual;
    return (Reals)wasm_v128_bitselect((v128_t)log_near_one(x), (v128_t)usual, is_near_one);
}

#define KERNEL(name) \
    size_t name##_of_each(const double *items, double *out, size_t count) { \
        for (size_t done = 0;; done += 2) { \
            for (; done + 2 <= count && suits_##name(*(Reals *)(items + done)); done += 2) \
                *(Reals *)(out + done) = name##_of(*(Reals *)(items + done)); \
            if (done + 2 > count) return done; \
            Reals results = {name(items[done]), name(items[done + 1])}; \
            if (!isfinite(results[0]) || !isfinite(results[1])) return done; \
            *(Reals *)(out + done) = results; \
        } \
    }

KERNEL(exp)
KERNEL(log)
