/* The host numbers its errors as WASI does. */
#include "linux.h"

static const unsigned char FROM_WASI[] = {
    [1] = E2BIG,      [2] = EACCES,     [6] = EAGAIN,     [8] = EBADF,         [10] = EBUSY,
    [12] = ECHILD,    [16] = EDEADLK,   [20] = EEXIST,    [21] = EFAULT,       [22] = EFBIG,
    [25] = EILSEQ,    [28] = EINVAL,    [29] = EIO,       [31] = EISDIR,       [32] = ELOOP,
    [33] = EMFILE,    [37] = ENAMETOOLONG, [44] = ENOENT, [45] = ENOEXEC,      [46] = ENOLCK,
    [48] = ENOMEM,    [51] = ENOSPC,    [54] = ENOTDIR,   [55] = ENOTEMPTY,    [58] = ENOTSUP,
    [61] = EOVERFLOW, [63] = EPERM,     [64] = EPIPE,     [68] = ERANGE,       [69] = EROFS,
    [70] = ESPIPE,    [71] = ESRCH,     [75] = EXDEV,
};

long from_host(int error) {
    if (!error) return 0;
    return -(error < sizeof FROM_WASI && FROM_WASI[error] ? FROM_WASI[error] : EIO);
}
