/* Loops over bytes that the text tools spend their time in, 16 at a time. */
#include <stddef.h>
#include <stdint.h>
#include <wasm_simd128.h>

typedef uint8_t Block __attribute__((vector_size(16), may_alias));
typedef uint8_t Unaligned __attribute__((vector_size(16), aligned(1), may_alias));

#define BITS(bytes) wasm_i8x16_bitmask((v128_t)(bytes))

/* Aligned blocks cannot cross the end of memory. */
#define RETURN_FIRST(start, test) \
    uintptr_t skipped = (uintptr_t)start % 16; \
    const Block *next = (const Block *)((uintptr_t)start - skipped); \
    Block block = *next; \
    uint32_t found = BITS(test) >> skipped << skipped; \
    while (!found) block = *++next, found = BITS(test); \
    return (char *)next + __builtin_ctz(found)

void *rawmemchr(const void *start, int byte) { RETURN_FIRST(start, block == (uint8_t)byte); }

char *__strchrnul(const char *text, int byte) { RETURN_FIRST(text, (block == 0) | (block == (uint8_t)byte)); }

char *strchrnul(const char *text, int byte) __attribute__((alias("__strchrnul")));

__attribute__((no_builtin)) size_t strlen(const char *text) { return (char *)rawmemchr(text, 0) - text; }

void *__memrchr(const void *start, int byte, size_t size) {
    const uint8_t *bytes = start;
    for (; size >= 16; size -= 16) {
        uint32_t found = BITS(*(const Unaligned *)(bytes + size - 16) == (uint8_t)byte);
        if (found) return (char *)bytes + size - 16 + (31 - __builtin_clz(found));
    }
    while (size--) {
        if (bytes[size] == (uint8_t)byte) return (char *)bytes + size;
    }
    return NULL;
}

void *memrchr(const void *start, int byte, size_t size) __attribute__((alias("__memrchr")));

/* Every locale sorts by code points. */
__attribute__((no_builtin)) int strcmp(const char *one, const char *other) {
    while (*one == *other && *one) one++, other++;
    return (uint8_t)*one - (uint8_t)*other;
}
