/* What the link step writes: `bundler/unix/link.py`. */
#pragma once

typedef struct {
    const char *name;
    int (*run)(int count, char **arguments, char **variables);
} Program;

enum { HAS_RESULT = 4 };

/* Sorted by name. */
extern const Program PROGRAMS[];
extern const unsigned PROGRAM_COUNT;
/* For each pointer to a function, the number of its parameters, plus `HAS_RESULT` if it has one. */
extern const unsigned char SIGNATURES[];
