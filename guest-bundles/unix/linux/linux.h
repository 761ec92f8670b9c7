/* Linux's system calls, made of the host's. Each gives its result, or an error's number negated. */
#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <sys/times.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <wardian.h>

#include "host.h"

#define EXPORT(name) __attribute__((export_name(name)))
/* Leaves the function if one of the host's calls fails. */
#define TRY(call) \
    do { \
        int refusal = (call); \
        if (refusal) return from_host(refusal); \
    } while (0)

enum { USER = 1000, LIMITS = 16 };

typedef struct {
    int64_t seconds, nanoseconds;
} Time;

/* What a new program takes over. A limit has its bits inverted, so that zeros mean none. */
typedef struct {
    uint32_t mask, argument_count, variable_count, unused;
    uint64_t limits[LIMITS][2];
} Inheritance;

typedef struct {
    void *handler;
    unsigned long flags;
    uint64_t mask __attribute__((packed));
} Action;

/* start.c */
extern Inheritance inheritance;
extern uint64_t memory_of_the_call;

/* jumps.c. A jump that nothing else catches goes to the last resort, if that is set. */
extern jmp_buf last_resort;
extern int last_jump_value;

/* errors.c */
long from_host(int error);

/* descriptors.c */
void note_opened(int fd, bool closes_on_exec);
size_t inherited_descriptors(int **pairs);
bool may_block(int fd);
long linux_close(int fd);
long linux_dup(int fd, int lowest, bool closes_on_exec);
long linux_dup3(int fd, int copy, int flags);
long linux_fcntl(int fd, int command, long argument);
long linux_flock(int fd, int operation);
long linux_pipe(int ends[2], int flags);

/* streams.c */
long linux_llseek(int fd, int64_t distance, uint64_t *offset, int whence);
long linux_pread(int fd, struct iovec, int64_t offset);
long linux_pwrite(int fd, struct iovec, int64_t offset);
long linux_readv(int fd, const struct iovec *, int count);
long linux_writev(int fd, const struct iovec *, int count);

/* polling.c */
long linux_ppoll(struct pollfd *, size_t count, const Time *, const uint64_t *mask);
long linux_pselect(int count, fd_set *sets[3], const Time *, const uint64_t *mask);

/* paths.c */
long linux_chdir(int folder, const char *path);
long linux_getcwd(char *buffer, size_t room);
long linux_getdents(int fd, char *buffer, size_t room);
long linux_linkat(int folder, const char *path, int to_folder, const char *to, int flags);
long linux_mkdirat(int folder, const char *path, mode_t);
long linux_mknodat(int folder, const char *path, mode_t);
long linux_openat(int folder, const char *path, int flags, mode_t);
long linux_readlinkat(int folder, const char *path, char *buffer, size_t room);
long linux_renameat(int folder, const char *path, int to_folder, const char *to, int flags);
long linux_symlinkat(const char *target, int folder, const char *path);
long linux_truncate(const char *path, int64_t size);
long linux_unlinkat(int folder, const char *path, int flags);

/* status.c */
long look_at(int folder, const char *path, int flags, FileStatus *);
long linux_faccessat(int folder, const char *path, int wanted, int flags);
long linux_fchmodat(int folder, const char *path, mode_t, int flags);
long linux_fchownat(int folder, const char *path, uid_t, gid_t, int flags);
long linux_statfs(int folder, const char *path, struct statfs *);
long linux_statx(int folder, const char *path, int flags, struct statx *);
long linux_utimensat(int folder, const char *path, const Time times[2], int flags);

/* signals.c */
extern uint64_t blocked_signals;
void inherit_signals(uint64_t ignored);
void forget_pending_signals(void);
void look_for_signals_sometimes(void);
long await_news(uint64_t nanoseconds);
long await_news_or_restart(void);
long set_signal_mask(uint64_t mask);
long linux_kill(int which, int signal);
long linux_raise(int signal);
long linux_sigaction(int signal, const Action *, Action *earlier);
long linux_sigpending(uint64_t *);
long linux_sigprocmask(int how, const uint64_t *, uint64_t *earlier);

/* clocks.c */
uint64_t now(int clock);
uint64_t end_after(const Time *);
uint64_t time_until(uint64_t end);
long linux_clock_gettime(int clock, Time *);
long linux_clock_nanosleep(int clock, int flags, const Time *, Time *left);
long linux_setitimer(int which, const long wanted[4], long earlier[4]);

/* processes.c */
void forget_parent(void);
long process_id(int pid, int which);
long linux_execve(const char *path, char *const arguments[], char *const variables[]);
long linux_getrusage(int whose, long usage[18]);
long linux_times(struct tms *);
long linux_wait(int which, int *status, int options, long usage[18]);

/* machine.c */
uint64_t soft_limit(int resource);
long linux_mmap(size_t length, int protection, int flags, int fd, uint64_t offset);
long linux_munmap(void *);
long linux_prlimit(int resource, const struct rlimit *, struct rlimit *earlier);
long linux_sysinfo(struct sysinfo *);
long linux_uname(struct utsname *);
