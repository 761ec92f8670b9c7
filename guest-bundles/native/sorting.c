/* `argsort` of long arrays, by radix. Quicksort reads each item through its index, at every
 * comparison. The order of equal items is unspecified, and natively depends on the processor. */
#define _BSD_SOURCE
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { FEWEST = 8192, DIGIT_BITS = 11, DIGITS = 6, BUCKETS = 1 << DIGIT_BITS };
static const uint64_t SIGN = 1ull << 63;

typedef struct __attribute__((packed, aligned(4))) {
    uint64_t key;
    uint32_t index;
} Item;

static unsigned digit(uint64_t key, int place) { return (key >> place * DIGIT_BITS) % BUCKETS; }

/* Keys are in the order of their numbers. The two zeros are equal, and every NaN comes last. */
static uint64_t key_of_real(double number) {
    if (isnan(number)) return UINT64_MAX;
    uint64_t bits;
    memcpy(&bits, &(double){number + 0.0}, sizeof bits);
    return bits & SIGN ? ~bits : bits | SIGN;
}

static void spread(const Item *from, Item *to, size_t count, uint32_t *sizes, int place) {
    for (uint32_t bucket = 0, start = 0; bucket < BUCKETS; bucket++) {
        uint32_t size = sizes[bucket];
        sizes[bucket] = start;
        start += size;
    }
    for (size_t at = 0; at < count; at++) to[sizes[digit(from[at].key, place)]++] = from[at];
}

/* `values` are doubles or else 64-bit integers. Says whether it has sorted `order`. */
bool wardian_argsort(bool are_reals, const void *values, int64_t *order, int64_t count) {
    extern int wardian_allocation_has_fallback;
    if (count < FEWEST) return false;
    wardian_allocation_has_fallback++;
    Item *room = reallocarray(NULL, count, 2 * sizeof *room);
    wardian_allocation_has_fallback--;
    if (!room) return false;
    Item *items = room, *spare = room + count;
    uint32_t sizes[DIGITS][BUCKETS] = {0};
    for (size_t at = 0; at < count; at++) {
        uint32_t index = order[at];
        uint64_t key = are_reals ? key_of_real(((const double *)values)[index])
                                 : ((const uint64_t *)values)[index] ^ SIGN;
        items[at] = (Item){key, index};
#pragma unroll
        for (int place = 0; place < DIGITS; place++) sizes[place][digit(key, place)]++;
    }
    for (int place = 0; place < DIGITS; place++) {
        if (sizes[place][digit(items->key, place)] == count) continue;
        spread(items, spare, count, sizes[place], place);
        Item *sorted = spare;
        spare = items, items = sorted;
    }
    for (size_t at = 0; at < count; at++) order[at] = items[at].index;
    free(room);
    return true;
}
