/* Takes musl's system calls to the functions that answer them. */
#include "linux.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

/* Every argument comes as a `long`. */
#pragma clang diagnostic ignored "-Wint-conversion"

enum { SYS_wait4 = 260, MAPPING_UNIT = 4096, PRIORITY_OF_NICENESS_ZERO = 20 };
enum { OWN_ID, PARENT_ID, GROUP_ID };

static int64_t joined(uint32_t low, uint32_t high) { return (uint64_t)high << 32 | low; }

static struct iovec buffer(void *start, size_t length) { return (struct iovec){start, length}; }

static long check_descriptor(int fd) { return from_host(host_fd_fdstat_get(fd, &(OpenStatus){})); }

static long stay_the_user(uid_t id) { return id == USER || id == -1 ? 0 : -EPERM; }

static long new_session(void) { return from_host(host_process_set_group(0, 0)) ?: process_id(0, OWN_ID); }

static long exchange_mask(mode_t mask) {
    mode_t earlier = inheritance.mask;
    inheritance.mask = mask & 0777;
    return earlier;
}

static long one_processor(size_t room, char *set) {
    memset(set, 0, room);
    *set = 1;
    return room;
}

static long one_group(size_t room, gid_t *groups) {
    if (room) *groups = USER;
    return 1;
}

static long nanosecond(Time *resolution) {
    if (resolution) *resolution = (Time){0, 1};
    return 0;
}

static long on_files(long number, long a, long b, long c, long d, long e, long f) {
    switch (number) {
    case SYS_read: return linux_readv(a, (struct iovec[]){buffer(b, c)}, 1);
    case SYS_write: return linux_writev(a, (struct iovec[]){buffer(b, c)}, 1);
    case SYS_readv: return linux_readv(a, b, c);
    case SYS_writev: return linux_writev(a, b, c);
    case SYS_pread64: return linux_pread(a, buffer(b, c), joined(d, e));
    case SYS_pwrite64: return linux_pwrite(a, buffer(b, c), joined(d, e));
    case SYS__llseek: return linux_llseek(a, joined(c, b), d, e);
    case SYS_ftruncate64: return from_host(host_fd_filestat_set_size(a, joined(b, c)));
    case SYS_truncate64: return linux_truncate(a, joined(b, c));
    case SYS_ppoll_time64: return linux_ppoll(a, b, c, d);
    case SYS_pselect6_time64: return linux_pselect(a, (fd_set *[]){b, c, d}, e, f ? *(long *)f : 0);

    case SYS_close: return linux_close(a);
    case SYS_dup: return linux_dup(a, 0, false);
    case SYS_dup3: return linux_dup3(a, b, c);
    case SYS_fcntl64: return linux_fcntl(a, b, c);
    case SYS_flock: return linux_flock(a, b);
    case SYS_pipe2: return linux_pipe(a, b);
    case SYS_ioctl: return check_descriptor(a) ?: -ENOTTY;
    /* Nothing in a workspace outlives the host's process. */
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_syncfs:
    case SYS_fadvise64_64: return check_descriptor(a);
    case SYS_sync: return 0;

    case SYS_openat: return linux_openat(a, b, c, d);
    case SYS_getdents64: return linux_getdents(a, b, c);
    case SYS_mkdirat: return linux_mkdirat(a, b, c);
    case SYS_mknodat: return linux_mknodat(a, b, c);
    case SYS_unlinkat: return linux_unlinkat(a, b, c);
    case SYS_renameat2: return linux_renameat(a, b, c, d, e);
    case SYS_linkat: return linux_linkat(a, b, c, d, e);
    case SYS_symlinkat: return linux_symlinkat(a, b, c);
    case SYS_readlinkat: return linux_readlinkat(a, b, c, d);
    case SYS_chdir: return linux_chdir(AT_FDCWD, a);
    case SYS_fchdir: return linux_chdir(a, ".");
    case SYS_getcwd: return linux_getcwd(a, b);
    case SYS_umask: return exchange_mask(a);

    case SYS_statx: return linux_statx(a, b, c, e);
    case SYS_statfs64: return linux_statfs(AT_FDCWD, a, c);
    case SYS_fstatfs64: return linux_statfs(a, NULL, c);
    case SYS_faccessat: return linux_faccessat(a, b, c, 0);
    case SYS_faccessat2: return linux_faccessat(a, b, c, d);
    case SYS_fchmod: return linux_fchmodat(a, NULL, b, 0);
    case SYS_fchmodat: return linux_fchmodat(a, b, c, 0);
    case SYS_fchmodat2: return linux_fchmodat(a, b, c, d);
    case SYS_fchown: return linux_fchownat(a, NULL, b, c, 0);
    case SYS_fchownat: return linux_fchownat(a, b, c, d, e);
    case SYS_utimensat_time64: return linux_utimensat(a, b, c, d);
    /* Programs then copy by hand. */
    case SYS_splice: return -EINVAL;
    case SYS_socket: return -EAFNOSUPPORT;
    case SYS_getpeername:
    case SYS_getsockname: return -ENOTSOCK;
    default: return -ENOSYS;
    }
}

long __linux(long number, long a, long b, long c, long d, long e, long f) {
    look_for_signals_sometimes();
    switch (number) {
    case SYS_exit:
    case SYS_exit_group: host_proc_exit(a);
    case SYS_execve: return linux_execve(a, b, c);
    case SYS_wait4: return linux_wait(a, b, c, d);
    case SYS_getpid:
    case SYS_gettid: return process_id(0, OWN_ID);
    case SYS_getppid: return process_id(0, PARENT_ID);
    case SYS_getpgid:
    case SYS_getsid: return process_id(a, GROUP_ID);
    case SYS_setpgid: return from_host(host_process_set_group(a, b));
    case SYS_setsid: return new_session();
    case SYS_getrusage: return linux_getrusage(a, b);
    case SYS_times: return linux_times(a);
    case SYS_sched_yield: return await_news(0), 0;

    case SYS_rt_sigaction: return linux_sigaction(a, b, c);
    case SYS_rt_sigprocmask: return linux_sigprocmask(a, b, c);
    case SYS_rt_sigpending: return linux_sigpending(a);
    case SYS_rt_sigsuspend: return linux_ppoll(NULL, 0, NULL, a);
    case SYS_kill: return linux_kill(a, b);
    case SYS_tkill: return linux_raise(b);

    case SYS_clock_gettime64: return linux_clock_gettime(a, b);
    case SYS_clock_getres_time64: return nanosecond(b);
    case SYS_clock_nanosleep_time64: return linux_clock_nanosleep(a, b, c, d);
    case SYS_setitimer: return linux_setitimer(a, b, c);

    case SYS_getuid:
    case SYS_geteuid:
    case SYS_getgid:
    case SYS_getegid: return USER;
    case SYS_getgroups: return one_group(a, b);
    case SYS_setuid:
    case SYS_setgid: return stay_the_user(a);
    case SYS_setreuid:
    case SYS_setregid: return stay_the_user(a) ?: stay_the_user(b);
    case SYS_setresuid:
    case SYS_setresgid: return stay_the_user(a) ?: stay_the_user(b) ?: stay_the_user(c);
    case SYS_chroot:
    case SYS_clock_settime64:
    case SYS_setgroups:
    case SYS_sethostname: return -EPERM;

    case SYS_mmap2: return linux_mmap(b, c, d, e, (uint64_t)(unsigned long)f * MAPPING_UNIT);
    case SYS_munmap: return linux_munmap(a);
    case SYS_prlimit64: return linux_prlimit(b, c, d);
    case SYS_getrandom: return from_host(host_random_get(a, b)) ?: b;
    case SYS_sched_getaffinity: return one_processor(b, c);
    case SYS_sysinfo: return linux_sysinfo(a);
    case SYS_uname: return linux_uname(a);
    /* Processes take equal turns, whatever they ask for. */
    case SYS_getpriority: return PRIORITY_OF_NICENESS_ZERO;
    case SYS_setpriority: return c < 0 ? -EACCES : 0;
    /* No process dumps its core. */
    case SYS_prctl: return (long)a == PR_SET_DUMPABLE ? 0 : -EINVAL;
    default: return on_files(number, a, b, c, d, e, f);
    }
}
