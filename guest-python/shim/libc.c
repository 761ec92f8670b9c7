/* Functions that take the place of libc's. recipe/link.py links this first, so that they win. */
#include "shim.h"

#include <errno.h>

enum { WASM_PAGE = 1 << 16 };

/* libc's traps, and a trap needs a signal handler that the host's own code may have replaced. */
void abort(void) { host_abort(); }

/* malloc grows the memory here. Not every caller of malloc answers a failure with MemoryError. */
void *sbrk(intptr_t increment) {
    uint64_t size = (uint64_t)__builtin_wasm_memory_size(0) * WASM_PAGE;
    if (!increment) return (void *)(uintptr_t)size;
    if (size + (size_t)increment <= most_memory &&
        __builtin_wasm_memory_grow(0, (size_t)increment / WASM_PAGE) != SIZE_MAX) {
        return (void *)(uintptr_t)size;
    }
    note_refused_memory();
    errno = ENOMEM;
    return (void *)-1;
}
