/* Takes the place of libc's processor time and time zone. */
#include "shim.h"

#include <sys/times.h>
#include <time.h>
#include <unistd.h>
#include <wasi/api.h>

enum { NANOSECONDS = 1000000000 };

/* The prelude's function for the zone that TZ names, or NULL in UTC. */
static PyObject *find_offset;

static clock_t read_clock(__wasi_clockid_t id) {
    __wasi_timestamp_t now;
    return __wasi_clock_time_get(id, 0, &now) ? -1 : now;
}

clock_t clock(void) { return read_clock(__WASI_CLOCKID_PROCESS_CPUTIME_ID); }

/* libc's counts nanoseconds, where callers expect ticks. */
clock_t times(struct tms *used) {
    long tick = NANOSECONDS / sysconf(_SC_CLK_TCK);
    *used = (struct tms){.tms_utime = clock() / tick};
    return read_clock(__WASI_CLOCKID_MONOTONIC) / tick;
}

PyObject *set_time_zone(PyObject *module, PyObject *function) {
    Py_XSETREF(find_offset, function == Py_None ? NULL : Py_NewRef(function));
    Py_RETURN_NONE;
}

/* localtime and mktime ask this. `other_offset` is the one that holds in the other season. */
void __secs_to_zone(long long seconds, int is_local, int *is_summer, int *offset,
                    long *other_offset, const char **name) {
    long other = 3600;
    *is_summer = *offset = 0;
    *name = "UTC";
    if (find_offset) {
        /* The prelude keeps each name alive. */
        PyObject *found = PyObject_CallFunction(find_offset, "Li", seconds, is_local);
        if (!found || !PyArg_ParseTuple(found, "pils", is_summer, offset, &other, name)) {
            /* Neither caller can fail, and UTC would be a wrong answer. */
            PyErr_Print();
            abort();
        }
        Py_DECREF(found);
    }
    if (other_offset) *other_offset = other;
}

/* libc defines these beside the function above, so they have to be replaced too. */
const char __utc[] = "GMT";

const char *__tm_to_tzname(const struct tm *moment) { return moment->tm_zone; }
