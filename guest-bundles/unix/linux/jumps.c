/* What the compiler calls for `setjmp` and `longjmp`, which it turns into a catch and a throw. It would
 * miscompile a function that uses them in this file. */
#include "linux.h"

enum { LONGJMP_TAG = 1 };

typedef struct {
    void *invocation;
    uint32_t label;
    /* The catch reads these two. */
    struct {
        void *buffer;
        int value;
    } thrown;
} Jump;

jmp_buf last_resort;
int last_jump_value;

void __wasm_setjmp(Jump *jump, uint32_t label, void *invocation) {
    jump->invocation = invocation;
    jump->label = label;
}

uint32_t __wasm_setjmp_test(Jump *jump, void *invocation) {
    if (invocation == ((Jump *)last_resort)->invocation) jump = (Jump *)last_resort;
    return jump->invocation == invocation ? jump->label : 0;
}

void __wasm_longjmp(Jump *jump, int value) {
    jump->thrown.buffer = jump;
    jump->thrown.value = last_jump_value = value ?: 1;
    __builtin_wasm_throw(LONGJMP_TAG, &jump->thrown);
}
