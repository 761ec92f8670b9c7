/* OpenBLAS's scratch space. Its own allocator needs `mmap`, and takes 32 MiB at a time. */
#include "common.h"

enum { ALIGNMENT = 4096 };

static void *kept;
static int is_kept_in_use;

/* openblas.py has the callers that copy a vector of any length pass its bytes. */
void *blas_memory_alloc(int bytes) {
    int is_usual = bytes <= BUFFER_SIZE - 2 * ALIGNMENT && !is_kept_in_use;
    if (is_usual && kept) return is_kept_in_use = 1, kept;
    size_t size = MAX((size_t)bytes + 2 * ALIGNMENT, BUFFER_SIZE);
    void *buffer;
    /* BLAS cannot report a failure. The host knows that it refused memory, and says so. */
    if (posix_memalign(&buffer, ALIGNMENT, size)) abort();
    if (is_usual) kept = buffer, is_kept_in_use = 1;
    return buffer;
}

void blas_memory_free(void *buffer) {
    if (buffer == kept) is_kept_in_use = 0;
    else free(buffer);
}

int get_num_procs(void) { return 1; }
