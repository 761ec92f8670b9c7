"""The calls on files that WASI lacks, and the shim has."""

from __future__ import annotations

from .edit import Edit, before

_POSIX = "Modules/posixmodule.c"

_DUPLICATES = [
    before("Python/fileutils.c", "/* Duplicate a file descriptor.", "int dup(int);\n"),
    Edit(_POSIX, "#if (defined(HAVE_DUP3) || defined(F_DUPFD) || defined(MS_WINDOWS))", "#if 1"),
    Edit(
        "Modules/clinic/posixmodule.c.h",
        "#if ((defined(HAVE_DUP3) || defined(F_DUPFD) || defined(MS_WINDOWS)))",
        "#if 1",
    ),
]

# libc's own drop the mode or fail, and cannot be replaced one by one.
_MODES = [
    before(
        _POSIX,
        "/*[clinic input]\n# one of the few times",
        """int dup2(int, int), pipe(int[2]);
mode_t umask(mode_t);
int wardian_openat(int, const char *, int, mode_t), wardian_mkdirat(int, const char *, mode_t);
int wardian_fchmodat(int, const char *, mode_t, int), wardian_fchmod(int, mode_t);
#define open(...) wardian_openat(AT_FDCWD, __VA_ARGS__)
#define openat wardian_openat
#define mkdir(...) wardian_mkdirat(AT_FDCWD, __VA_ARGS__)
#define mkdirat wardian_mkdirat
#define chmod(...) wardian_fchmodat(AT_FDCWD, __VA_ARGS__, 0)
#define fchmod wardian_fchmod
#define fchmodat wardian_fchmodat
""",
    ),
]

# A mapping is a copy, so it can have Linux's pages.
_MAPPINGS = [Edit("Modules/mmapmodule.c", "return sysconf(_SC_PAGESIZE);", "return 4096;")]

# The host never waits for a pipe, since only the guest's other threads could fill or drain it.
_PIPES = [
    Edit(
        "Python/fileutils.c",
        """    } while (n < 0 && err == EINTR &&
            !(async_err = PyErr_CheckSignals()));
    _Py_END_SUPPRESS_IPH
""",
        "    } while (n < 0 && wardian_should_read_again(fd, &err, &async_err));\n",
    ),
    before(
        "Python/fileutils.c",
        "/* Read count bytes from fd into buf.",
        """int wardian_should_read_again(int fd, int *error, int *has_raised);
Py_ssize_t wardian_write_rest(int fd, const char *, size_t, Py_ssize_t done, int *, int *);
""",
    ),
    Edit(
        "Python/fileutils.c",
        """        } while (n < 0 && err == EINTR &&
                !(async_err = PyErr_CheckSignals()));
""",
        """        } while (0);
        if (n != (Py_ssize_t)count) n = wardian_write_rest(fd, buf, count, n, &err, &async_err);
""",
    ),
]

ALL = (*_DUPLICATES, *_MODES, *_MAPPINGS, *_PIPES)
