/* The calls on names and folders. The host takes `AT_FDCWD` as Linux does. */
#include "linux.h"

#include <dirent.h>

enum { CREATE = 1, ONLY_FOLDER = 2, EXCLUSIVE = 4, TRUNCATE = 8 };
enum { RENAME_NOREPLACE = 1 };
/* What the host gives to new ones. */
enum { FILE_MODE = 0644, FOLDER_MODE = 0755 };
/* A folder's offset once all of its entries have been read. */
static const uint64_t END_OF_FOLDER = 1ull << 62;

/* A named pipe opens once its other end has too. */
static long await_other_end(int fd) {
    while (host_fd_meet(fd) == HOST_AGAIN) {
        if (await_news_or_restart()) return linux_close(fd), -EINTR;
    }
    return fd;
}

static long open_without_waiting(int folder, const char *path, int flags, mode_t mode) {
    if ((flags & O_TMPFILE) == O_TMPFILE) return -ENOTSUP;
    int access = flags & O_ACCMODE, follows = !(flags & O_NOFOLLOW), fd;
    uint64_t rights = 0;
    if (access == O_RDONLY || access == O_RDWR) rights |= RIGHT_TO_READ;
    if (access == O_WRONLY || access == O_RDWR) rights |= RIGHT_TO_WRITE;
    int how = (flags & O_CREAT ? CREATE : 0) | (flags & O_DIRECTORY ? ONLY_FOLDER : 0) |
              (flags & O_EXCL ? EXCLUSIVE : 0) | (flags & O_TRUNC ? TRUNCATE : 0);
    int state = (flags & O_APPEND ? HOST_APPEND : 0) | (flags & O_NONBLOCK ? HOST_NONBLOCKING : 0);
    mode &= 07777 & ~inheritance.mask;
    bool needs_mode = flags & O_CREAT && mode != FILE_MODE && look_at(folder, path, 0, &(FileStatus){}) == -ENOENT;
    TRY(host_path_open(folder, follows, path, strlen(path), how, rights, 0, state, &fd));
    if (needs_mode) host_fd_set_mode(fd, mode);
    note_opened(fd, flags & O_CLOEXEC);
    return fd;
}

long linux_openat(int folder, const char *path, int flags, mode_t mode) {
    long fd = open_without_waiting(folder, path, flags, mode);
    if (fd < 0 || flags & O_PATH) return fd;
    if (!(flags & O_NONBLOCK)) return await_other_end(fd);
    if (flags & O_WRONLY && host_fd_meet(fd) == HOST_AGAIN) return linux_close(fd), -ENXIO;
    return fd;
}

long linux_truncate(const char *path, int64_t size) {
    long fd = open_without_waiting(AT_FDCWD, path, O_WRONLY, 0);
    if (fd < 0) return fd;
    int error = host_fd_filestat_set_size(fd, size);
    linux_close(fd);
    return from_host(error);
}

long linux_mkdirat(int folder, const char *path, mode_t mode) {
    TRY(host_path_create_directory(folder, path, strlen(path)));
    mode &= 01777 & ~inheritance.mask;
    return mode == FOLDER_MODE ? 0 : linux_fchmodat(folder, path, mode, 0);
}

long linux_mknodat(int folder, const char *path, mode_t mode) {
    if (!S_ISFIFO(mode)) return -EPERM;
    TRY(host_path_create_pipe(folder, path, strlen(path)));
    return linux_fchmodat(folder, path, mode & 07777 & ~inheritance.mask, 0);
}

long linux_unlinkat(int folder, const char *path, int flags) {
    if (flags & AT_REMOVEDIR) return from_host(host_path_remove_directory(folder, path, strlen(path)));
    return from_host(host_path_unlink_file(folder, path, strlen(path)));
}

long linux_renameat(int folder, const char *path, int to_folder, const char *to, int flags) {
    if (flags & ~RENAME_NOREPLACE) return -EINVAL;
    long error = look_at(folder, path, AT_SYMLINK_NOFOLLOW, &(FileStatus){});
    if (error) return error;
    if (flags && !look_at(to_folder, to, AT_SYMLINK_NOFOLLOW, &(FileStatus){})) return -EEXIST;
    return from_host(host_path_rename(folder, path, strlen(path), to_folder, to, strlen(to)));
}

long linux_linkat(int folder, const char *path, int to_folder, const char *to, int flags) {
    int follows = (flags & AT_SYMLINK_FOLLOW) != 0;
    return from_host(host_path_link(folder, follows, path, strlen(path), to_folder, to, strlen(to)));
}

long linux_symlinkat(const char *target, int folder, const char *path) {
    return from_host(host_path_symlink(target, strlen(target), folder, path, strlen(path)));
}

long linux_readlinkat(int folder, const char *path, char *buffer, size_t room) {
    size_t used;
    return from_host(host_path_readlink(folder, path, strlen(path), buffer, room, &used)) ?: used;
}

long linux_chdir(int folder, const char *path) { return from_host(host_path_enter(folder, path, strlen(path))); }

long linux_getcwd(char *buffer, size_t room) {
    size_t used;
    TRY(host_path_of_directory(buffer, room - 1, &used));
    buffer[used] = '\0';
    return used + 1;
}

typedef struct __attribute__((packed)) {
    uint64_t next, identity;
    uint32_t length;
    uint8_t type, padding[3];
    char name[];
} HostEntry;

static char *add_entry(char *at, uint64_t identity, uint64_t next, int type, const char *name, size_t length) {
    static const unsigned char TYPES[] = {
        [HOST_PIPE] = DT_FIFO, [HOST_DEVICE] = DT_CHR, [HOST_FOLDER] = DT_DIR,
        [HOST_FILE] = DT_REG,  [HOST_LINK] = DT_LNK,
    };
    struct dirent *entry = (struct dirent *)at;
    entry->d_ino = identity;
    entry->d_off = next;
    entry->d_reclen = (offsetof(struct dirent, d_name) + length + 8) & ~7;
    entry->d_type = TYPES[type];
    *(char *)mempcpy(entry->d_name, name, length) = '\0';
    return at + entry->d_reclen;
}

static char *add_dots(int fd, char *at) {
    for (int dots = 1; dots <= 2; dots++) {
        FileStatus folder = {.identity = 1};
        look_at(fd, &".."[2 - dots], 0, &folder);
        at = add_entry(at, folder.identity, 0, HOST_FOLDER, "..", dots);
    }
    return at;
}

long linux_getdents(int fd, char *buffer, size_t room) {
    enum { DOTS_BYTES = 48 };
    uint64_t cookie;
    TRY(host_fd_seek(fd, 0, SEEK_CUR, &cookie));
    if (cookie == END_OF_FOLDER) return 0;
    if (room < 2 * sizeof(struct dirent)) return -EINVAL;
    /* All that the host gives has to fit, since it keeps the listing only while there is more. */
    char listed[(room - DOTS_BYTES) / 9 * 8];
    size_t used;
    TRY(host_fd_readdir(fd, listed, sizeof listed, cookie, &used));
    char *end = cookie ? buffer : add_dots(fd, buffer);
    for (HostEntry *entry = (HostEntry *)listed;
         entry->name <= listed + used && entry->name + entry->length <= listed + used;
         entry = (HostEntry *)(entry->name + entry->length)) {
        end = add_entry(end, entry->identity, entry->next, entry->type, entry->name, entry->length);
        cookie = entry->next;
    }
    host_fd_seek(fd, used < sizeof listed ? END_OF_FOLDER : cookie, SEEK_SET, &cookie);
    return end - buffer;
}
