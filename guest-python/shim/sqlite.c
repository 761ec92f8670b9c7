/* What SQLite needs of an operating system: locks, and memory that its connections share. */
#include "shim.h"

#include <fcntl.h>
#include <sqlite3.h>

#include "host_files.h"

/* As SQLite defines them for WASI. */
#if __LONG_MAX == 0x7fffffffL
enum { GET_LOCK = 12, SET_LOCK = 13 };
#else
enum { GET_LOCK = 5, SET_LOCK = 6 };
#endif
enum { READ_LOCK = 0, WRITE_LOCK = 1, NO_LOCK = 2 };
/* Beyond every byte that SQLite locks. */
static const uint64_t INDEX_BYTE = 1ull << 62;

/* How SQLite's record of an open file begins. */
typedef struct {
    const void *methods, *files, *inode;
    int fd;
} UnixFile;

/* The index of a write-ahead log, which the connections to one database share. */
typedef struct Index {
    struct Index *next;
    char *path, **regions;
    int region_count, users;
    /* For each lock, how many share it, or -1. */
    int holders[SQLITE_SHM_NLOCK];
} Index;

/* It follows SQLite's own record of an open file. */
typedef struct {
    sqlite3_io_methods methods;
    const char *path;
    Index *index;
    unsigned locks;
} Connection;

static Index *indexes;
static sqlite3_vfs original;

static Connection *connection_of(sqlite3_file *file) { return (Connection *)file->pMethods; }

static Index *join_index(const char *path) {
    Index *index = indexes;
    while (index && strcmp(index->path, path)) index = index->next;
    if (!index) {
        if (!(index = calloc(1, sizeof *index + strlen(path) + 1))) return NULL;
        index->path = strcpy((char *)(index + 1), path);
        index->next = indexes, indexes = index;
    }
    return index->users++, index;
}

static int map_region(sqlite3_file *file, int region, int size, int may_grow, void volatile **out) {
    Connection *connection = connection_of(file);
    if (!connection->index) {
        /* Processes share no memory, so only one at a time can have a write-ahead log open. */
        if (host_fd_lock_range(((UnixFile *)file)->fd, EXCLUSIVE_LOCK, INDEX_BYTE, 1)) {
            /* For a plain SQLITE_BUSY it would try again for ten seconds, whatever its timeout is. */
            return SQLITE_BUSY_RECOVERY;
        }
        connection->index = join_index(connection->path);
    }
    Index *index = connection->index;
    if (!index) return SQLITE_NOMEM;
    while (may_grow && index->region_count <= region) {
        char **regions = realloc(index->regions, (index->region_count + 1) * sizeof *regions);
        if (regions) index->regions = regions;
        if (!regions || !(regions[index->region_count] = calloc(1, size))) return SQLITE_NOMEM;
        index->region_count++;
    }
    *out = region < index->region_count ? index->regions[region] : NULL;
    return SQLITE_OK;
}

static int lock_index(sqlite3_file *file, int first, int count, int how) {
    Connection *connection = connection_of(file);
    if (!connection->index) return SQLITE_IOERR_SHMLOCK;
    int *holders = connection->index->holders;
    bool is_taking = how & SQLITE_SHM_LOCK, is_shared = how & SQLITE_SHM_SHARED;
    for (int lock = first; is_taking && lock < first + count; lock++) {
        bool is_own = connection->locks >> lock & 1;
        if (!is_own && (is_shared ? holders[lock] < 0 : holders[lock] != 0)) return SQLITE_BUSY;
    }
    for (int lock = first; lock < first + count; lock++) {
        if ((connection->locks >> lock & 1) == is_taking) continue;
        connection->locks ^= 1 << lock;
        holders[lock] = is_taking ? (is_shared ? holders[lock] + 1 : -1) : Py_MAX(holders[lock] - 1, 0);
    }
    return SQLITE_OK;
}

static int leave_index(sqlite3_file *file, int is_deleting) {
    Index *index = connection_of(file)->index, **link = &indexes;
    if (!index) return SQLITE_OK;
    lock_index(file, 0, SQLITE_SHM_NLOCK, SQLITE_SHM_UNLOCK);
    connection_of(file)->index = NULL;
    if (--index->users) return SQLITE_OK;
    host_fd_lock_range(((UnixFile *)file)->fd, UNLOCKED, INDEX_BYTE, 1);
    while (*link != index) link = &(*link)->next;
    *link = index->next;
    while (index->region_count) free(index->regions[--index->region_count]);
    return free(index->regions), free(index), SQLITE_OK;
}

static void order_accesses(sqlite3_file *file) {}

static int open_file(sqlite3_vfs *files, const char *path, sqlite3_file *file, int how, int *opened) {
    int status = original.xOpen(files, path, file, how, opened);
    if (status != SQLITE_OK || !path || !(how & SQLITE_OPEN_MAIN_DB)) return status;
    Connection *connection = (Connection *)((char *)file + original.szOsFile);
    *connection = (Connection){*file->pMethods, path};
    connection->methods.xShmMap = map_region;
    connection->methods.xShmLock = lock_index;
    connection->methods.xShmBarrier = order_accesses;
    connection->methods.xShmUnmap = leave_index;
    file->pMethods = &connection->methods;
    return status;
}

/* It sleeps only while another connection has a lock, and so another thread or process has to run. */
static int wait_while_busy(sqlite3_vfs *files, int microseconds) {
    PyGILState_STATE held = PyGILState_Ensure();
    PyObject *done = call_prelude("wait_for_database", "d", microseconds * 1e-6);
    if (!done) PyErr_WriteUnraisable(NULL);
    Py_XDECREF(done);
    PyGILState_Release(held);
    return microseconds;
}

/* It locks between the connections of one process by itself, and asks only about other processes. */
static int control_lock(int fd, int command, ...) {
    if (command != GET_LOCK && command != SET_LOCK) return 0;
    va_list arguments;
    va_start(arguments, command);
    struct flock *lock = va_arg(arguments, struct flock *);
    va_end(arguments);
    int kind = lock->l_type == READ_LOCK ? SHARED_LOCK : lock->l_type == WRITE_LOCK ? EXCLUSIVE_LOCK : UNLOCKED;
    /* A length of zero would give up the index's byte too. */
    uint64_t length = lock->l_len ?: INDEX_BYTE - lock->l_start;
    if (command == SET_LOCK) return status_of(host_fd_lock_range(fd, kind, lock->l_start, length));
    RangeLock other;
    if (status_of(host_fd_lock_in_the_way(fd, kind, lock->l_start, length, &other))) return -1;
    lock->l_type = other.kind == SHARED_LOCK ? READ_LOCK : other.kind == EXCLUSIVE_LOCK ? WRITE_LOCK : NO_LOCK;
    return 0;
}

void configure_sqlite(void) {
    sqlite3_vfs *files = sqlite3_vfs_find("unix");
    files->xSetSystemCall(files, "fcntl", (sqlite3_syscall_ptr)control_lock);
    original = *files;
    files->szOsFile += sizeof(Connection);
    files->xOpen = open_file;
    files->xSleep = wait_while_busy;
    sqlite3_vfs_register(files, true);
}
