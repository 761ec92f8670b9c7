/* Loops over real vectors, which the compiler would not vectorize, since that reorders a sum. */
#include "common.h"

enum { LANES = 64 / SIZE };
typedef FLOAT Block __attribute__((vector_size(64), aligned(SIZE), may_alias));

static inline FLOAT dot_product(BLASLONG n, const FLOAT *x, BLASLONG x_step, const FLOAT *y,
                                BLASLONG y_step) {
    FLOAT sum = 0;
    BLASLONG i = 0;
    if (x_step == 1 && y_step == 1 && n >= LANES) {
        Block sums = {0};
        for (; i + LANES <= n; i += LANES) sums += *(const Block *)(x + i) * *(const Block *)(y + i);
        for (int lane = 0; lane < LANES; lane++) sum += sums[lane];
    }
    for (; i < n; i++) sum += x[i * x_step] * y[i * y_step];
    return sum;
}
