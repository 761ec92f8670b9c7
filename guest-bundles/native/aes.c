/* AES as FIPS 197 gives it, to open and write encrypted PDFs. Its timing depends on its data. */
#include "aes.h"

#include <stdint.h>
#include <string.h>

enum { BLOCK = 16, MOST_ROUNDS = 14 };
typedef uint8_t Block __attribute__((vector_size(BLOCK), aligned(1)));

typedef struct {
    Block keys[MOST_ROUNDS + 1];
    int rounds;
} Schedule;

static uint8_t substitutes[256], originals[256];

/* In the field of 256 elements. */
static uint8_t doubled(uint8_t value) { return value << 1 ^ (value >> 7) * 0x1b; }
static Block all_doubled(Block values) { return values << 1 ^ (values >> 7) * 0x1b; }

__attribute__((constructor)) static void fill_tables(void) {
    /* The powers of 3 are all the elements but 0. */
    uint8_t powers[255] = {1};
    for (int at = 1; at < 255; at++) powers[at] = powers[at - 1] ^ doubled(powers[at - 1]);
    substitutes[0] = 0x63;
    for (int at = 0; at < 255; at++) {
        uint8_t inverse = powers[(255 - at) % 255], mixed = 0x63;
        for (int bits = 0; bits < 5; bits++) mixed ^= __builtin_rotateleft8(inverse, bits);
        substitutes[powers[at]] = mixed;
    }
    for (int value = 0; value < 256; value++) originals[substitutes[value]] = value;
}

static void expand(Schedule *schedule, const char *key, int key_bytes) {
    uint8_t *bytes = memcpy(schedule->keys, key, key_bytes), constant = 1;
    schedule->rounds = key_bytes / 4 + 6;
    for (int at = key_bytes; at < (schedule->rounds + 1) * BLOCK; at += 4) {
        bool starts_key = at % key_bytes == 0;
        bool substitutes_word = starts_key || (key_bytes == 32 && at % key_bytes == 16);
        for (int byte = 0; byte < 4; byte++) {
            uint8_t before = bytes[at - 4 + (byte + starts_key) % 4];
            if (substitutes_word) before = substitutes[before];
            bytes[at + byte] = bytes[at + byte - key_bytes] ^ before;
        }
        if (starts_key) bytes[at] ^= constant, constant = doubled(constant);
    }
}

static Block next_rows(Block state) {
    return __builtin_shufflevector(state, state, 1, 2, 3, 0, 5, 6, 7, 4, 9, 10, 11, 8, 13, 14, 15, 12);
}

static Block mix_columns(Block state) {
    Block pairs = state ^ next_rows(state);
    return next_rows(state) ^ next_rows(next_rows(pairs)) ^ all_doubled(pairs);
}

static Block unmix_columns(Block state) {
    return mix_columns(state ^ all_doubled(all_doubled(state ^ next_rows(next_rows(state)))));
}

static Block encrypt_block(const Schedule *schedule, Block state) {
    state ^= schedule->keys[0];
    for (int round = 1; round <= schedule->rounds; round++) {
        Block next;
        for (int at = 0; at < BLOCK; at++) next[at] = substitutes[state[at * 5 % BLOCK]];
        state = (round < schedule->rounds ? mix_columns(next) : next) ^ schedule->keys[round];
    }
    return state;
}

static Block decrypt_block(const Schedule *schedule, Block state) {
    for (int round = schedule->rounds; round >= 1; round--) {
        Block keyed = state ^ schedule->keys[round];
        if (round < schedule->rounds) keyed = unmix_columns(keyed);
        for (int at = 0; at < BLOCK; at++) state[at * 5 % BLOCK] = originals[keyed[at]];
    }
    return state ^ schedule->keys[0];
}

static PyObject *transform(PyObject *args, bool decrypts) {
    const char *key, *start, *data;
    Py_ssize_t key_bytes, start_bytes, size;
    if (!PyArg_ParseTuple(args, "y#z#y#", &key, &key_bytes, &start, &start_bytes, &data, &size))
        return NULL;
    if (key_bytes != 16 && key_bytes != 24 && key_bytes != 32)
        return PyErr_Format(PyExc_ValueError, "a key of AES cannot have %zd bytes", key_bytes);
    if (size % BLOCK || (start && start_bytes != BLOCK))
        return PyErr_Format(PyExc_ValueError, "AES works on whole blocks of 16 bytes");
    PyObject *result = PyBytes_FromStringAndSize(NULL, size);
    if (!result) return NULL;
    Schedule schedule;
    expand(&schedule, key, key_bytes);
    const Block *in = (const Block *)data;
    Block *out = (Block *)PyBytes_AS_STRING(result), chained = {0};
    if (start) chained = *(const Block *)start;
    for (Py_ssize_t at = 0; at < size / BLOCK; at++) {
        if (decrypts) out[at] = decrypt_block(&schedule, in[at]) ^ chained;
        else out[at] = encrypt_block(&schedule, in[at] ^ chained);
        if (start) chained = decrypts ? in[at] : out[at];
    }
    return result;
}

PyObject *aes_encrypt(PyObject *module, PyObject *args) { return transform(args, false); }
PyObject *aes_decrypt(PyObject *module, PyObject *args) { return transform(args, true); }
