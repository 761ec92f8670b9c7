/* WebAssembly has no flags for floating-point errors. native/float_flags.c keeps them in software. */
#define FE_INVALID 1
#define FE_DIVBYZERO 4
#define FE_OVERFLOW 8
#define FE_UNDERFLOW 16
#define FE_INEXACT 32
#define FE_ALL_EXCEPT 61
#define FE_TONEAREST 0

typedef unsigned long fexcept_t;
typedef struct {
    unsigned long flags;
} fenv_t;

#define FE_DFL_ENV ((const fenv_t *)-1)
