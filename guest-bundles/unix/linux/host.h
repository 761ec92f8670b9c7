/* The host's calls. Each gives 0 or one of WASI's error numbers. `docs/architecture.md` lists them. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#define IMPORT(module, name) __attribute__((import_module(module), import_name(#name)))
#define HOST(name) IMPORT("wardian", name) int host_##name
#define WASI(name) IMPORT("wasi_snapshot_preview1", name) int host_##name
#define PATH int folder, const char *path, size_t length
#define PATH_WITH_LOOKUP int folder, int follows, const char *path, size_t length

#define FOREVER UINT64_MAX
enum { NANOSECONDS = 1000000000 };
enum { HOST_AGAIN = 6 };
enum { HOST_PIPE = 0, HOST_DEVICE = 2, HOST_FOLDER = 3, HOST_FILE = 4, HOST_LINK = 7 };
enum { HOST_APPEND = 1, HOST_NONBLOCKING = 4 };
enum { RIGHT_TO_READ = 1 << 1, RIGHT_TO_WRITE = 1 << 6 };
enum { UNLOCKED, SHARED_LOCK, EXCLUSIVE_LOCK };

typedef struct {
    uint64_t device, identity;
    uint8_t type;
    uint16_t mode;
    uint32_t owner;
    uint64_t names, size, accessed, modified, changed;
} FileStatus;

typedef struct {
    uint8_t type;
    uint16_t flags;
    uint64_t rights, inherited_rights;
} OpenStatus;

typedef struct {
    int kind, pid;
    uint64_t start, length;
} RangeLock;

typedef struct {
    int pid, status;
    uint64_t nanoseconds, bytes;
} EndedChild;

typedef struct {
    uint64_t tag, kind, target, time, precision, flags;
} Subscription;

typedef struct {
    uint64_t tag;
    uint16_t error;
    uint8_t kind;
    uint64_t bytes;
    uint16_t has_hung_up;
} Event;

WASI(clock_time_get)(int clock, uint64_t precision, uint64_t *time);
WASI(fd_close)(int fd);
WASI(fd_fdstat_get)(int fd, OpenStatus *);
WASI(fd_fdstat_set_flags)(int fd, int flags);
WASI(fd_filestat_get)(int fd, FileStatus *);
WASI(fd_filestat_set_size)(int fd, uint64_t size);
WASI(fd_filestat_set_times)(int fd, uint64_t accessed, uint64_t modified, int which);
WASI(fd_pread)(int fd, const struct iovec *, size_t count, uint64_t offset, size_t *done);
WASI(fd_pwrite)(int fd, const struct iovec *, size_t count, uint64_t offset, size_t *done);
WASI(fd_read)(int fd, const struct iovec *, size_t count, size_t *done);
WASI(fd_readdir)(int fd, char *buffer, size_t room, uint64_t cookie, size_t *used);
WASI(fd_seek)(int fd, int64_t distance, int whence, uint64_t *offset);
WASI(fd_write)(int fd, const struct iovec *, size_t count, size_t *done);
WASI(path_create_directory)(PATH);
WASI(path_filestat_get)(PATH_WITH_LOOKUP, FileStatus *);
WASI(path_filestat_set_times)(PATH_WITH_LOOKUP, uint64_t accessed, uint64_t modified, int which);
WASI(path_link)(PATH_WITH_LOOKUP, int to_folder, const char *to, size_t to_length);
WASI(path_open)(PATH_WITH_LOOKUP, int how, uint64_t rights, uint64_t inherited, int flags, int *fd);
WASI(path_readlink)(PATH, char *buffer, size_t room, size_t *used);
WASI(path_remove_directory)(PATH);
WASI(path_rename)(PATH, int to_folder, const char *to, size_t to_length);
WASI(path_symlink)(const char *target, size_t target_length, PATH);
WASI(path_unlink_file)(PATH);
WASI(poll_oneoff)(const Subscription *, Event *, size_t count, size_t *happened);
WASI(random_get)(void *buffer, size_t length);
IMPORT("wasi_snapshot_preview1", proc_exit) _Noreturn void host_proc_exit(int code);

HOST(await_news)(uint64_t nanoseconds);
HOST(descriptor_limit)(void);
HOST(fd_duplicate)(int fd, int lowest, int *copy);
HOST(fd_duplicate_to)(int fd, int copy);
HOST(fd_lock)(int fd, int kind);
HOST(fd_lock_in_the_way)(int fd, int kind, uint64_t start, uint64_t length, RangeLock *);
HOST(fd_lock_range)(int fd, int kind, uint64_t start, uint64_t length);
HOST(fd_meet)(int fd);
HOST(fd_pipe)(int ends[2]);
HOST(fd_set_mode)(int fd, int mode);
HOST(path_create_pipe)(PATH);
HOST(path_enter)(PATH);
HOST(path_of_directory)(char *buffer, size_t room, size_t *used);
HOST(path_set_mode)(PATH_WITH_LOOKUP, int mode);
HOST(process_alarm)(uint64_t after, uint64_t interval, uint64_t earlier[2]);
HOST(process_fork)(void *stack, int *pid);
HOST(process_ids)(int pid, int own_parent_and_group[3]);
HOST(process_reap)(int which, int wants_stopped, EndedChild *);
HOST(process_replace)(const void *invocation, size_t length, const int *pairs, size_t count);
HOST(process_set_group)(int pid, int group);
HOST(process_signal)(int which, int signal);
HOST(set_own_limits)(uint32_t descriptors, uint64_t file_bytes);
HOST(shell_keep)(const char *text, size_t length);
HOST(signals_declare)(uint64_t caught, uint64_t ignored);
HOST(signals_take)(uint64_t *pending);
IMPORT("wardian", receive) void host_receive(void *buffer, size_t length);
IMPORT("wardian", space) void host_space(uint64_t total_and_used[2]);
