/* The machine's name and memory, and the limits that a program sets itself. */
#include "linux.h"

#include <malloc.h>
#include <sys/mman.h>
#include <time.h>

enum { PAGE_BYTES = 4096, WASM_PAGE = 1 << 16 };
enum { SOFT, HARD };

extern char __stack_high[];

static uint64_t limit(int resource, int which) {
    uint64_t own = ~inheritance.limits[resource][which], of_the_host = RLIM_INFINITY;
    if (resource == RLIMIT_NOFILE) of_the_host = host_descriptor_limit();
    if (resource == RLIMIT_STACK) of_the_host = (uintptr_t)__stack_high;
    return own < of_the_host ? own : of_the_host;
}

uint64_t soft_limit(int resource) { return limit(resource, SOFT); }

long linux_prlimit(int resource, const struct rlimit *wanted, struct rlimit *earlier) {
    if (resource < 0 || resource >= LIMITS) return -EINVAL;
    struct rlimit before = {limit(resource, SOFT), limit(resource, HARD)};
    if (earlier) *earlier = before;
    if (!wanted) return 0;
    if (wanted->rlim_cur > wanted->rlim_max) return -EINVAL;
    if (wanted->rlim_max > before.rlim_max) return -EPERM;
    /* Nothing here would enforce these. */
    if ((resource == RLIMIT_CPU || resource == RLIMIT_NPROC) && wanted->rlim_cur < before.rlim_cur) return -ENOTSUP;
    inheritance.limits[resource][SOFT] = ~wanted->rlim_cur;
    inheritance.limits[resource][HARD] = ~wanted->rlim_max;
    return from_host(host_set_own_limits(soft_limit(RLIMIT_NOFILE), soft_limit(RLIMIT_FSIZE)));
}

/* malloc grows the memory here. */
void *sbrk(intptr_t increment) {
    uint64_t size = (uint64_t)__builtin_wasm_memory_size(0) * WASM_PAGE;
    uint64_t charged = size - (uintptr_t)__stack_high + (size_t)increment;
    bool is_allowed = charged <= soft_limit(RLIMIT_AS) && charged <= soft_limit(RLIMIT_DATA);
    if (!increment || (is_allowed && __builtin_wasm_memory_grow(0, (size_t)increment / WASM_PAGE) != SIZE_MAX)) {
        return (void *)(uintptr_t)size;
    }
    errno = ENOMEM;
    return (void *)-1;
}

/* A mapping is a copy. The page before it says that it is one, since any part may be unmapped. */
static const char MAPPING[] = "a mapping";

long linux_mmap(size_t length, int protection, int flags, int fd, uint64_t offset) {
    if (!length || flags & MAP_FIXED) return -EINVAL;
    if (flags & MAP_SHARED && protection & PROT_WRITE) return -ENODEV;
    size_t rounded = (length + PAGE_BYTES - 1) & -PAGE_BYTES;
    char *block = rounded < length ? NULL : memalign(PAGE_BYTES, PAGE_BYTES + rounded);
    if (!block) return -ENOMEM;
    char *start = block + PAGE_BYTES;
    long filled = flags & MAP_ANONYMOUS ? 0 : linux_pread(fd, (struct iovec){start, length}, offset);
    if (filled < 0) return free(block), -ENODEV;
    memset(start + filled, 0, rounded - filled);
    *(const char **)block = MAPPING;
    return (long)start;
}

long linux_munmap(void *start) {
    const char **block = (const char **)((char *)start - PAGE_BYTES);
    if ((uintptr_t)start % PAGE_BYTES || !start || *block != MAPPING) return -EINVAL;
    *block = NULL;
    free(block);
    return 0;
}

/* Programs such as `sort` take what is free, and the call's other processes need some too. */
long linux_sysinfo(struct sysinfo *out) {
    *out = (struct sysinfo){
        .uptime = now(CLOCK_MONOTONIC) / NANOSECONDS,
        .totalram = memory_of_the_call / PAGE_BYTES,
        .freeram = memory_of_the_call / PAGE_BYTES / 4,
        .procs = 1,
        .mem_unit = PAGE_BYTES,
    };
    return 0;
}

long linux_uname(struct utsname *out) {
    *out = (struct utsname){"Linux", "sandbox", "6.1.0", "Wardian", "wasm32"};
    return 0;
}
