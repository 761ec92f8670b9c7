#pragma once
#include_next <string.h>

/* musl lacks it, and `libc/strings.c` has a quick one. */
void *rawmemchr(const void *, int);
