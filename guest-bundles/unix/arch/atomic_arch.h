/* A process has one thread, and its signal handlers run only inside system calls. */
#define a_cas a_cas
static inline int a_cas(volatile int *place, int expected, int value) {
    int found = *place;
    if (found == expected) *place = value;
    return found;
}

#define a_barrier() ((void)0)
#define a_crash() __builtin_trap()
#define a_ctz_32 __builtin_ctz
#define a_ctz_64 __builtin_ctzll
#define a_clz_32 __builtin_clz
#define a_clz_64 __builtin_clzll
