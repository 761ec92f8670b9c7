/* Takes the place of libc's `stat` and `access`, which know of no mode, owner or pipe. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host_files.h"

enum { NANOSECONDS = 1000000000, BLOCK_BYTES = 4096, BLOCK_COUNT_UNIT = 512 };

/* The host puts these in the padding that follows the file's type. */
typedef struct {
    __wasi_filetype_t type;
    uint16_t mode;
    uint32_t owner;
} Access;

static struct timespec to_timespec(__wasi_timestamp_t time) {
    return (struct timespec){time / NANOSECONDS, time % NANOSECONDS};
}

static int convert(const __wasi_filestat_t *found, struct stat *out) {
    static const mode_t TYPES[] = {
        [__WASI_FILETYPE_UNKNOWN] = S_IFIFO,       [__WASI_FILETYPE_CHARACTER_DEVICE] = S_IFCHR,
        [__WASI_FILETYPE_DIRECTORY] = S_IFDIR,     [__WASI_FILETYPE_REGULAR_FILE] = S_IFREG,
        [__WASI_FILETYPE_SYMBOLIC_LINK] = S_IFLNK,
    };
    Access access;
    memcpy(&access, (const char *)found + offsetof(__wasi_filestat_t, filetype), sizeof access);
    *out = (struct stat){
        .st_dev = found->dev,
        .st_ino = found->ino,
        .st_mode = TYPES[access.type] | access.mode,
        .st_nlink = found->nlink,
        .st_uid = access.owner,
        .st_gid = access.owner,
        .st_size = found->size,
        .st_blocks = (found->size + BLOCK_BYTES - 1) / BLOCK_BYTES * (BLOCK_BYTES / BLOCK_COUNT_UNIT),
        /* Python sizes its buffers by this, and each write is a call of the host. */
        .st_blksize = 2 * BLOCK_BYTES,
        .st_atim = to_timespec(found->atim),
        .st_mtim = to_timespec(found->mtim),
        .st_ctim = to_timespec(found->ctim),
    };
    return 0;
}

int fstat(int fd, struct stat *out) {
    __wasi_filestat_t found;
    return status_of(__wasi_fd_filestat_get(fd, &found)) ?: convert(&found, out);
}

int __wasilibc_nocwd_fstatat(int folder, const char *path, struct stat *out, int flags) {
    __wasi_filestat_t found;
    int lookup = flags & AT_SYMLINK_NOFOLLOW ? 0 : __WASI_LOOKUPFLAGS_SYMLINK_FOLLOW;
    return status_of(__wasi_path_filestat_get(folder, lookup, path, &found)) ?: convert(&found, out);
}

/* What is not the user's own is root's. */
int __wasilibc_nocwd_faccessat(int folder, const char *path, int wanted, int flags) {
    struct stat found;
    if (wanted & ~(R_OK | W_OK | X_OK)) return status_of(EINVAL);
    if (__wasilibc_nocwd_fstatat(folder, path, &found, flags) < 0) return -1;
    int granted = found.st_uid ? found.st_mode >> 6 : found.st_mode;
    return status_of(wanted & ~granted ? EACCES : 0);
}
