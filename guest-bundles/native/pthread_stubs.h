/* Takes the place of CPython's, which is not valid C++. */
#include <pthread.h>
