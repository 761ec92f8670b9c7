/* WebAssembly has one way to round, and no flags. */
#define FE_ALL_EXCEPT 0
#define FE_TONEAREST 0
#define FE_DFL_ENV ((const fenv_t *)-1)

typedef unsigned long fexcept_t;
typedef unsigned long fenv_t;
