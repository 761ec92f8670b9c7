/* What an edited program may use. `linux/fork.c` explains the resumable functions. */
#pragma once
#include <setjmp.h>
#include <stddef.h>

typedef struct Resumable {
    jmp_buf after_call;
    long (*enter_again)(void);
    /* If that is resumable too, and waits for this function's result. */
    struct Resumable *caller;
} Resumable;

extern Resumable *resumable_caller;
extern long resumed_result;
void enter_resumable(Resumable *, long (*enter_again)(void));

/* Without optimization all of its variables are in memory, which a child inherits. */
#define RESUMABLE __attribute__((optnone, noinline))
#define ENTER_RESUMABLE(enter_again) \
    Resumable resumable; \
    enter_resumable(&resumable, enter_again)
/* A call of `fork`, or of a resumable function that returns in the child too. */
#define FORKING(call) \
    (setjmp(resumable.after_call) ? resumed_result : (resumable_caller = &resumable, (call)))

/* Runs in a child that has jumped to a function which only its parent has. It must not return. */
extern void (*on_lost_jump)(int value);

/* Calls a function with as many of these as it takes. WebAssembly would trap on any other number. */
long call_loosely(void *function, long first, long second, long third);

/* What the session's last shell left, if this process is the session's next. Otherwise NULL. */
const char *session_shell(size_t *length);
void keep_session_shell(const char *text, size_t length);
