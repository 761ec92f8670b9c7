/* Takes the place of libc's working directory, which reads an empty path as that directory. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Descriptor 3 is the root of the guest's file tree. The host takes no longer path. */
enum { ROOT = 3, LONGEST_PATH = 4096 };

/* getcwd reads it. */
extern char *__wasilibc_cwd;
static char working_directory[LONGEST_PATH + 2];

/* Every function that takes a path comes here for a descriptor, and the path from there. */
int __wasilibc_find_relpath_alloc(const char *path, const char **prefix, char **buffer,
                                  size_t *capacity, int may_grow) {
    if (!*path) return errno = ENOENT, -1;
    const char *start = *path == '/' ? "" : __wasilibc_cwd;
    size_t needed = strlen(start) + strlen(path) + sizeof "./";
    if (needed > *capacity) {
        char *larger = may_grow ? realloc(*buffer, needed) : NULL;
        if (!larger) return errno = ENOMEM, -1;
        *buffer = larger, *capacity = needed;
    }
    stpcpy(stpcpy(stpcpy(stpcpy(*buffer, "."), start), "/"), path);
    *prefix = "";
    return ROOT;
}

int chdir(const char *path) {
    struct stat found;
    if (stat(path, &found) < 0) return -1;
    if (!S_ISDIR(found.st_mode)) return errno = ENOTDIR, -1;

    /* The path that stat has accepted is no shorter. With no links, `..` undoes the last name. */
    char *end = working_directory + (*path == '/' ? 0 : strlen(working_directory));
    if (end == working_directory + 1) end--;
    for (size_t length; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        if (length == 2 && !strncmp(path, "..", 2)) {
            while (end > working_directory && *--end != '/') {}
        } else if (length > 1 || (length == 1 && *path != '.')) {
            *end++ = '/';
            end = (char *)memcpy(end, path, length) + length;
        }
    }
    strcpy(end, end == working_directory ? "/" : "");
    __wasilibc_cwd = working_directory;
    return 0;
}
