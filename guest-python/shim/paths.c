/* Takes the place of libc's working directory, which reads an empty path as that directory. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host_files.h"

/* The host takes this in place of a folder's descriptor, and no longer path. */
enum { NO_FOLDER = -100, LONGEST_PATH = 4096 };

/* getcwd reads it. */
extern char *__wasilibc_cwd;
static char working_directory[LONGEST_PATH];

/* Every function that takes a path comes here for a descriptor, and the path from there. */
int __wasilibc_find_relpath_alloc(const char *path, const char **prefix, char **buffer,
                                  size_t *capacity, int may_grow) {
    if (!*path) return errno = ENOENT, -1;
    const char *start = *path == '/' ? "" : __wasilibc_cwd;
    size_t needed = strlen(start) + strlen(path) + sizeof "/./";
    if (needed > *capacity) {
        char *larger = may_grow ? realloc(*buffer, needed) : NULL;
        if (!larger) return errno = ENOMEM, -1;
        *buffer = larger, *capacity = needed;
    }
    stpcpy(stpcpy(stpcpy(stpcpy(*buffer, "/."), start), "/"), path);
    *prefix = "";
    return NO_FOLDER;
}

/* libc asks a folder for its rights before it opens anything in it. */
INSTEAD_OF(fd_fdstat_get)(int fd, __wasi_fdstat_t *status) {
    if (fd != NO_FOLDER) return host_fd_fdstat_get(fd, status);
    *status = (__wasi_fdstat_t){.fs_rights_inheriting = UINT64_MAX};
    return 0;
}

int chdir(const char *path) {
    struct stat found;
    if (stat(path, &found) < 0) return -1;
    if (!S_ISDIR(found.st_mode)) return errno = ENOTDIR, -1;
    char resolved[LONGEST_PATH];
    if (access(path, X_OK) < 0 || !realpath(path, resolved)) return -1;
    strcpy(working_directory, resolved);
    __wasilibc_cwd = working_directory;
    return 0;
}
