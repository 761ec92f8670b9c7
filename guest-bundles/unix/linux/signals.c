/* The host ends or stops a process whose signal has no handler. Handlers run here, in system calls.
 *
 * A set has the bit `1 << signal`, as the host's do. Linux's have it one lower. */
#include "linux.h"

#define BIT(signal) (1ull << (signal))

enum { LAST_SIGNAL = 63, CALLS_BETWEEN_LOOKS = 32 };
static const uint64_t UNSTOPPABLE = BIT(SIGKILL) | BIT(SIGSTOP);

typedef enum { NONE_RAN, CALL_RESTARTS, CALL_FAILS } Handling;

uint64_t blocked_signals;
static uint64_t handled, ignored, pending;
static Action actions[LAST_SIGNAL + 1];

/* A blocked one counts as caught, so that the host leaves it waiting. */
static void declare(void) {
    static uint64_t declared_caught, declared_ignored;
    uint64_t caught = handled | (blocked_signals & ~ignored);
    if (caught == declared_caught && ignored == declared_ignored) return;
    host_signals_declare(declared_caught = caught, declared_ignored = ignored);
}

static void take(void) {
    uint64_t arrived;
    host_signals_take(&arrived);
    pending |= arrived;
}

static Handling handle(int signal) {
    Action action = actions[signal];
    if (action.handler == SIG_IGN) return NONE_RAN;
    if (action.handler == SIG_DFL) return host_process_signal(getpid(), signal), NONE_RAN;
    uint64_t earlier_mask = blocked_signals;
    if (action.flags & SA_RESETHAND) linux_sigaction(signal, &(Action){SIG_DFL}, NULL);
    blocked_signals |= (action.mask << 1 | (action.flags & SA_NODEFER ? 0 : BIT(signal))) & ~UNSTOPPABLE;
    declare();
    int earlier_errno = errno;
    call_loosely(action.handler, signal, (long)&(siginfo_t){.si_signo = signal}, 0);
    errno = earlier_errno;
    blocked_signals = earlier_mask;
    declare();
    return action.flags & SA_RESTART ? CALL_RESTARTS : CALL_FAILS;
}

static Handling run_handlers(void) {
    Handling gravest = NONE_RAN;
    take();
    while (pending & ~blocked_signals) {
        int signal = __builtin_ctzll(pending & ~blocked_signals);
        pending &= ~BIT(signal);
        Handling handling = handle(signal);
        if (handling > gravest) gravest = handling;
    }
    return gravest;
}

void look_for_signals_sometimes(void) {
    static unsigned calls;
    if (handled && ++calls % CALLS_BETWEEN_LOOKS == 0) run_handlers();
}

static Handling handle_or_wait(uint64_t nanoseconds) {
    Handling before = run_handlers();
    if (before) return before;
    host_await_news(nanoseconds);
    return run_handlers();
}

/* For the calls that any handler interrupts. */
long await_news(uint64_t nanoseconds) { return handle_or_wait(nanoseconds) ? -EINTR : 0; }

/* For those that `SA_RESTART` lets go on. */
long await_news_or_restart(void) {
    Handling handling = run_handlers();
    /* What the caller was refused comes first if it can now succeed, so no handler runs after this. */
    if (!handling) host_await_news(FOREVER);
    return handling == CALL_FAILS ? -EINTR : 0;
}

/* Fails if that lets a handler run. */
long set_signal_mask(uint64_t mask) {
    bool frees_any = blocked_signals & ~mask;
    blocked_signals = mask & ~UNSTOPPABLE;
    declare();
    return frees_any && run_handlers() ? -EINTR : 0;
}

long linux_sigprocmask(int how, const uint64_t *set, uint64_t *earlier) {
    uint64_t before = blocked_signals, given = set ? *set << 1 : 0;
    if (earlier) *earlier = before >> 1;
    if (set) set_signal_mask(how == SIG_BLOCK ? before | given : how == SIG_UNBLOCK ? before & ~given : given);
    return 0;
}

long linux_sigpending(uint64_t *set) {
    take();
    *set = pending >> 1;
    return 0;
}

long linux_sigaction(int signal, const Action *wanted, Action *earlier) {
    if (signal < 1 || signal > LAST_SIGNAL || (wanted && BIT(signal) & UNSTOPPABLE)) return -EINVAL;
    if (earlier) *earlier = actions[signal];
    if (!wanted) return 0;
    actions[signal] = *wanted;
    handled &= ~BIT(signal);
    ignored &= ~BIT(signal);
    if (wanted->handler == SIG_IGN) ignored |= BIT(signal);
    else if (wanted->handler != SIG_DFL) handled |= BIT(signal);
    pending &= ~ignored;
    declare();
    return 0;
}

long linux_kill(int which, int signal) {
    TRY(host_process_signal(which, signal));
    run_handlers();
    return 0;
}

long linux_raise(int signal) { return linux_kill(getpid(), signal); }

void inherit_signals(uint64_t inherited) {
    for (; inherited; inherited &= inherited - 1) {
        linux_sigaction(__builtin_ctzll(inherited), &(Action){SIG_IGN}, NULL);
    }
}

void forget_pending_signals(void) { pending = 0; }

struct __jmp_buf_tag *__remember_mask(sigjmp_buf buffer, int is_wanted) {
    buffer->__fl = is_wanted;
    memcpy(buffer->__ss, &blocked_signals, sizeof blocked_signals);
    return buffer;
}

void siglongjmp(sigjmp_buf buffer, int value) {
    uint64_t mask;
    memcpy(&mask, buffer->__ss, sizeof mask);
    if (buffer->__fl) set_signal_mask(mask);
    longjmp(buffer, value);
}
