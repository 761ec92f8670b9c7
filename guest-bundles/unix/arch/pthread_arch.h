/* The one thread's description has a fixed address, so that `errno` and the locale are near. */
extern hidden char __only_thread[];

static inline uintptr_t __get_tp(void) { return (uintptr_t)__only_thread; }

#define MC_PC __gregs[0]
