/* The memory-hard part of scrypt (RFC 7914). The prelude does the rest. */
#include "shim.h"

/* 64 bytes. WebAssembly is little-endian, as the words of the algorithm are. */
typedef struct {
    uint32_t words[16];
} Block;

static void salsa20_8(Block *block) {
    static const uint8_t QUARTERS[8][4] = {{0, 4, 8, 12}, {5, 9, 13, 1}, {10, 14, 2, 6},
                                           {15, 3, 7, 11}, {0, 1, 2, 3},  {5, 6, 7, 4},
                                           {10, 11, 8, 9}, {15, 12, 13, 14}};
    Block mixed = *block;
    uint32_t *x = mixed.words;
    for (int round = 0; round < 4; round++) {
#pragma clang loop unroll(full)
        for (int quarter = 0; quarter < 8; quarter++) {
            const uint8_t *at = QUARTERS[quarter];
            x[at[1]] ^= __builtin_rotateleft32(x[at[0]] + x[at[3]], 7);
            x[at[2]] ^= __builtin_rotateleft32(x[at[1]] + x[at[0]], 9);
            x[at[3]] ^= __builtin_rotateleft32(x[at[2]] + x[at[1]], 13);
            x[at[0]] ^= __builtin_rotateleft32(x[at[3]] + x[at[2]], 18);
        }
    }
    for (int word = 0; word < 16; word++) block->words[word] += x[word];
}

static void xor_into(Block *target, const Block *source, size_t count) {
    for (size_t block = 0; block < count; block++) {
        for (int word = 0; word < 16; word++) target[block].words[word] ^= source[block].words[word];
    }
}

static void mix_blocks(Block *to, const Block *from, size_t count) {
    Block last = from[count - 1];
    for (size_t block = 0; block < count; block++) {
        xor_into(&last, &from[block], 1);
        salsa20_8(&last);
        to[block / 2 + block % 2 * count / 2] = last;
    }
}

/* Takes 128 * r bytes and the cost, which is a power of two. */
PyObject *scrypt_mix(PyObject *module, PyObject *args) {
    const char *given;
    Py_ssize_t size, cost;
    if (!PyArg_ParseTuple(args, "y#n", &given, &size, &cost)) return NULL;
    if (size < 128 || size % 128 || cost < 2) return PyErr_BadArgument(), NULL;
    size_t count = size / sizeof(Block);
    /* One row for each step, and one to work in. */
    Block *table = PyMem_Calloc((size_t)cost + 2, size);
    if (!table) return PyErr_NoMemory();
    Block *current = table + cost * count, *spare = current + count;
    memcpy(table, given, size);
    for (Block *row = table; row < current; row += count) mix_blocks(row + count, row, count);
    for (Py_ssize_t step = 0; step < cost; step++) {
        xor_into(current, table + (current[count - 1].words[0] & (cost - 1)) * count, count);
        mix_blocks(spare, current, count);
        Block *earlier = current;
        current = spare, spare = earlier;
    }
    PyObject *mixed = PyBytes_FromStringAndSize((const char *)current, size);
    PyMem_Free(table);
    return mixed;
}
