/* Sets the modes of files, which WASI lacks. The host makes files 644 and folders 755. */
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <wasi/libc-find-relpath.h>

#include "host_files.h"

enum { ALL_BITS = 07777, LONGEST_JOINED_PATH = 2 * 4096 + 8 };

static mode_t mask = 022;
/* libc's `open` does not pass its mode on. */
static mode_t mode_of_new_file = 0666;

mode_t umask(mode_t new_mask) {
    mode_t old_mask = mask;
    mask = new_mask & 0777;
    return old_mask;
}

int wardian_fchmod(int fd, mode_t mode) { return status_of(host_fd_set_mode(fd, mode)); }

int wardian_fchmodat(int folder, const char *path, mode_t mode, int flags) {
    char joined[LONGEST_JOINED_PATH], *relative = joined;
    if (folder == AT_FDCWD || *path == '/') {
        const char *prefix;
        folder = __wasilibc_find_relpath(path, &prefix, &relative, sizeof joined);
        if (folder == -1) return status_of(errno == ENOMEM ? ENAMETOOLONG : errno);
        path = relative;
    }
    int lookup = flags & AT_SYMLINK_NOFOLLOW ? 0 : __WASI_LOOKUPFLAGS_SYMLINK_FOLLOW;
    return status_of(host_path_set_mode(folder, lookup, path, strlen(path), mode));
}

int wardian_mkdirat(int folder, const char *path, mode_t mode) {
    if (mkdirat(folder, path, mode) < 0) return -1;
    mode &= 01777 & ~mask;
    return mode == 0755 ? 0 : wardian_fchmodat(folder, path, mode, 0);
}

int wardian_openat(int folder, const char *path, int flags, mode_t mode) {
    /* On Linux O_RDONLY is 0, so programs leave it out. */
    if (!(flags & O_ACCMODE)) flags |= O_RDONLY;
    mode_of_new_file = mode;
    int fd = openat(folder, path, flags);
    mode_of_new_file = 0666;
    return fd;
}

INSTEAD_OF(path_open)(int folder, int lookup, const char *path, size_t length, int how,
                      uint64_t rights, uint64_t inherited, int flags, int *fd) {
    mode_t mode = mode_of_new_file & ALL_BITS & ~mask;
    __wasi_filestat_t found;
    bool needs_mode = how & __WASI_OFLAGS_CREAT && mode != 0644 &&
                      __wasi_path_filestat_get(folder, lookup, path, &found) == ENOENT;
    int error = host_path_open(folder, lookup, path, length, how, rights, inherited, flags, fd);
    if (error) return error;
    if (how & __WASI_OFLAGS_TRUNC) note_new_size(*fd, 0);
    return needs_mode ? host_fd_set_mode(*fd, mode) : 0;
}
