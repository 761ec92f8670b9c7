/* Loops over bytes, 16 at a time. Those of libc take the place of its own, which Zig's `strlen`
 * does not allow. */
#include <stddef.h>
#include <stdint.h>
#include <wasm_simd128.h>

#define INLINE static inline __attribute__((always_inline))
#define NO_BUILTINS __attribute__((no_builtin))

typedef uint8_t Bytes __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint32_t Four __attribute__((aligned(1), may_alias));

/* One bit for each byte whose top bit is set, as a comparison leaves it. */
#define BITS(bytes) wasm_i8x16_bitmask((v128_t)(bytes))

/* Returns how many bytes come before the first that passes `test`, or `size`. It reads whole
 * aligned blocks, which cannot cross the end of memory. */
#define RETURN_SPAN(start, size, test) \
    if (!size) return 0; \
    uintptr_t skipped = (uintptr_t)start % 16; \
    const Bytes *next = (const Bytes *)((uintptr_t)start - skipped); \
    Bytes block = *next; \
    size_t done = 0; \
    uint32_t found = BITS(test) >> skipped; \
    while (!found) { \
        done = (uintptr_t)++next - (uintptr_t)start; \
        if (done >= size) return size; \
        block = *next; \
        found = BITS(test); \
    } \
    done += __builtin_ctz(found); \
    return done < size ? done : size

INLINE size_t span_without(const void *start, size_t size, uint8_t byte) {
    RETURN_SPAN(start, size, block == byte);
}

size_t wardian_span_of_ascii(const void *start, size_t size) { RETURN_SPAN(start, size, block); }

/* What stands for itself in a JSON string. */
size_t wardian_span_of_plain_json(const void *start, size_t size) {
    RETURN_SPAN(start, size, (block < ' ') | (block > '~') | (block == '"') | (block == '\\'));
}

NO_BUILTINS void *memchr(const void *start, int byte, size_t size) {
    size_t span = span_without(start, size, byte);
    return span < size ? (char *)start + span : NULL;
}

NO_BUILTINS int memcmp(const void *one, const void *other, size_t size) {
    const uint8_t *left = one, *right = other;
    for (; size >= 16; size -= 16, left += 16, right += 16) {
        uint32_t differing = BITS(*(const Bytes *)left != *(const Bytes *)right);
        if (differing) return left[__builtin_ctz(differing)] - right[__builtin_ctz(differing)];
    }
    while (size >= 4 && *(const Four *)left == *(const Four *)right)
        size -= 4, left += 4, right += 4;
    for (; size; size--, left++, right++) {
        if (*left != *right) return *left - *right;
    }
    return 0;
}

/* Where `wanted` first is, or -1. It has two bytes or more, and `text` at least 16 more. */
intptr_t wardian_find(const uint8_t *text, size_t size, const uint8_t *wanted, size_t length) {
    const size_t last_block = size - length - 15;
    const uint8_t first = wanted[0], last = wanted[length - 1];
    for (size_t at = 0;; at = at + 16 < last_block ? at + 16 : last_block) {
        const uint8_t *here = text + at;
        uint32_t likely =
            BITS((*(const Bytes *)here == first) & (*(const Bytes *)(here + length - 1) == last));
        for (; likely; likely &= likely - 1) {
            if (!memcmp(here + __builtin_ctz(likely), wanted, length))
                return at + __builtin_ctz(likely);
        }
        if (at == last_block) return -1;
    }
}
