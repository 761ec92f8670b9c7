/* What C++ and the packages want of an operating system, beyond what CPython's own stubs give. */
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

int pthread_cond_broadcast(pthread_cond_t *condition) { return 0; }
int pthread_mutexattr_init(pthread_mutexattr_t *attributes) { return 0; }
int pthread_mutexattr_destroy(pthread_mutexattr_t *attributes) { return 0; }
int pthread_mutexattr_settype(pthread_mutexattr_t *attributes, int type) { return 0; }
int pthread_rwlock_init(pthread_rwlock_t *lock, const pthread_rwlockattr_t *attributes) { return 0; }
int pthread_rwlock_destroy(pthread_rwlock_t *lock) { return 0; }
int pthread_rwlock_rdlock(pthread_rwlock_t *lock) { return 0; }
int pthread_rwlock_wrlock(pthread_rwlock_t *lock) { return 0; }
int pthread_rwlock_unlock(pthread_rwlock_t *lock) { return 0; }
/* Arrow would only repair its threads and their locks. */
int pthread_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) { return 0; }
int posix_madvise(void *address, size_t length, int advice) { return 0; }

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
