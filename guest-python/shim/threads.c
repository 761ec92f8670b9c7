/* Threads that take turns on the one real thread. The prelude's `scheduler` decides whose it is.
 *
 * Each has a thread state of its own, where its Python frames live. A turn ends at a step, which is
 * a backward jump or the start of a function: the evaluator returns and leaves the frames in place,
 * and a later call of it picks them up. That works only if no C function lies among the frames,
 * since its state is on the one C stack. The evaluator's side is in recipe/edits/threads.py. */
#include "shim.h"

#include <pycore_frame.h>
#include <pycore_pyerrors.h>
#include <pycore_runtime.h>
#include <time.h>

enum {
    /* A few milliseconds of a tight loop. Counting keeps the order of turns the same in each run. */
    STEPS_PER_TURN = 20000,
    MOST_STEPS_BETWEEN_LOOKS_AT_THE_CLOCK = 32,
    /* Locks are seldom held across a jump, and often across a call. */
    CALLS_THAT_WAIT_FOR_A_JUMP = 200,
};
static const double LONGEST_TURN_SECONDS = 0.01;

typedef struct {
    PyThreadState *state;
    PyObject *function;
    /* Its outermost and innermost frames, while it is paused. */
    _PyInterpreterFrame *base, *top;
    _Py_CODEUNIT *next_instruction;
} Thread;

/* Counts down to the next call of wardian_consider_pause, unless it is zero. */
int wardian_steps_left;
/* Threads that have started and not ended, besides the main one. */
int wardian_thread_count;
/* Signal handlers run in the main thread, and not in the middle of the scheduler. */
int wardian_holds_signals;
_PyInterpreterFrame *wardian_resumed_frame;
/* Where the thread that has just paused, or is about to go on, does so. */
_Py_CODEUNIT *wardian_next_instruction;

void _PyEval_SignalReceived(void);

/* NULL for the main thread. */
static Thread *running;
static bool main_thread_only_joins, was_kept_from_pausing, only_takes_signals;
/* Calls of the prelude in the main thread that its tracer does not hear of. */
static int hidden_calls;
static double next_timer = INFINITY;
static struct {
    int steps, stride, calls_since_over;
    double ends;
    bool is_over;
} turn;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

void start_turn(void) {
    /* A main thread that only joins still has to run the handlers of other processes' signals. */
    bool is_alone = wardian_thread_count == (running && main_thread_only_joins && !has_relatives);
    wardian_steps_left = !is_alone || next_timer < INFINITY;
    only_takes_signals = has_relatives && !wardian_steps_left;
    if (only_takes_signals) wardian_steps_left = STEPS_PER_TURN;
    if (!wardian_steps_left && !wardian_holds_signals) return;
    wardian_prefers_twins = running && wardian_steps_left;
    wardian_holds_signals = running != NULL;
    if (!running && _PyRuntime.signals.is_tripped) _PyEval_SignalReceived();
    turn = (__typeof__(turn)){.stride = 1};
}

static void hold_turn(void) {
    wardian_steps_left = wardian_prefers_twins = 0;
    wardian_holds_signals = 1;
}

static bool is_turn_over(void) {
    if (turn.is_over) return true;
    double time = now();
    if (!turn.steps) turn.ends = time + LONGEST_TURN_SECONDS;
    turn.steps += turn.stride;
    turn.stride = Py_MIN(2 * turn.stride, MOST_STEPS_BETWEEN_LOOKS_AT_THE_CLOCK);
    turn.is_over = turn.steps >= STEPS_PER_TURN || time >= turn.ends || time >= next_timer;
    return turn.is_over;
}

/* The program did not make this call, so its tracer does not hear of it. */
static int tell_prelude(const char *function) {
    PyThreadState *state = PyThreadState_Get();
    bool is_main = !running;
    state->tracing++;
    hidden_calls += is_main;
    PyObject *done = call_prelude(function, NULL);
    hidden_calls -= is_main;
    state->tracing--;
    Py_XDECREF(done);
    return done ? 0 : -1;
}

/* Returns 1 if the evaluator must pause, 0 if it goes on, and -1 with an exception. */
int wardian_consider_pause(PyThreadState *state, _PyInterpreterFrame *entry, int is_call) {
    if (only_takes_signals) return take_signals(), wardian_steps_left = STEPS_PER_TURN, 0;
    if (!is_turn_over()) return wardian_steps_left = turn.stride, 0;
    wardian_steps_left = 1;
    if (is_call && ++turn.calls_since_over < CALLS_THAT_WAIT_FOR_A_JUMP) return 0;
    /* The main thread never pauses; the others run on top of it. */
    if (!running) return hold_turn(), tell_prelude("end_main_turn");
    if (entry->previous) return was_kept_from_pausing = true, 0;
    running->base = running->top = state->current_frame;
    while (running->base->previous != entry) running->base = running->base->previous;
    running->base->previous = state->current_frame = NULL;
    return 1;
}

/* For C code that runs long, such as that of `re`, and asks about signals very often. */
int wardian_check_timers(void) {
    static unsigned asked;
    if (next_timer == INFINITY || ++asked % MOST_STEPS_BETWEEN_LOOKS_AT_THE_CLOCK) return 0;
    return now() < next_timer ? 0 : (hold_turn(), tell_prelude("ring_timers"));
}

void end_timers(void) {
    if (next_timer < INFINITY && tell_prelude("cancel_timers") < 0) PyErr_Clear();
}

bool is_in_main_thread(void) { return !running; }

void forget_other_threads(void) {
    running = NULL;
    wardian_thread_count = hidden_calls = 0;
}

static PyObject *new_thread(PyObject *module, PyObject *function) {
    Thread *thread = calloc(1, sizeof *thread);
    if (!thread || !(thread->state = PyThreadState_New(PyInterpreterState_Get()))) {
        free(thread);
        return PyErr_NoMemory();
    }
    thread->function = Py_NewRef(function);
    wardian_thread_count++;
    return PyCapsule_New(thread, NULL, NULL);
}

static PyObject *give_turn(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (count != 2) return PyErr_Format(PyExc_TypeError, "give_turn takes two arguments");
    Thread *thread = PyCapsule_GetPointer(args[0], NULL), *outer = running;
    if (!thread) return NULL;
    /* It continues on the caller's C stack, so it has what the caller has left. */
    int stack_left = PyThreadState_Get()->c_recursion_remaining;
    if (stack_left < 100) return PyErr_Format(PyExc_RecursionError, "too many threads wait in C");
    thread->state->c_recursion_remaining = stack_left - 20;

    PyThreadState *caller = PyThreadState_Swap(thread->state);
    running = thread;
    main_thread_only_joins = args[1] == Py_True;
    wardian_resumed_frame = thread->top;
    wardian_next_instruction = thread->next_instruction;
    thread->top = NULL;
    start_turn();
    PyObject *returned = wardian_resumed_frame
                             ? _PyEval_EvalFrameDefault(thread->state, thread->base, 0)
                             : PyObject_CallNoArgs(thread->function);
    thread->next_instruction = wardian_next_instruction;
    hold_turn();
    if (!returned) PyErr_FormatUnraisable("Exception ignored in a thread");
    Py_XDECREF(returned);
    bool has_ended = !thread->top;
    if (has_ended) PyThreadState_Clear(thread->state);
    hold_turn();
    running = outer;
    PyThreadState_Swap(caller);

    if (has_ended) {
        PyThreadState_Delete(thread->state);
        Py_DECREF(thread->function);
        free(thread);
        wardian_thread_count--;
    }
    return PyBool_FromLong(has_ended);
}

static PyObject *start_turn_method(PyObject *module, PyObject *unused) {
    start_turn();
    Py_RETURN_NONE;
}

static PyObject *hold_turn_method(PyObject *module, PyObject *unused) {
    hold_turn();
    Py_RETURN_NONE;
}

static PyObject *end_turn_at_next_jump(PyObject *module, PyObject *unused) {
    wardian_steps_left = turn.is_over = true;
    Py_RETURN_NONE;
}

static PyObject *take_missed_pause(PyObject *module, PyObject *unused) {
    PyObject *was_so = PyBool_FromLong(was_kept_from_pausing);
    was_kept_from_pausing = false;
    return was_so;
}

static PyObject *set_next_timer(PyObject *module, PyObject *time) {
    next_timer = PyFloat_AsDouble(time);
    return PyErr_Occurred() ? NULL : Py_None;
}

static PyObject *run_signal_handlers(PyObject *module, PyObject *unused) {
    if (!running) take_signals();
    if (running || !_PyRuntime.signals.is_tripped) Py_RETURN_FALSE;
    start_turn();
    /* A handler is the program's own code, and is traced. */
    PyThreadState *state = PyThreadState_Get();
    int hidden = hidden_calls;
    state->tracing -= hidden;
    hidden_calls = 0;
    int status = _PyErr_CheckSignalsTstate(state);
    hidden_calls = hidden;
    state->tracing += hidden;
    hold_turn();
    return status < 0 ? NULL : Py_True;
}

PyMethodDef thread_methods[] = {
    {"end_turn_at_next_jump", end_turn_at_next_jump, METH_NOARGS},
    {"give_turn", _PyCFunction_CAST(give_turn), METH_FASTCALL},
    {"hold_turn", hold_turn_method, METH_NOARGS},
    {"new_thread", new_thread, METH_O},
    {"run_signal_handlers", run_signal_handlers, METH_NOARGS},
    {"set_next_timer", set_next_timer, METH_O},
    {"start_turn", start_turn_method, METH_NOARGS},
    {"take_missed_pause", take_missed_pause, METH_NOARGS},
    {NULL},
};
