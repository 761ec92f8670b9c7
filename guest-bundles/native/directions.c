/* Plays FriBiDi's part for Raqm, which lays out matplotlib's text. The prelude does the work. */
#include <Python.h>

#define FRIBIDI_SHIM_IMPLEMENTATION
#include <fribidi.h>

/* The first letters that are written from right to left. */
enum { HEBREW = 0x590 };

/* Raqm only passes types on, and looks at bits above these. So a type is half of its character. */
static void get_types(const FriBidiChar *text, FriBidiStrIndex length, FriBidiCharType *types) {
    for (int at = 0; at < length; at++) types[at] = (text[at] & 0xfff) | (text[at] >> 12 & 0x7f) << 13 | (text[at] >> 19) << 24;
}

static FriBidiChar character_of(FriBidiCharType type) {
    return (type & 0xfff) | (type >> 13 & 0x7f) << 12 | (type >> 24) << 19;
}

static void get_brackets(const FriBidiChar *text, FriBidiStrIndex length, const FriBidiCharType *types,
                         FriBidiBracketType *brackets) {}

/* Returns one more than the highest level, or 0 if it failed. */
static FriBidiLevel get_levels(const FriBidiCharType *types, const FriBidiBracketType *brackets,
                               FriBidiStrIndex length, FriBidiParType *direction, FriBidiLevel *levels) {
    int is_plain = *direction != FRIBIDI_PAR_RTL;
    for (int at = 0; at < length; at++) levels[at] = 0, is_plain &= character_of(types[at]) < HEBREW;
    if (is_plain) return *direction = FRIBIDI_PAR_LTR, 1;

    PyObject *text = PyList_New(length), *module = PyImport_ImportModule("_wardian_data.directions");
    for (int at = 0; text && at < length; at++) PyList_SET_ITEM(text, at, PyLong_FromLong(character_of(types[at])));
    int base = *direction == FRIBIDI_PAR_ON ? -1 : FRIBIDI_DIR_TO_LEVEL(*direction);
    PyObject *found = text && module ? PyObject_CallMethod(module, "levels", "Oi", text, base) : NULL;
    Py_XDECREF(text);
    Py_XDECREF(module);
    if (!found) return PyErr_Clear(), 0;
    *direction = PyBytes_AS_STRING(found)[0] ? FRIBIDI_PAR_RTL : FRIBIDI_PAR_LTR;
    memcpy(levels, PyBytes_AS_STRING(found) + 1, length);
    Py_DECREF(found);
    return 3;
}

static FriBidiParType get_direction(const FriBidiCharType *types, FriBidiStrIndex length) {
    FriBidiParType direction = FRIBIDI_PAR_ON;
    FriBidiLevel *levels = malloc(length);
    if (levels) get_levels(types, NULL, length, &direction, levels);
    free(levels);
    return direction;
}

__attribute__((constructor)) static void play_the_part(void) {
    fribidi_get_bidi_types = get_types;
    fribidi_get_bracket_types = get_brackets;
    fribidi_get_par_embedding_levels_ex = get_levels;
    fribidi_get_par_direction = get_direction;
}
