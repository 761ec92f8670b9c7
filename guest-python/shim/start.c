/* Starts the interpreter and readies it for the snapshot. Runs once, never per call. */
#include "shim.h"

#include <unistd.h>

#define LIBRARY L"/usr/lib/python" Py_STRINGIFY(PY_MAJOR_VERSION) "." Py_STRINGIFY(PY_MINOR_VERSION)
enum { RESERVE_BYTES = 1 << 20 };

PyObject *prelude, *main_globals;
static void *reserve;

void release_reserve(void) {
    free(reserve);
    reserve = NULL;
}

static void check(PyStatus status) {
    if (PyStatus_Exception(status)) Py_ExitStatusException(status);
}

static PyObject *need(PyObject *object) {
    if (object) return object;
    PyErr_Print();
    abort();
}

EXPORT("wardian_start") void start(void) {
    PyPreConfig preconfig;
    PyPreConfig_InitIsolatedConfig(&preconfig);
    preconfig.utf8_mode = 1;
    check(Py_PreInitialize(&preconfig));
    if (PyImport_AppendInittab("_wardian_native", init_native_module) < 0) abort();
    if (extension_add_modules) extension_add_modules();
    if (chdir("/work") < 0) abort();

    PyConfig config;
    PyConfig_InitIsolatedConfig(&config);
    /* Nothing may wait in a buffer when the host stops the guest. */
    config.buffered_stdio = 0;
    config.write_bytecode = 0;
    /* The snapshot holds hashed strings, so the seed could not differ between runs anyway. */
    config.use_hash_seed = 1;
    config.hash_seed = 0;
    config.pathconfig_warnings = 0;
    /* The copies in the library carry our adapters; the frozen ones do not. */
    config.use_frozen_modules = 0;
    config.module_search_paths_set = 1;
    check(PyWideStringList_Append(&config.module_search_paths, LIBRARY));
    check(PyConfig_SetString(&config, &config.home, L"/usr"));
    check(PyConfig_SetString(&config, &config.executable, L"/usr/bin/python3"));
    check(PyConfig_SetString(&config, &config.stdlib_dir, LIBRARY));
    check(Py_InitializeFromConfig(&config));
    PyConfig_Clear(&config);
    configure_sqlite();

    main_globals = PyModule_GetDict(need(PyImport_AddModuleRef("__main__")));
    prelude = need(PyImport_ImportModule("_wardian.entry"));
    script_lines = need(PyObject_GetAttrString(need(PyImport_ImportModule("linecache")), "cache"));
}

EXPORT("wardian_seal") void seal(void) {
    Py_DECREF(need(call_prelude("seal", NULL)));
    reserve = malloc(RESERVE_BYTES);
    arrange_heap();
    wardian_entropy_epoch++;
    remember_clean_state();
}
