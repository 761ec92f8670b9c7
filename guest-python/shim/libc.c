/* Functions that take the place of libc's. recipe/link.py links this first, so that they win. */
#include "shim.h"

#include <errno.h>

enum { WASM_PAGE = 1 << 16 };

/* libc's traps, and a trap needs a signal handler that the host's own code may have replaced. */
void abort(void) { host_abort(); }

/* malloc grows the memory here. Not every caller of malloc answers a failure with MemoryError. */
void *sbrk(intptr_t increment) {
    size_t pages = increment ? __builtin_wasm_memory_grow(0, (size_t)increment / WASM_PAGE)
                             : __builtin_wasm_memory_size(0);
    if (pages != SIZE_MAX) return (void *)(pages * WASM_PAGE);
    note_refused_memory();
    errno = ENOMEM;
    return (void *)-1;
}
