/* The compiler turns `setjmp` into a catch, and knows it by that name alone. */
#pragma once
#include_next <setjmp.h>

struct __jmp_buf_tag *__remember_mask(sigjmp_buf, int is_wanted);

#define sigsetjmp(buffer, saves_mask) setjmp(__remember_mask(buffer, saves_mask))
#define _setjmp(buffer) setjmp(buffer)
#define _longjmp(buffer, value) longjmp(buffer, value)
