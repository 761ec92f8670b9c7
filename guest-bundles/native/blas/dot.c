/* OpenBLAS's kernel of `sdot` and `ddot`. */
#include "vectors.h"

FLOAT CNAME(BLASLONG n, FLOAT *x, BLASLONG x_step, FLOAT *y, BLASLONG y_step) {
    return dot_product(n, x, x_step, y, y_step);
}
