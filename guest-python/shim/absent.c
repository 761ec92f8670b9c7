/* The WASI calls that the host does not link. Defining libc's import symbols here keeps them out
 * of the module's imports, so there is no socket call on the host to get wrong. */
#include <stdint.h>
#include <wasi/api.h>

#define ANSWER(name, error, ...) \
    int32_t __imported_wasi_snapshot_preview1_##name(__VA_ARGS__) { return error; }
#pragma clang diagnostic ignored "-Wc23-extensions"
typedef int32_t i32;
typedef int64_t i64;

ANSWER(sock_accept, __WASI_ERRNO_NOTSOCK, i32, i32, i32)
ANSWER(sock_recv, __WASI_ERRNO_NOTSOCK, i32, i32, i32, i32, i32, i32)
ANSWER(sock_send, __WASI_ERRNO_NOTSOCK, i32, i32, i32, i32, i32)
ANSWER(sock_shutdown, __WASI_ERRNO_NOTSOCK, i32, i32)

/* Nothing in a workspace outlives the host process, so there is nothing to sync. */
ANSWER(fd_sync, 0, i32)
ANSWER(fd_datasync, 0, i32)
ANSWER(fd_advise, 0, i32, i64, i64, i32)
ANSWER(sched_yield, 0, void)
ANSWER(environ_get, 0, i32, i32)

/* The prelude fills os.environ from the policy. */
i32 __imported_wasi_snapshot_preview1_environ_sizes_get(size_t *count, size_t *bytes) {
    *count = *bytes = 0;
    return 0;
}

/* Descriptor 3 is the root of the guest's file tree, and the only preopen. */
enum { ROOT = 3 };

i32 __imported_wasi_snapshot_preview1_fd_prestat_get(i32 fd, __wasi_prestat_t *prestat) {
    *prestat = (__wasi_prestat_t){__WASI_PREOPENTYPE_DIR, {.dir = {.pr_name_len = 1}}};
    return fd == ROOT ? 0 : __WASI_ERRNO_BADF;
}

i32 __imported_wasi_snapshot_preview1_fd_prestat_dir_name(i32, char *name, i32) {
    *name = '/';
    return 0;
}
