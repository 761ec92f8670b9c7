/* What the parts of the shim share. The host trusts none of this code. */
#pragma once

#include <Python.h>
#include <stdbool.h>
#include <stdint.h>

#define EXPORT(name) __attribute__((export_name(name)))
#define IMPORT(name) __attribute__((import_module("wardian"), import_name(name)))

/* Copies the message that the host has waiting. */
IMPORT("receive") void host_receive(void *buffer, size_t length);
/* Says that the code is about to run. From then on, the host takes no word that it never ran. */
IMPORT("begin") void host_begin(void);
/* Says how the run ended. */
IMPORT("reply") void host_reply(const void *frame, size_t length);
/* Says whether the run, if it ended now, would have lacked memory. */
IMPORT("lacks_memory") void host_lacks_memory(bool is_so);
/* Says that no later call of the session reads these bytes before it has written them. */
IMPORT("release") void host_release(const void *start, size_t length);
/* Ends the run as crashed. */
IMPORT("abort") _Noreturn void host_abort(void);
/* Gives the workspace's quota and the bytes in use. */
IMPORT("space") void host_space(uint64_t total_and_used[2]);
/* One more than the highest number that a descriptor can have. */
IMPORT("descriptor_limit") uint32_t host_descriptor_limit(void);

/* An optional guest defines these, in guest-bundles/native/. In the default one they are null. */
__attribute__((weak)) void extension_add_modules(void);
__attribute__((weak)) int extension_before_call(bool has_new_entropy);
__attribute__((weak)) void extension_after_call(PyObject *value_or_null);
__attribute__((weak)) PyObject *extension_repr(PyObject *value);

/* wire.c: the value encoding that crates/data/src/value/wire.rs describes. */

typedef struct {
    char *bytes;
    size_t length, capacity, limit;
    /* The policy's key for the limit. */
    const char *setting;
    char small[256];
} Frame;

void frame_open(Frame *frame, size_t limit, const char *setting);
void frame_close(Frame *frame);
/* These return -1 with an exception set on failure. */
int frame_put(Frame *frame, PyObject *value);
int frame_put_tuple_header(Frame *frame, uint32_t count);
int frame_put_int(Frame *frame, int32_t value);
/* Decodes one of the host's values, and moves past it. */
PyObject *take_value(const char **cursor);
/* Fetches and decodes the host's waiting message. */
PyObject *receive_value(size_t length);

/* start.c */

/* Calls `function` of the prelude's `entry` module, with arguments as for Py_BuildValue. */
#define call_prelude(function, ...) PyObject_CallMethod(prelude, function, __VA_ARGS__)
extern PyObject *prelude;
extern PyObject *main_globals;
/* Gives back memory that was set aside for reporting a MemoryError. */
void release_reserve(void);

/* compile.c */

/* Returns (code of the statements or None, code of a final expression or None). */
PyObject *compile_script(PyObject *source, PyObject *filename);

/* constants.c */

int share_constants(PyObject *statements, PyObject *expression);

/* free_memory.c */

/* Nothing may be allocated after this, until the next call. */
void release_free_memory(void), use_up_scattered_regions(void);

/* free_names.c */

/* The names that compiled code reads and nothing defines, between spaces. */
PyObject *free_names(PyObject *parts);

/* reply.c */

/* Sends the exception that is set, as this function of the prelude describes it. */
void report_exception(const char *describer);
/* Sends a value and its repr. NULL stands for no result. */
int report_result(PyObject *value, size_t limit);
int report_bytecode(PyObject *parts);

/* run.c */

bool awaits(PyObject *code);
/* Gives the value of the final expression, or None. */
PyObject *execute(PyObject *parts, PyObject *globals);
/* Whether a frame of this code, with none above it, is what `execute` is waiting for. */
bool is_script(PyObject *code);
/* For whoever has lost the C stack: goes on once that frame has given `value`, or NULL. */
PyObject *execute_the_rest(PyObject *value);

/* restart.c */

/* Goes right before a question that may suspend the call, from a frame that holds nothing on its
 * stack. If the call is restarted, that frame is dropped, and returns what `ask_again` gives. */
void offer_restart(PyObject *(*ask_again)(void));
void withdraw_restart(void);
PyObject *restarted_function(void);
/* Runs the script's frames to their end. */
PyObject *restart(void);
/* Drops the frame that is calling C, and gives its caller. */
struct _PyInterpreterFrame *drop_calling_frame(PyThreadState *state);

/* rows.c */

int map_rows(PyObject *parts, size_t limit);

/* functions.c */

/* Takes (the limit on a call's size, each function's entry...). */
int define_functions(PyObject *functions);
extern PyMethodDef call_methods[];

/* result.c */

/* What the variable `result` held before the code ran. Either may be NULL. */
typedef struct {
    PyObject *value, *contents;
} EarlierResult;

EarlierResult note_earlier_result(PyObject *globals, PyObject *statements, bool is_in_session,
                                  size_t limit);
/* Gives a new reference, or NULL if the call has no such result. */
PyObject *own_result(PyObject *globals, EarlierResult earlier, PyObject *statements, size_t limit);

/* sources.c */

/* By file name: each script's source, and linecache's cache. */
extern PyObject *script_sources, *script_lines;
int remember_source(PyObject *filename, PyObject *source, bool is_in_session);
void forget_unused_sources(void);

/* heap_layout.c */

void arrange_heap(void);

/* scrypt.c */

PyObject *scrypt_mix(PyObject *module, PyObject *args);

/* times.c */

PyObject *set_time_zone(PyObject *module, PyObject *function);

/* shortage.c */

void note_refused_memory(void);

/* shutdown.c */

void remember_clean_state(void);
/* Does what CPython would do on exit, as far as a program can tell. */
void shut_down(void);
PyObject *unfinalized_objects(PyObject *module, PyObject *unused);
extern bool shutdown_requested;

/* sqlite.c */

void configure_sqlite(void);

/* threads.c */

extern PyMethodDef thread_methods[];
extern int wardian_steps_left, wardian_thread_count;
/* Lets the running thread be interrupted again, if there are others or a timer is set. */
void start_turn(void);
/* Between a session's calls nothing runs that could take a signal. */
void end_timers(void);
bool is_in_main_thread(void);
/* In a forked child, the thread that forked is the only one. */
void forget_other_threads(void);

/* twins.c */

extern PyMethodDef twin_methods[];
extern int wardian_prefers_twins;

/* descriptors.c */

extern PyMethodDef descriptor_methods[];

/* mappings.c */

void store_mappings(void);
/* Whether the program can write to memory that it takes to be shared. */
bool has_shared_mapping(bool of_a_file);

/* processes.c */

extern PyMethodDef process_methods[];
/* Whether this is a child process, or has started one in this call. */
extern bool has_relatives;
/* Marks the signals that other processes have sent, so that their handlers run. */
void take_signals(void);
/* For an interpreter that goes on after its call or its row. Keeps the exception that is set. */
void end_children(void);

/* fork.c */

PyObject *fork_process(PyObject *module, PyObject *unused);

/* native.c */

PyObject *init_native_module(void);
extern PyObject *outcome_warnings;
/* The program's own limit, below the host's. */
extern uint64_t most_memory;

/* Added to CPython by recipe/edits/. */
extern unsigned wardian_entropy_epoch;
