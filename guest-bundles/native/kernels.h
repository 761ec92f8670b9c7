/* kernels.c: quick forms of the commonest loops over doubles. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Does the first items of the ufunc `name` if it can, and gives their number. It stops before a
 * result that is not finite, so that what it has done raises no floating-point error. */
int64_t run_kernel(const char *name, int inputs, char *const *args, int64_t count,
                   const long long *steps);

/* exponentials.c. They stop and count in the same way. */
size_t exp_of_each(const double *items, double *out, size_t count);
size_t log_of_each(const double *items, double *out, size_t count);
