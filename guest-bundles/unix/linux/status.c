/* A file's type, mode, owner and times. Without a path, each call is about the descriptor itself. */
#include "linux.h"

enum { BLOCK_BYTES = 4096, SECTOR_BYTES = 512 };
/* Programs size their buffers by this, and each transfer is a call of the host. */
enum { BEST_TRANSFER = 32 << 10 };
/* The host's numbers for the call's three streams start here. */
static const uint64_t FIRST_STREAM = 2ull << 60;

long look_at(int folder, const char *path, int flags, FileStatus *found) {
    if (path && !*path && flags & AT_EMPTY_PATH) path = folder == AT_FDCWD ? "." : NULL;
    int follows = !(flags & AT_SYMLINK_NOFOLLOW);
    TRY(path ? host_path_filestat_get(folder, follows, path, strlen(path), found)
             : host_fd_filestat_get(folder, found));
    /* None of them can seek. */
    if (found->identity - FIRST_STREAM < 3) found->type = HOST_PIPE, found->size = 0;
    return 0;
}

static struct statx_timestamp timestamp(uint64_t time) {
    return (struct statx_timestamp){time / NANOSECONDS, time % NANOSECONDS};
}

long linux_statx(int folder, const char *path, int flags, struct statx *out) {
    static const mode_t TYPES[] = {
        [HOST_PIPE] = S_IFIFO, [HOST_DEVICE] = S_IFCHR, [HOST_FOLDER] = S_IFDIR,
        [HOST_FILE] = S_IFREG, [HOST_LINK] = S_IFLNK,
    };
    FileStatus found;
    long error = look_at(folder, path, flags, &found);
    if (error) return error;
    uint64_t blocks = found.type == HOST_LINK ? 0 : (found.size + BLOCK_BYTES - 1) / BLOCK_BYTES;
    *out = (struct statx){
        .stx_mask = STATX_BASIC_STATS,
        .stx_blksize = BEST_TRANSFER,
        .stx_nlink = found.names,
        .stx_uid = found.owner,
        .stx_gid = found.owner,
        .stx_mode = TYPES[found.type] | found.mode,
        .stx_ino = found.identity,
        .stx_size = found.size,
        .stx_blocks = blocks * (BLOCK_BYTES / SECTOR_BYTES),
        .stx_atime = timestamp(found.accessed),
        .stx_mtime = timestamp(found.modified),
        .stx_ctime = timestamp(found.changed),
        .stx_dev_minor = found.device,
    };
    return 0;
}

long linux_statfs(int folder, const char *path, struct statfs *out) {
    uint64_t space[2];
    host_space(space);
    uint64_t free = (space[0] - space[1]) / BLOCK_BYTES;
    *out = (struct statfs){
        .f_bsize = BLOCK_BYTES,
        .f_frsize = BLOCK_BYTES,
        .f_blocks = space[0] / BLOCK_BYTES,
        .f_bfree = free,
        .f_bavail = free,
        .f_namelen = 255,
    };
    return look_at(folder, path, 0, &(FileStatus){});
}

/* What is not the user's own is root's. */
long linux_faccessat(int folder, const char *path, int wanted, int flags) {
    FileStatus found;
    long error = look_at(folder, path, flags, &found);
    if (error) return error;
    int granted = found.owner ? found.mode >> 6 : found.mode;
    return wanted & ~granted ? -EACCES : 0;
}

long linux_fchmodat(int folder, const char *path, mode_t mode, int flags) {
    if (!path) return from_host(host_fd_set_mode(folder, mode));
    return from_host(host_path_set_mode(folder, !(flags & AT_SYMLINK_NOFOLLOW), path, strlen(path), mode));
}

long linux_fchownat(int folder, const char *path, uid_t owner, gid_t group, int flags) {
    FileStatus found;
    long error = look_at(folder, path, flags, &found);
    if (error) return error;
    return (owner == -1 || owner == found.owner) && (group == -1 || group == found.owner) ? 0 : -EPERM;
}

long linux_utimensat(int folder, const char *path, const Time times[2], int flags) {
    enum { GIVEN = 1, NOW = 2 };
    uint64_t given[2] = {};
    int which = 0;
    for (int index = 0; index < 2; index++) {
        Time time = times ? times[index] : (Time){0, UTIME_NOW};
        if (time.nanoseconds == UTIME_OMIT) continue;
        which |= (time.nanoseconds == UTIME_NOW ? NOW : GIVEN) << 2 * index;
        if (time.nanoseconds == UTIME_NOW) continue;
        /* The host has no times before 1970. */
        if ((uint64_t)time.seconds >= UINT64_MAX / NANOSECONDS) return -EINVAL;
        given[index] = (uint64_t)time.seconds * NANOSECONDS + time.nanoseconds;
    }
    if (!path) return from_host(host_fd_filestat_set_times(folder, given[0], given[1], which));
    int follows = !(flags & AT_SYMLINK_NOFOLLOW);
    return from_host(host_path_filestat_set_times(folder, follows, path, strlen(path), given[0], given[1], which));
}
