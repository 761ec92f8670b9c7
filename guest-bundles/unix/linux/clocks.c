/* Clocks, sleeping and the alarm. */
#include "linux.h"

#include <sys/time.h>
#include <time.h>

enum { MICROSECOND = 1000 };

uint64_t now(int clock) {
    uint64_t time;
    host_clock_time_get(clock, 0, &time);
    return time;
}

static uint64_t nanoseconds_of(const Time *time) {
    if ((uint64_t)time->seconds >= FOREVER / NANOSECONDS / 2) return FOREVER;
    return (uint64_t)time->seconds * NANOSECONDS + time->nanoseconds;
}

static Time time_of(uint64_t nanoseconds) { return (Time){nanoseconds / NANOSECONDS, nanoseconds % NANOSECONDS}; }

/* By the monotonic clock. */
uint64_t end_after(const Time *time) {
    uint64_t span = time ? nanoseconds_of(time) : FOREVER;
    return span == FOREVER ? FOREVER : now(CLOCK_MONOTONIC) + span;
}

uint64_t time_until(uint64_t end) {
    if (end == FOREVER) return FOREVER;
    uint64_t present = now(CLOCK_MONOTONIC);
    return end > present ? end - present : 0;
}

static int host_clock(int clock) {
    if (clock == CLOCK_REALTIME_COARSE) return CLOCK_REALTIME;
    return clock <= CLOCK_THREAD_CPUTIME_ID ? clock : CLOCK_MONOTONIC;
}

long linux_clock_gettime(int clock, Time *out) {
    if (clock < 0 || clock > CLOCK_BOOTTIME) return -EINVAL;
    *out = time_of(now(host_clock(clock)));
    return 0;
}

long linux_clock_nanosleep(int clock, int flags, const Time *time, Time *rest) {
    if (time->seconds < 0 || (uint64_t)time->nanoseconds >= NANOSECONDS) return -EINVAL;
    uint64_t span = nanoseconds_of(time), start = flags & TIMER_ABSTIME ? now(host_clock(clock)) : 0;
    Time relative = time_of(span > start ? span - start : 0);
    /* One that has no end is still a sleep, and no deadlock. */
    uint64_t end = end_after(&relative) - (span == FOREVER);
    for (uint64_t left = time_until(end); left; left = time_until(end)) {
        if (!await_news(left)) continue;
        if (rest) *rest = time_of(time_until(end));
        return -EINTR;
    }
    return 0;
}

/* Each has the interval and then the first time, in seconds and microseconds. */
long linux_setitimer(int which, const long wanted[4], long earlier[4]) {
    if (which != ITIMER_REAL) return -EINVAL;
    uint64_t interval = nanoseconds_of(&(Time){wanted[0], wanted[1] * MICROSECOND});
    uint64_t first = nanoseconds_of(&(Time){wanted[2], wanted[3] * MICROSECOND});
    uint64_t before[2];
    TRY(host_process_alarm(first, interval, before));
    for (int index = 0; earlier && index < 2; index++) {
        Time time = time_of(before[1 - index]);
        earlier[2 * index] = time.seconds;
        earlier[2 * index + 1] = time.nanoseconds / MICROSECOND;
    }
    return 0;
}
