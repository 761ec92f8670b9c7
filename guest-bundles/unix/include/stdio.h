#include_next <stdio.h>

/* As glibc has it. musl's is an eighth of that, and each buffer is a call of the host. */
#undef BUFSIZ
#define BUFSIZ 8192
