/* `mmap`, which WebAssembly cannot have. A mapping is a copy of the file in memory. A shared one is
 * kept in step: what a read would see is stored first, and what a write changed is loaded again. */
#define _GNU_SOURCE
#define _WASI_EMULATED_MMAN
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host_files.h"

enum { PAGE_BYTES = 4096, STEP_BYTES = 32 << 10 };

typedef struct Mapping {
    struct Mapping *next;
    char *bytes;
    /* Its place in the file. */
    uint64_t start, end;
    /* A descriptor of its own, or -1 unless it is shared with a file. */
    int fd;
    ino_t file;
    bool is_writable, is_anonymous, seems_shared;
    int users;
} Mapping;

int dup(int fd);
extern bool has_relatives;
static Mapping *mappings;

#define EACH_MAPPING_OF(inode) \
    for (Mapping *mapping = mappings; mapping; mapping = mapping->next) \
        if (mapping->fd >= 0 && mapping->file == (inode))

static ino_t inode_of(int fd) {
    struct stat found;
    return fstat(fd, &found) < 0 ? -1 : found.st_ino;
}

static int load(Mapping *mapping, int fd, uint64_t start, uint64_t end) {
    start = MAX(start, mapping->start), end = MIN(end, mapping->end);
    if (start >= end) return 0;
    __wasi_iovec_t place = {(uint8_t *)mapping->bytes + (start - mapping->start), end - start};
    size_t done;
    return host_fd_pread(fd, &place, 1, start, &done);
}

/* Writes only what differs, so that a file that was only read does not count as changed. */
static void store(Mapping *mapping, uint64_t start, uint64_t end) {
    /* The program can close any descriptor, and its number may then be another file's. */
    if (!mapping->is_writable || inode_of(mapping->fd) != mapping->file) return;
    int flags = fcntl(mapping->fd, F_GETFL);
    fcntl(mapping->fd, F_SETFL, flags & ~O_APPEND);
    end = MIN(end, mapping->end);
    for (uint64_t at = MAX(start, mapping->start); at < end; at += STEP_BYTES) {
        uint8_t in_file[STEP_BYTES];
        __wasi_iovec_t step = {in_file, MIN(STEP_BYTES, end - at)};
        if (host_fd_pread(mapping->fd, &step, 1, at, &step.buf_len)) abort();
        step.buf = (uint8_t *)mapping->bytes + (at - mapping->start);
        if (!memcmp(in_file, step.buf, step.buf_len)) continue;
        if (host_fd_pwrite(mapping->fd, &step, 1, at, &step.buf_len)) abort();
    }
    fcntl(mapping->fd, F_SETFL, flags);
}

void store_mappings(void) {
    for (Mapping *mapping = mappings; mapping; mapping = mapping->next) store(mapping, 0, UINT64_MAX);
}

bool has_shared_mapping(bool of_a_file) {
    for (Mapping *mapping = mappings; mapping; mapping = mapping->next) {
        if (of_a_file ? mapping->is_writable : mapping->seems_shared) return true;
    }
    return false;
}

static void *refuse(int error) { return errno = error, MAP_FAILED; }

static void *add_user(Mapping *mapping, int fd, bool is_writable, uint64_t start) {
    if (is_writable && !mapping->is_writable) {
        if ((fd = dup(fd)) < 0) return MAP_FAILED;
        close(mapping->fd);
        mapping->fd = fd, mapping->is_writable = true;
    }
    mapping->users++;
    return mapping->bytes + (start - mapping->start);
}

void *mmap(void *address, size_t length, int protection, int flags, int fd, off_t start) {
    if (!length || start < 0 || start % PAGE_BYTES || flags & MAP_FIXED) return refuse(EINVAL);
    Mapping new = {.start = start, .end = start + length, .fd = -1, .users = 1};
    new.is_anonymous = flags & MAP_ANONYMOUS;
    bool is_shared = flags & MAP_SHARED && !new.is_anonymous;
    new.is_writable = is_shared && protection & PROT_WRITE;
    new.seems_shared = new.is_anonymous && flags & MAP_SHARED && protection & PROT_WRITE;
    /* Storing this copy would undo what another process has written. */
    if (new.is_writable && has_relatives) {
        static const char WHY[] = "mmap: processes cannot share memory here; read and write the file instead\n";
        return write(STDERR_FILENO, WHY, sizeof WHY - 1), refuse(ENOTSUP);
    }
    if (!new.is_anonymous) {
        struct stat found;
        int needed = new.is_writable ? O_RDWR : O_RDONLY;
        if (fstat(fd, &found) < 0) return MAP_FAILED;
        if ((fcntl(fd, F_GETFL) & needed) != needed) return refuse(EACCES);
        if (!S_ISREG(found.st_mode)) return refuse(ENODEV);
        new.file = found.st_ino;
        int overlaps = 0;
        Mapping *around = NULL;
        EACH_MAPPING_OF(new.file) {
            if (mapping->end <= new.start || new.end <= mapping->start) continue;
            store(mapping, new.start, new.end);
            overlaps += new.is_writable || mapping->is_writable;
            if (mapping->start <= new.start && new.end <= mapping->end) around = mapping;
        }
        if (is_shared && around && overlaps <= 1) return add_user(around, fd, new.is_writable, start);
        /* Two copies could not see each other's writes. */
        if (is_shared && overlaps) return refuse(ENOTSUP);
    }
    Mapping *mapping = malloc(sizeof *mapping);
    new.bytes = calloc(1, length);
    int error = !mapping || !new.bytes ? ENOMEM : new.is_anonymous ? 0 : load(&new, fd, 0, UINT64_MAX);
    if (!error && is_shared && (new.fd = dup(fd)) < 0) error = errno;
    if (error) return free(mapping), free(new.bytes), refuse(error);
    new.next = mappings;
    *(mappings = mapping) = new;
    return new.bytes;
}

static Mapping **link_to(const char *address) {
    Mapping **link = &mappings;
    while (*link && (uintptr_t)(address - (*link)->bytes) >= (*link)->end - (*link)->start) {
        link = &(*link)->next;
    }
    return link;
}

int msync(void *address, size_t length, int flags) {
    Mapping *mapping = *link_to(address);
    if (!mapping) return status_of(ENOMEM);
    uint64_t start = mapping->start + ((char *)address - mapping->bytes);
    if (start % PAGE_BYTES) return status_of(EINVAL);
    return store(mapping, start, start + length), 0;
}

int munmap(void *address, size_t length) {
    Mapping **link = link_to(address), *mapping = *link;
    if (!mapping) return status_of(EINVAL);
    if (--mapping->users) return 0;
    store(mapping, 0, UINT64_MAX);
    if (mapping->fd >= 0 && inode_of(mapping->fd) == mapping->file) close(mapping->fd);
    *link = mapping->next;
    return free(mapping->bytes), free(mapping), 0;
}

void *mremap(void *address, size_t old_length, size_t length, int flags, ...) {
    Mapping *mapping = *link_to(address);
    if (!mapping || !length) return refuse(EINVAL);
    if (mapping->users > 1 || address != mapping->bytes) return refuse(ENOTSUP);
    Mapping *own = mapping;
    EACH_MAPPING_OF(own->file) {
        bool overlaps = mapping->start < own->start + length && own->start < mapping->end;
        if (mapping != own && overlaps && own->fd >= 0) return refuse(ENOTSUP);
    }
    store(own, 0, UINT64_MAX);
    char *bytes = realloc(own->bytes, length);
    if (!bytes) return refuse(ENOMEM);
    uint64_t old_end = own->end;
    own->bytes = bytes, own->end = own->start + length;
    if (own->end > old_end) memset(bytes + (old_end - own->start), 0, own->end - old_end);
    if (own->fd >= 0) load(own, own->fd, old_end, UINT64_MAX);
    return bytes;
}

/* Advice that would change the contents is refused, and the rest changes nothing. */
int madvise(void *address, size_t length, int advice) {
    Mapping *mapping = *link_to(address);
    bool is_harmless = (advice >= MADV_NORMAL && advice <= MADV_WILLNEED) ||
                       (advice == MADV_DONTNEED && mapping && mapping->fd >= 0);
    return status_of(is_harmless ? 0 : EINVAL);
}

void note_new_size(int fd, uint64_t size) {
    if (!mappings) return;
    ino_t inode = inode_of(fd);
    EACH_MAPPING_OF(inode) {
        uint64_t from = MAX(size, mapping->start);
        if (from < mapping->end) memset(mapping->bytes + (from - mapping->start), 0, mapping->end - from);
    }
}

static void before_read(int fd, const __wasi_iovec_t *buffers, size_t count, uint64_t start) {
    uint64_t end = start;
    while (count--) end += buffers++->buf_len;
    ino_t inode = inode_of(fd);
    EACH_MAPPING_OF(inode) store(mapping, start, end);
}

static void after_write(int fd, uint64_t end, size_t length) {
    struct stat found;
    if (fstat(fd, &found) < 0) return;
    if (fcntl(fd, F_GETFL) & O_APPEND) end = found.st_size;
    EACH_MAPPING_OF(found.st_ino) load(mapping, mapping->fd, end - length, end);
}

INSTEAD_OF(fd_read)(int fd, const __wasi_iovec_t *buffers, size_t count, size_t *done) {
    uint64_t offset;
    if (mappings && !__wasi_fd_tell(fd, &offset)) before_read(fd, buffers, count, offset);
    return host_fd_read(fd, buffers, count, done);
}

INSTEAD_OF(fd_pread)(int fd, const __wasi_iovec_t *buffers, size_t count, uint64_t at, size_t *done) {
    if (mappings) before_read(fd, buffers, count, at);
    return host_fd_pread(fd, buffers, count, at, done);
}

INSTEAD_OF(fd_write)(int fd, const __wasi_iovec_t *buffers, size_t count, size_t *done) {
    uint64_t end;
    int error = host_fd_write(fd, buffers, count, done);
    if (mappings && !error && !__wasi_fd_tell(fd, &end)) after_write(fd, end, *done);
    return error;
}

INSTEAD_OF(fd_pwrite)(int fd, const __wasi_iovec_t *buffers, size_t count, uint64_t at, size_t *done) {
    int error = host_fd_pwrite(fd, buffers, count, at, done);
    if (mappings && !error) after_write(fd, at + *done, *done);
    return error;
}

INSTEAD_OF(fd_filestat_set_size)(int fd, uint64_t size) {
    int error = host_fd_filestat_set_size(fd, size);
    if (!error) note_new_size(fd, size);
    return error;
}

__attribute__((import_module("wasi_snapshot_preview1"), import_name("proc_exit"))) _Noreturn void
host_exit(int code);

_Noreturn void __imported_wasi_snapshot_preview1_proc_exit(int code) {
    store_mappings();
    host_exit(code);
}
