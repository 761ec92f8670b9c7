/* The compiler's own allocator for WebAssembly, behind lists of small blocks that were just freed. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#define PAGE_SIZE 65536
#define malloc unused_malloc
#define calloc unused_calloc
#define free unused_free
#define __libc_malloc unused_libc_malloc
#define __libc_calloc unused_libc_calloc
#define __libc_free unused_libc_free
#define alias(name) weak
#include <emmalloc.c>
#undef malloc
#undef calloc
#undef free
#undef __libc_malloc
#undef __libc_calloc
#undef __libc_free
#undef alias

/* A block's size and its allocator's two words together are a multiple of the step. */
enum { STEP = 16, CLASSES = 32, MOST_IN_A_LIST = 128 };

static struct {
    void *first;
    unsigned count;
} lists[CLASSES];

static void *or_error(void *block) {
    if (!block) errno = ENOMEM;
    return block;
}

void *malloc(size_t size) {
    if (size > (CLASSES - 1) * STEP - REGION_HEADER_SIZE) return or_error(emmalloc_malloc(size));
    size_t class = (size + REGION_HEADER_SIZE + STEP - 1) / STEP;
    void *block = lists[class].first;
    if (!block) return or_error(emmalloc_malloc(class * STEP - REGION_HEADER_SIZE));
    lists[class].first = *(void **)block;
    lists[class].count--;
    return block;
}

void free(void *block) {
    if (!block) return;
    size_t class = (emmalloc_usable_size(block) + REGION_HEADER_SIZE) / STEP;
    if (class >= CLASSES || lists[class].count == MOST_IN_A_LIST) return emmalloc_free(block);
    *(void **)block = lists[class].first;
    lists[class].first = block;
    lists[class].count++;
}

__attribute__((no_builtin)) void *calloc(size_t count, size_t size) {
    size_t bytes;
    void *block = __builtin_mul_overflow(count, size, &bytes) ? or_error(NULL) : malloc(bytes);
    return block ? memset(block, 0, bytes) : NULL;
}

void *memalign(size_t alignment, size_t size) { return or_error(emmalloc_memalign(alignment, size)); }

/* musl's own names for them. */
void *__libc_malloc(size_t size) { return malloc(size); }
void *__libc_calloc(size_t count, size_t size) { return calloc(count, size); }
void *__libc_realloc(void *block, size_t size) { return realloc(block, size); }
void __libc_free(void *block) { free(block); }
