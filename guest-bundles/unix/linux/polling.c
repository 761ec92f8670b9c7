/* Waiting for several descriptors, a time or a signal. */
#include "linux.h"

#include <time.h>

enum { CLOCK_EVENT, READ_EVENT, WRITE_EVENT };

/* What holds for it now. If that is nothing, the host will have news when it may have changed. */
static short poll_one(int fd, int kind) {
    Subscription subscriptions[] = {{.kind = kind, .target = fd}, {.kind = CLOCK_EVENT, .target = CLOCK_MONOTONIC}};
    Event events[2];
    size_t count;
    if (host_poll_oneoff(subscriptions, events, 2, &count) || events->error) return POLLNVAL;
    if (events->kind != kind) return 0;
    if (kind == WRITE_EVENT) return POLLOUT | POLLWRNORM;
    return POLLIN | POLLRDNORM | (events->has_hung_up ? POLLHUP : 0);
}

/* A pipe's writing end has this once nobody can read. */
static bool has_lost_its_reader(int fd) {
    return (linux_fcntl(fd, F_GETFL, 0) & O_ACCMODE) == O_WRONLY && poll_one(fd, READ_EVENT) & POLLHUP;
}

static long poll_all(struct pollfd *all, size_t count) {
    long ready = 0;
    for (struct pollfd *one = all; one < all + count; one++) {
        one->revents = 0;
        if (one->fd < 0) continue;
        short found = poll_one(one->fd, one->events & (POLLOUT | POLLWRNORM) ? WRITE_EVENT : READ_EVENT);
        if (one->events & POLLOUT && one->events & POLLIN) found |= poll_one(one->fd, READ_EVENT);
        if (found && has_lost_its_reader(one->fd)) found = (found & ~(POLLHUP | POLLIN)) | POLLERR;
        one->revents = found & (one->events | POLLERR | POLLHUP | POLLNVAL);
        ready += one->revents != 0;
    }
    return ready;
}

long linux_ppoll(struct pollfd *all, size_t count, const Time *time, const uint64_t *mask) {
    uint64_t end = end_after(time), earlier_mask = blocked_signals;
    long result = mask ? set_signal_mask(*mask << 1) : 0;
    while (!result && !(result = poll_all(all, count))) {
        uint64_t left = time_until(end);
        /* Even with no time to wait, so that a loop of polls lets the others run. */
        result = await_news(left);
        if (!left) break;
    }
    set_signal_mask(earlier_mask);
    return result;
}

long linux_pselect(int count, fd_set *sets[3], const Time *time, const uint64_t *mask) {
    static const short ASKED[] = {POLLIN, POLLOUT, POLLPRI};
    static const short READY[] = {POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI};
    if (count < 0 || count > FD_SETSIZE) return -EINVAL;
    struct pollfd all[count + 1];
    for (int fd = 0; fd < count; fd++) {
        short events = 0;
        for (int set = 0; set < 3; set++) events |= sets[set] && FD_ISSET(fd, sets[set]) ? ASKED[set] : 0;
        all[fd] = (struct pollfd){events ? fd : -1, events};
    }
    long ready = linux_ppoll(all, count, time, mask);
    if (ready < 0) return ready;
    ready = 0;
    for (int fd = 0; fd < count; fd++) {
        if (all[fd].revents & POLLNVAL) return -EBADF;
        for (int set = 0; set < 3; set++) {
            if (!(all[fd].events & ASKED[set])) continue;
            if (all[fd].revents & READY[set]) ready++;
            else FD_CLR(fd, sets[set]);
        }
    }
    return ready;
}
