/* The host's calls on files, where libc does not reach them or we stand between the two. Each returns
 * one of WASI's error numbers, which are also libc's. */
#pragma once

#include <errno.h>
#include <wasi/api.h>

#define HOST(name) __attribute__((import_module("wardian"), import_name(#name))) int host_##name
#define WASI(name) \
    __attribute__((import_module("wasi_snapshot_preview1"), import_name(#name))) int host_##name
/* libc calls this in place of the import of that name. */
#define INSTEAD_OF(name) int __imported_wasi_snapshot_preview1_##name

enum LockKind { UNLOCKED, SHARED_LOCK, EXCLUSIVE_LOCK };
typedef struct {
    int kind, pid;
    uint64_t start, length;
} RangeLock;

HOST(fd_count)(int fd, int change, uint32_t most, uint32_t *count);
HOST(fd_duplicate)(int fd, int lowest, int *copy);
HOST(fd_duplicate_to)(int fd, int copy);
HOST(fd_grow_pipe)(int fd);
HOST(fd_lock)(int fd, int kind);
HOST(fd_lock_in_the_way)(int fd, int kind, uint64_t start, uint64_t length, RangeLock *);
HOST(fd_lock_range)(int fd, int kind, uint64_t start, uint64_t length);
HOST(fd_pass)(int from, int fd, int to, int then_close, int *copy);
HOST(fd_pipe)(int ends[2]);
HOST(fd_set_mode)(int fd, int mode);
HOST(path_set_mode)(int folder, int lookup, const char *path, size_t length, int mode);
HOST(set_own_limits)(uint32_t descriptors, uint64_t file_bytes);

WASI(fd_close)(int fd);
WASI(fd_fdstat_get)(int fd, __wasi_fdstat_t *);
WASI(fd_filestat_set_size)(int fd, uint64_t size);
WASI(fd_pread)(int fd, const __wasi_iovec_t *, size_t count, uint64_t offset, size_t *done);
WASI(fd_pwrite)(int fd, const __wasi_iovec_t *, size_t count, uint64_t offset, size_t *done);
WASI(fd_read)(int fd, const __wasi_iovec_t *, size_t count, size_t *done);
WASI(fd_write)(int fd, const __wasi_iovec_t *, size_t count, size_t *done);
WASI(path_open)(int folder, int lookup, const char *path, size_t length, int how, uint64_t rights,
                uint64_t inherited, int flags, int *fd);

static inline int status_of(int error) { return error ? (errno = error, -1) : 0; }

/* mappings.c */
void note_new_size(int fd, uint64_t size);
