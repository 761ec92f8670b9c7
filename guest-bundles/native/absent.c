/* What C++ and the packages want of an operating system, beyond what CPython's own stubs give. */
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

int pthread_cond_broadcast(pthread_cond_t *condition) { return 0; }
int pthread_mutexattr_init(pthread_mutexattr_t *attributes) { return 0; }
int pthread_mutexattr_destroy(pthread_mutexattr_t *attributes) { return 0; }
int pthread_mutexattr_settype(pthread_mutexattr_t *attributes, int type) { return 0; }

int pthread_once(pthread_once_t *is_done, void (*function)(void)) {
    if (!*is_done) *is_done = 1, function();
    return 0;
}

int dup2(int fd, int copy);

/* `freopen` uses this call of WASI, which the host does not link. */
int __imported_wasi_snapshot_preview1_fd_renumber(int fd, int number) {
    return dup2(fd, number) < 0 || close(fd) < 0 ? errno : 0;
}

/* The one native thread never ends, so its `thread_local` objects are never destroyed. */
int __cxa_thread_atexit(void (*destroy)(void *), void *object, void *module) { return 0; }
