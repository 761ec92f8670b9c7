/* Reading and writing. The host never waits for a pipe, so the waits are here. */
#include "linux.h"

long linux_readv(int fd, const struct iovec *buffers, int count) {
    for (;;) {
        size_t done;
        int error = host_fd_read(fd, buffers, count, &done);
        if (error != HOST_AGAIN || !may_block(fd)) return from_host(error) ?: done;
        if (await_news_or_restart()) return -EINTR;
    }
}

static long write_some(int fd, const struct iovec *buffers, int count) {
    for (;;) {
        size_t done;
        long error = from_host(host_fd_write(fd, buffers, count, &done));
        if (error == -EPIPE) linux_raise(SIGPIPE);
        if (error == -EFBIG) linux_raise(SIGXFSZ);
        if (error != -EAGAIN || !may_block(fd)) return error ?: done;
        if (await_news_or_restart()) return -EINTR;
    }
}

/* As on Linux, a write that may block takes all of its bytes unless it fails. */
long linux_writev(int fd, const struct iovec *buffers, int count) {
    long total = write_some(fd, buffers, count);
    if (total < 0) return total;
    size_t end = 0;
    for (const struct iovec *buffer = buffers; buffer < buffers + count; buffer++) {
        for (end += buffer->iov_len; total < end;) {
            size_t left = end - total;
            long more = write_some(fd, &(struct iovec){buffer->iov_base + buffer->iov_len - left, left}, 1);
            if (more <= 0) return total;
            total += more;
        }
    }
    return total;
}

long linux_pread(int fd, struct iovec buffer, int64_t offset) {
    size_t done;
    return offset < 0 ? -EINVAL : from_host(host_fd_pread(fd, &buffer, 1, offset, &done)) ?: done;
}

long linux_pwrite(int fd, struct iovec buffer, int64_t offset) {
    size_t done;
    return offset < 0 ? -EINVAL : from_host(host_fd_pwrite(fd, &buffer, 1, offset, &done)) ?: done;
}

long linux_llseek(int fd, int64_t distance, uint64_t *offset, int whence) {
    if (whence != SEEK_DATA && whence != SEEK_HOLE) return from_host(host_fd_seek(fd, distance, whence, offset));
    /* No file has holes. */
    FileStatus file;
    TRY(host_fd_seek(fd, 0, SEEK_CUR, offset));
    TRY(host_fd_filestat_get(fd, &file));
    if ((uint64_t)distance >= file.size) return -ENXIO;
    return from_host(host_fd_seek(fd, whence == SEEK_DATA ? distance : file.size, SEEK_SET, offset));
}
