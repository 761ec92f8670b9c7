/* WASI numbers its errors differently from Linux, which is what programs are written for. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

/* WASI has no such error. recipe/edits/ gives it this number. */
enum { SHUTDOWN = 77 };

static const unsigned char LINUX_NUMBERS[] = {
    [E2BIG] = 7, [EACCES] = 13, [EADDRINUSE] = 98, [EADDRNOTAVAIL] = 99, [EAFNOSUPPORT] = 97,
    [EAGAIN] = 11, [EALREADY] = 114, [EBADF] = 9, [EBADMSG] = 74, [EBUSY] = 16, [ECANCELED] = 125,
    [ECHILD] = 10, [ECONNABORTED] = 103, [ECONNREFUSED] = 111, [ECONNRESET] = 104, [EDEADLK] = 35,
    [EDESTADDRREQ] = 89, [EDOM] = 33, [EDQUOT] = 122, [EEXIST] = 17, [EFAULT] = 14, [EFBIG] = 27,
    [EHOSTUNREACH] = 113, [EIDRM] = 43, [EILSEQ] = 84, [EINPROGRESS] = 115, [EINTR] = 4,
    [EINVAL] = 22, [EIO] = 5, [EISCONN] = 106, [EISDIR] = 21, [ELOOP] = 40, [EMFILE] = 24,
    [EMLINK] = 31, [EMSGSIZE] = 90, [EMULTIHOP] = 72, [ENAMETOOLONG] = 36, [ENETDOWN] = 100,
    [ENETRESET] = 102, [ENETUNREACH] = 101, [ENFILE] = 23, [ENOBUFS] = 105, [ENODEV] = 19,
    [ENOENT] = 2, [ENOEXEC] = 8, [ENOLCK] = 37, [ENOLINK] = 67, [ENOMEM] = 12, [ENOMSG] = 42,
    [ENOPROTOOPT] = 92, [ENOSPC] = 28, [ENOSYS] = 38, [ENOTCONN] = 107, [ENOTDIR] = 20,
    [ENOTEMPTY] = 39, [ENOTRECOVERABLE] = 131, [ENOTSOCK] = 88, [ENOTSUP] = 95, [ENOTTY] = 25,
    [ENXIO] = 6, [EOVERFLOW] = 75, [EOWNERDEAD] = 130, [EPERM] = 1, [EPIPE] = 32, [EPROTO] = 71,
    [EPROTONOSUPPORT] = 93, [EPROTOTYPE] = 91, [ERANGE] = 34, [EROFS] = 30, [ESPIPE] = 29,
    [ESRCH] = 3, [ESTALE] = 116, [ETIMEDOUT] = 110, [ETXTBSY] = 26, [EXDEV] = 18,
    [SHUTDOWN] = 108,
};
enum { COUNT = sizeof LINUX_NUMBERS, BEYOND_LINUX = 1000 };

int wardian_linux_errno(int wasi_errno) {
    if (wasi_errno <= 0) return wasi_errno;
    return wasi_errno < COUNT ? LINUX_NUMBERS[wasi_errno] : BEYOND_LINUX + wasi_errno;
}

char *wardian_strerror(int linux_errno) {
    for (int wasi_errno = 0; wasi_errno < COUNT; wasi_errno++) {
        if (LINUX_NUMBERS[wasi_errno] != linux_errno) continue;
        /* The everyday ones that musl words differently from glibc. */
        switch (wasi_errno) {
        case EBUSY: return "Device or resource busy";
        case EDOM: return "Numerical argument out of domain";
        case EMFILE: return "Too many open files";
        case ENAMETOOLONG: return "File name too long";
        case ERANGE: return "Numerical result out of range";
        case ESPIPE: return "Illegal seek";
        case SHUTDOWN: return "Cannot send after transport endpoint shutdown";
        default: return strerror(wasi_errno);
        }
    }
    static char unknown[32];
    snprintf(unknown, sizeof unknown, "Unknown error %d", linux_errno);
    return unknown;
}
