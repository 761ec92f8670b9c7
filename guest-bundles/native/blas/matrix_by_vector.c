/* OpenBLAS's kernel of `sgemv` and `dgemv`: adds alpha times A, or its transpose, times x to y. */
#include "vectors.h"

int CNAME(BLASLONG rows, BLASLONG columns, BLASLONG unused, FLOAT alpha, FLOAT *a, BLASLONG lda,
          FLOAT *x, BLASLONG x_step, FLOAT *y, BLASLONG y_step, FLOAT *buffer) {
#ifdef TRANS
    for (BLASLONG j = 0; j < columns; j++)
        y[j * y_step] += alpha * dot_product(rows, a + j * lda, 1, x, x_step);
#else
    BLASLONG j = 0;
    /* Four columns at once, so that y is read and written less often. */
    for (; y_step == 1 && j + 4 <= columns; j += 4) {
        const FLOAT *column = a + j * lda;
        FLOAT by[4];
        for (int k = 0; k < 4; k++) by[k] = alpha * x[(j + k) * x_step];
#pragma clang loop vectorize(assume_safety) interleave_count(2)
        for (BLASLONG i = 0; i < rows; i++)
            y[i] += (by[0] * column[i] + by[1] * column[i + lda]) +
                    (by[2] * column[i + 2 * lda] + by[3] * column[i + 3 * lda]);
    }
    for (; j < columns; j++) {
        FLOAT by = alpha * x[j * x_step];
        for (BLASLONG i = 0; i < rows; i++) y[i * y_step] += by * a[i + j * lda];
    }
#endif
    return 0;
}
