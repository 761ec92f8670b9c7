/* Running another program, and waiting for children. `fork.c` starts them. */
#include "linux.h"

#include <sys/wait.h>
#include <time.h>

enum { TICKS_PER_SECOND = 100 };

static int own_pid;
static uint64_t time_of_children;

void forget_parent(void) {
    own_pid = 0;
    time_of_children = 0;
    forget_pending_signals();
}

/* `which` is 0 for its own number, 1 for its parent's and 2 for its group's. */
long process_id(int pid, int which) {
    if (!pid && !which && own_pid) return own_pid;
    int ids[3];
    TRY(host_process_ids(pid, ids));
    if (!pid) own_pid = ids[0];
    return ids[which];
}

static size_t count_texts(char *const texts[], size_t *bytes) {
    size_t count = 0;
    while (texts && texts[count]) *bytes += strlen(texts[count++]) + 1;
    return count;
}

static char *add_texts(char *at, char *const texts[]) {
    for (; texts && *texts; texts++) at = stpcpy(at, *texts) + 1;
    return at;
}

long linux_execve(const char *path, char *const arguments[], char *const variables[]) {
    char *const program_and_folder[] = {(char *)path, "", NULL};
    Inheritance head = inheritance;
    size_t bytes = sizeof head;
    count_texts(program_and_folder, &bytes);
    head.argument_count = count_texts(arguments, &bytes);
    head.variable_count = count_texts(variables, &bytes);
    int *pairs;
    size_t pair_count = inherited_descriptors(&pairs);
    char *invocation = malloc(bytes);
    long error = -ENOMEM;
    if (pairs && invocation) {
        char *at = mempcpy(invocation, &head, sizeof head);
        add_texts(add_texts(add_texts(at, program_and_folder), arguments), variables);
        error = from_host(host_process_replace(invocation, bytes, pairs, pair_count));
    }
    free(invocation);
    free(pairs);
    return error;
}

/* For `execvp`. As with glibc, a script that has no `#!` is for the shell. */
int execve_or_shell(const char *path, char *const arguments[], char *const variables[]) {
    if (execve(path, arguments, variables) && errno != ENOEXEC) return -1;
    size_t count = count_texts(arguments, &(size_t){});
    char *with_shell[count + 3];
    with_shell[0] = "/bin/sh";
    with_shell[1] = (char *)path;
    with_shell[2] = NULL;
    if (count) memcpy(with_shell + 2, arguments + 1, count * sizeof *arguments);
    return execve(*with_shell, with_shell, variables);
}

/* In Linux's old layout, which starts with the user's time in seconds and microseconds. */
static void describe_usage(long usage[18], uint64_t nanoseconds) {
    memset(usage, 0, 18 * sizeof *usage);
    usage[0] = nanoseconds / NANOSECONDS;
    usage[1] = nanoseconds % NANOSECONDS / 1000;
}

long linux_wait(int which, int *status, int options, long usage[18]) {
    EndedChild child;
    for (;;) {
        TRY(host_process_reap(which, options & WUNTRACED, &child));
        if (child.pid) break;
        if (options & WNOHANG) return 0;
        if (await_news_or_restart()) return -EINTR;
    }
    time_of_children += child.nanoseconds;
    if (status) *status = child.status;
    if (usage) describe_usage(usage, child.nanoseconds);
    return child.pid;
}

long linux_getrusage(int whose, long usage[18]) {
    describe_usage(usage, whose == RUSAGE_CHILDREN ? time_of_children : now(CLOCK_PROCESS_CPUTIME_ID));
    return 0;
}

long linux_times(struct tms *out) {
    const uint64_t tick = NANOSECONDS / TICKS_PER_SECOND;
    if (out) *out = (struct tms){.tms_utime = now(CLOCK_PROCESS_CPUTIME_ID) / tick, .tms_cutime = time_of_children / tick};
    return now(CLOCK_MONOTONIC) / tick;
}
