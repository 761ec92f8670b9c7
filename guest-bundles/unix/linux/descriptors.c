/* The table of descriptors is the host's. Only which of them a new program gets is known here. */
#include "linux.h"

#include <sys/file.h>

typedef enum : uint8_t { CLOSED, INHERITED, CLOSES_ON_EXEC } State;

/* The host has no higher numbers. */
static State states[4104];
static int end_of_states;

void note_opened(int fd, bool closes_on_exec) {
    states[fd] = closes_on_exec ? CLOSES_ON_EXEC : INHERITED;
    if (fd >= end_of_states) end_of_states = fd + 1;
}

/* Each number twice: as the new program has it, and as this one does. The caller frees them. */
size_t inherited_descriptors(int **pairs) {
    size_t count = 0;
    *pairs = malloc((end_of_states + 1) * 2 * sizeof **pairs);
    for (int fd = 0; *pairs && fd < end_of_states; fd++) {
        if (states[fd] != INHERITED) continue;
        (*pairs)[2 * count] = (*pairs)[2 * count + 1] = fd;
        count++;
    }
    return count;
}

bool may_block(int fd) {
    OpenStatus status;
    return !host_fd_fdstat_get(fd, &status) && !(status.flags & HOST_NONBLOCKING);
}

long linux_close(int fd) {
    TRY(host_fd_close(fd));
    states[fd] = CLOSED;
    return 0;
}

long linux_dup(int fd, int lowest, bool closes_on_exec) {
    if (lowest < 0 || lowest >= soft_limit(RLIMIT_NOFILE)) return -EINVAL;
    int copy;
    TRY(host_fd_duplicate(fd, lowest, &copy));
    note_opened(copy, closes_on_exec);
    return copy;
}

long linux_dup3(int fd, int copy, int flags) {
    if (fd == copy) return -EINVAL;
    TRY(host_fd_duplicate_to(fd, copy));
    note_opened(copy, flags & O_CLOEXEC);
    return copy;
}

static long set_flags(int fd, int flags) {
    int wanted = (flags & O_APPEND ? HOST_APPEND : 0) | (flags & O_NONBLOCK ? HOST_NONBLOCKING : 0);
    return from_host(host_fd_fdstat_set_flags(fd, wanted));
}

static long get_flags(int fd) {
    OpenStatus status;
    TRY(host_fd_fdstat_get(fd, &status));
    int flags = status.rights & RIGHT_TO_READ ? O_RDWR : O_WRONLY;
    if (!(status.rights & RIGHT_TO_WRITE)) flags = O_RDONLY;
    if (status.flags & HOST_APPEND) flags |= O_APPEND;
    if (status.flags & HOST_NONBLOCKING) flags |= O_NONBLOCK;
    return flags;
}

long linux_pipe(int ends[2], int flags) {
    TRY(host_fd_pipe(ends));
    for (int end = 0; end < 2; end++) {
        note_opened(ends[end], flags & O_CLOEXEC);
        if (flags & O_NONBLOCK) set_flags(ends[end], O_NONBLOCK);
    }
    return 0;
}

static long lock_range(int fd, int command, struct flock *lock) {
    if (lock->l_whence != SEEK_SET || lock->l_start < 0 || lock->l_len < 0) return -EINVAL;
    int kind = lock->l_type == F_RDLCK ? SHARED_LOCK : lock->l_type == F_WRLCK ? EXCLUSIVE_LOCK : UNLOCKED;
    if (command == F_GETLK) {
        RangeLock other;
        TRY(host_fd_lock_in_the_way(fd, kind, lock->l_start, lock->l_len, &other));
        lock->l_type = (short[]){F_UNLCK, F_RDLCK, F_WRLCK}[other.kind];
        if (other.kind) *lock = (struct flock){lock->l_type, SEEK_SET, other.start, other.length, other.pid};
        return 0;
    }
    for (;;) {
        int error = host_fd_lock_range(fd, kind, lock->l_start, lock->l_len);
        if (error != HOST_AGAIN || command == F_SETLK) return from_host(error);
        if (await_news_or_restart()) return -EINTR;
    }
}

long linux_fcntl(int fd, int command, long argument) {
    if (fd < 0 || fd >= end_of_states || states[fd] == CLOSED) return -EBADF;
    switch (command) {
    case F_DUPFD: return linux_dup(fd, argument, false);
    case F_DUPFD_CLOEXEC: return linux_dup(fd, argument, true);
    case F_GETFD: return states[fd] == CLOSES_ON_EXEC ? FD_CLOEXEC : 0;
    case F_SETFD: return note_opened(fd, argument & FD_CLOEXEC), 0;
    case F_GETFL: return get_flags(fd);
    case F_SETFL: return set_flags(fd, argument);
    case F_GETLK:
    case F_SETLK:
    case F_SETLKW: return lock_range(fd, command, (struct flock *)argument);
    default: return -EINVAL;
    }
}

long linux_flock(int fd, int operation) {
    int kind = operation & LOCK_SH ? SHARED_LOCK : operation & LOCK_EX ? EXCLUSIVE_LOCK : UNLOCKED;
    for (;;) {
        int error = host_fd_lock(fd, kind);
        if (error != HOST_AGAIN || operation & LOCK_NB) return from_host(error);
        if (await_news_or_restart()) return -EINTR;
    }
}
