/* A child gets its parent's memory, but WebAssembly's own stack cannot be copied.
 *
 * So a function that forks is made resumable (`wardian.h`): all of its variables are in its frame in
 * memory. The child calls it again so that its frame lies where it lay, puts the frame's bytes back,
 * and jumps to just after the fork. If it returns to a caller that is resumable, that goes on in the
 * same way. No child of these programs returns further, except from `main`. */
#include "linux.h"

#include <sched.h>
#include <stdio.h>

__asm__(".globaltype __stack_pointer, i32");

Resumable *resumable_caller;
long resumed_result;
void (*on_lost_jump)(int value);

/* What the child is to do: call a function, or else resume a frame. */
static int (*child_function)(void *);
static void *child_argument;
static Resumable *resuming;

/* These are static, since the stack moves. */
static char *stack_of_child, *stack_of_trial, *saved_frame;
static size_t frame_bytes;

static __attribute__((noinline)) char *stack_pointer(void) {
    char *found;
    __asm__ volatile("global.get __stack_pointer\nlocal.set %0" : "=r"(found));
    return found;
}

/* It has no frame, and so does not move the stack back when it returns. */
static __attribute__((noinline)) void move_stack(char *to) {
    __asm__ volatile("local.get %0\nglobal.set __stack_pointer" : : "r"(to) : "memory");
}

static _Noreturn __attribute__((noinline)) void give_up(const char *why) {
    dprintf(STDERR_FILENO, "%s: a forked child cannot go on: %s\n", program_invocation_short_name, why);
    abort();
}

/* First on the free part of the stack, to learn the size of its frame. */
static _Noreturn __attribute__((noinline)) void resume(Resumable *frame) {
    if (!frame) give_up("it has left the function that forked");
    resuming = frame;
    stack_of_trial = stack_pointer();
    frame->enter_again();
    __builtin_unreachable();
}

static __attribute__((noinline)) void enter(Resumable *here, long (*enter_again)(void), char *frame) {
    if (!resuming) {
        here->enter_again = enter_again;
        here->caller = resumable_caller;
        resumable_caller = NULL;
        /* A shell's loop may make no system call. */
        look_for_signals_sometimes();
    } else if (here != resuming) {
        Resumable *caller = resuming->caller;
        char *real_frame = frame + ((char *)resuming - (char *)here);
        frame_bytes = stack_of_trial - frame;
        saved_frame = malloc(frame_bytes);
        if (!saved_frame) give_up("it has no memory");
        memcpy(saved_frame, real_frame, frame_bytes);
        move_stack(real_frame + frame_bytes);
        resumed_result = enter_again();
        resume(caller);
    } else {
        memcpy(frame, saved_frame, frame_bytes);
        free(saved_frame);
        resuming = NULL;
        longjmp(here->after_call, 1);
    }
}

/* It has no frame of its own, so the stack ends with its caller's. */
void enter_resumable(Resumable *here, long (*enter_again)(void)) { enter(here, enter_again, stack_pointer()); }

static __attribute__((noinline)) long start_child(void) {
    int pid;
    return from_host(host_process_fork(stack_pointer(), &pid)) ?: pid;
}

pid_t fork(void) {
    Resumable *caller = resumable_caller;
    resumable_caller = NULL;
    child_function = NULL;
    child_argument = caller;
    long pid = caller ? start_child() : -ENOSYS;
    return pid < 0 ? (errno = -pid, -1) : pid;
}

pid_t vfork(void) { return fork(); }

/* musl's `posix_spawn` hears of its child through a pipe, and so needs no shared memory. */
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...) {
    if (flags & CLONE_THREAD) return -ENOSYS;
    child_function = function;
    child_argument = argument;
    return start_child();
}

/* It catches every jump that comes this far. A function is known by an address in its frame, so this one
 * runs at the top of the stack, which no other uses. */
static _Noreturn __attribute__((noinline)) void run_child(void) {
    if (setjmp(last_resort)) {
        move_stack(stack_of_child);
        if (on_lost_jump) on_lost_jump(last_jump_value);
        give_up("it has jumped out of the function that forked");
    }
    move_stack(stack_of_child);
    if (child_function) _exit(child_function(child_argument));
    resumed_result = 0;
    resume(child_argument);
}

EXPORT("wardian_forked") void forked(char *stack) {
    stack_of_child = stack;
    forget_parent();
    run_child();
}
