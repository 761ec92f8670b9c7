/* memcpy and its kin. Most copies are a few bytes, for which `memory.copy` is many times too slow. */
#include <stddef.h>
#include <stdint.h>

enum { SHORT = 256 };

typedef uint8_t Wide __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t Eight __attribute__((aligned(1), may_alias));
typedef uint32_t Four __attribute__((aligned(1), may_alias));

#define AT(type, base, offset) (*(type *)((char *)(base) + (offset)))
/* The first and the last piece, which may overlap. Both are read before either is written. */
#define MOVE_ENDS(type) \
    do { \
        type first = AT(type, from, 0), last = AT(type, from, size - sizeof(type)); \
        AT(type, to, 0) = first; \
        AT(type, to, size - sizeof(type)) = last; \
    } while (0)
#define NO_BUILTINS __attribute__((no_builtin))

NO_BUILTINS __attribute__((always_inline)) static inline void *move(void *to, const void *from,
                                                                    size_t size) {
    if (size < 4) {
        if (size) {
            char first = AT(char, from, 0), middle = AT(char, from, size / 2);
            AT(char, to, size - 1) = AT(char, from, size - 1);
            AT(char, to, size / 2) = middle;
            AT(char, to, 0) = first;
        }
    } else if (size < 8) {
        MOVE_ENDS(Four);
    } else if (size < 16) {
        MOVE_ENDS(Eight);
    } else if (size <= 32) {
        MOVE_ENDS(Wide);
    } else if (size <= SHORT && (uintptr_t)to - (uintptr_t)from >= size) {
        Wide last = AT(Wide, from, size - 16);
        for (size_t done = 0; done < size - 16; done += 16) AT(Wide, to, done) = AT(Wide, from, done);
        AT(Wide, to, size - 16) = last;
    } else {
        __builtin_memmove(to, from, size);
    }
    return to;
}

NO_BUILTINS void *memcpy(void *to, const void *from, size_t size) { return move(to, from, size); }

NO_BUILTINS void *memmove(void *to, const void *from, size_t size) { return move(to, from, size); }

NO_BUILTINS void *memset(void *to, int byte, size_t size) {
    if (size > SHORT) {
        __builtin_memset(to, byte, size);
    } else if (size >= 16) {
        Wide pattern = (Wide){0} + (uint8_t)byte;
        for (size_t done = 0; done < size - 16; done += 16) AT(Wide, to, done) = pattern;
        AT(Wide, to, size - 16) = pattern;
    } else if (size >= 4) {
        uint32_t pattern = 0x01010101u * (uint8_t)byte, inner = size / 8 * 4;
        AT(Four, to, 0) = AT(Four, to, inner) = pattern;
        AT(Four, to, size - 4 - inner) = AT(Four, to, size - 4) = pattern;
    } else if (size) {
        AT(char, to, 0) = AT(char, to, size / 2) = AT(char, to, size - 1) = byte;
    }
    return to;
}
