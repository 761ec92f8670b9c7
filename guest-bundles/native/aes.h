#include <Python.h>
#include <stdbool.h>

/* Each takes a key, the first block of a chain or None for blocks that stand alone, and the data. */
PyObject *aes_encrypt(PyObject *module, PyObject *args);
PyObject *aes_decrypt(PyObject *module, PyObject *args);
