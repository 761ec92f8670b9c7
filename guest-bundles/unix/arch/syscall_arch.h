/* musl's system calls become calls of `linux/syscalls.c`. The numbers are those of 32-bit RISC-V. */
#define __SYSCALL_LL_E(x) (long)(x), (long)((long long)(x) >> 32)
#define __SYSCALL_LL_O(x) __SYSCALL_LL_E(x)
#define IPC_64 0
/* That architecture has only `waitid`. */
#define SYS_wait4 260

long __linux(long number, long a, long b, long c, long d, long e, long f);

static inline long __syscall0(long n) { return __linux(n, 0, 0, 0, 0, 0, 0); }
static inline long __syscall1(long n, long a) { return __linux(n, a, 0, 0, 0, 0, 0); }
static inline long __syscall2(long n, long a, long b) { return __linux(n, a, b, 0, 0, 0, 0); }
static inline long __syscall3(long n, long a, long b, long c) { return __linux(n, a, b, c, 0, 0, 0); }

static inline long __syscall4(long n, long a, long b, long c, long d) {
    return __linux(n, a, b, c, d, 0, 0);
}

static inline long __syscall5(long n, long a, long b, long c, long d, long e) {
    return __linux(n, a, b, c, d, e, 0);
}

static inline long __syscall6(long n, long a, long b, long c, long d, long e, long f) {
    return __linux(n, a, b, c, d, e, f);
}
