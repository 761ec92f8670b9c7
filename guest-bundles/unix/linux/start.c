/* The start of a program: the host's message becomes `main`'s arguments. */
#include "linux.h"

#include <elf.h>
#include <stdio.h>

#include "programs.h"

/* The descriptors' numbers follow, then the texts, each ended by NUL: the program's own name, the
 * arguments and the variables. What is left is the session's shell. */
typedef struct {
    Inheritance inheritance;
    uint64_t ignored_signals, memory;
    uint32_t descriptor_count, keeps_shell;
    int descriptors[];
} Message;

/* `fork.c` needs so much of the stack's top for a child's root. */
enum { ROOT_BYTES = 1024, PAGE_BYTES = 4096 };

Inheritance inheritance;
uint64_t memory_of_the_call;
/* What it is known by, whatever its first argument says. */
char *name_in_bundle;

static const char *shell;
static size_t shell_bytes;

void __init_libc(char **variables, char *name);
void __wasm_call_ctors(void);

const char *session_shell(size_t *length) {
    *length = shell_bytes;
    return shell;
}

void keep_session_shell(const char *text, size_t length) { host_shell_keep(text, length); }

long call_loosely(void *function, long first, long second, long third) {
    switch (SIGNATURES[(uintptr_t)function]) {
    case 0: return ((void (*)(void))function)(), 0;
    case 1: return ((void (*)(long))function)(first), 0;
    case 2: return ((void (*)(long, long))function)(first, second), 0;
    case 3: return ((void (*)(long, long, long))function)(first, second, third), 0;
    case HAS_RESULT + 0: return ((long (*)(void))function)();
    case HAS_RESULT + 1: return ((long (*)(long))function)(first);
    case HAS_RESULT + 2: return ((long (*)(long, long))function)(first, second);
    default: return ((long (*)(long, long, long))function)(first, second, third);
    }
}

static char *take_texts(char *text, size_t count, char **into) {
    for (size_t index = 0; index < count; index++, text += strlen(text) + 1) into[index] = text;
    into[count] = NULL;
    return text;
}

static int compare_names(const void *name, const void *program) {
    return strcmp(name, ((const Program *)program)->name);
}

static _Noreturn __attribute__((noinline)) void start(Message *message, size_t length) {
    inheritance = message->inheritance;
    memory_of_the_call = message->memory;
    for (size_t index = 0; index < message->descriptor_count; index++) note_opened(message->descriptors[index], false);

    /* As Linux lays them out: the arguments, the variables, and facts about the machine. */
    const size_t facts[] = {AT_PAGESZ, PAGE_BYTES, AT_NULL};
    size_t count = inheritance.argument_count, words = count + inheritance.variable_count + 2;
    char **arguments = malloc(words * sizeof *arguments + sizeof facts), **variables = arguments + count + 1;
    if (!arguments) __builtin_trap();
    char *name = name_in_bundle = (char *)(message->descriptors + message->descriptor_count);
    char *rest = take_texts(name + strlen(name) + 1, count, arguments);
    rest = take_texts(rest, inheritance.variable_count, variables);
    memcpy(arguments + words, facts, sizeof facts);
    if (message->keeps_shell) shell = rest, shell_bytes = (char *)message + length - rest;

    __init_libc(variables, arguments[0]);
    inherit_signals(message->ignored_signals);
    const Program *program = bsearch(name, PROGRAMS, PROGRAM_COUNT, sizeof *PROGRAMS, compare_names);
    if (!program) abort();
    exit(program->run(count, arguments, variables));
}

EXPORT("wardian_spawned") void spawned(size_t length) {
    char root[ROOT_BYTES];
    __asm__ volatile("" : : "r"(root) : "memory");
    __wasm_call_ctors();
    Message *message = malloc(length);
    if (!message) __builtin_trap();
    host_receive(message, length);
    start(message, length);
}
