/* The one thread, in place of musl's set-up of thread-local storage. */
#include <stdlib.h>

#include "libc.h"
#include "pthread_impl.h"

volatile int __thread_list_lock;
_Alignas(struct pthread) char __only_thread[sizeof(struct pthread)];

void __init_tls(size_t *facts) {
    struct pthread *thread = __pthread_self();
    thread->self = thread->next = thread->prev = thread;
    thread->tid = 1;
    thread->locale = &libc.global_locale;
    thread->robust_list.head = &thread->robust_list.head;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
    return ENOSYS;
}

int pthread_cancel(pthread_t thread) { return ESRCH; }

void pthread_exit(void *result) { exit(0); }

void __tl_sync(pthread_t thread) {}

void __synccall(void (*function)(void *), void *argument) { function(argument); }
