/* Looks after the free regions of the heap.
 *
 * libc's allocator is compiled here, from the compiler's own copy, since its lists are private. */
#include <emmalloc.c>

#include "shim.h"

/* Each call looks at every region of this size, and a smaller one frees only a few pages. */
enum { SMALLEST_RELEASED = 32 << 10 };

/* Tells the host which pages hold nothing, so that a session does not keep them. */
void release_free_memory(void) {
    int first = compute_free_list_bucket(SMALLEST_RELEASED);
    for (Region *list = freeRegionBuckets + first; list < freeRegionBuckets + NUM_FREE_BUCKETS; list++) {
        for (Region *region = list->next; region != list; region = region->next) {
            /* Its links lie at its start, and its size at its end too. */
            host_release(region + 1, region->size - 2 * sizeof *region);
        }
    }
}

/* A run then allocates in one place. The host scans and restores memory in pieces of 2 MiB and 4 KiB. */
void use_up_scattered_regions(void) {
    Region *largest = NULL;
    for (Region *list = freeRegionBuckets; list < freeRegionBuckets + NUM_FREE_BUCKETS; list++) {
        for (Region *region = list->next, *next; region != list; region = next) {
            next = region->next;
            Region *smaller = largest;
            if (largest && region->size <= largest->size) smaller = region;
            else largest = region;
            if (smaller) attempt_allocate(smaller, sizeof(size_t), smaller->size - REGION_HEADER_SIZE);
        }
    }
}
