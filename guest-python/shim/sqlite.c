/* SQLite locks between connections of one process by itself, and asks fcntl only about other
 * processes. WASI has no such locks, and no other process can see a workspace. */
#include "shim.h"

#include <fcntl.h>
#include <sqlite3.h>

/* As SQLite defines them for WASI. */
enum { GET_LOCK = 5, UNLOCKED = 2 };

static int grant_lock(int fd, int command, ...) {
    va_list arguments;
    va_start(arguments, command);
    if (command == GET_LOCK) va_arg(arguments, struct flock *)->l_type = UNLOCKED;
    va_end(arguments);
    return 0;
}

void configure_sqlite(void) {
    sqlite3_vfs *files = sqlite3_vfs_find("unix");
    files->xSetSystemCall(files, "fcntl", (sqlite3_syscall_ptr)grant_lock);
    sqlite3_vfs_register(files, true);
}
