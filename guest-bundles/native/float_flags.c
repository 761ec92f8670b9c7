/* Takes the place of libc's floating-point flags, which are never set. float_errors.c sets these. */
#include <fenv.h>

static int flags;

int feclearexcept(int which) { return flags &= ~which, 0; }
int feraiseexcept(int which) { return flags |= which, 0; }
int fetestexcept(int which) { return flags & which; }
int fegetround(void) { return FE_TONEAREST; }
int __fesetround(int mode) { return 0; }
int fegetenv(fenv_t *saved) { return saved->flags = flags, 0; }
int fesetenv(const fenv_t *saved) { return flags = saved == FE_DFL_ENV ? 0 : saved->flags, 0; }
