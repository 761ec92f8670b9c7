/* Quicker ways to the digits of numbers. recipe/edits/speed.py adds the calls. */
#include "shim.h"

/* The product of one digit and `size` of them, in `size + 1`. */
static void multiply_by_digit(digit *product, uint64_t factor, const digit *many, size_t size) {
    uint64_t carry = 0;
#define ONE_DIGIT(index) \
    carry += factor * many[index], product[index] = carry & PyLong_MASK, carry >>= PyLong_SHIFT
    for (; size >= 4; size -= 4, many += 4, product += 4)
        ONE_DIGIT(0), ONE_DIGIT(1), ONE_DIGIT(2), ONE_DIGIT(3);
    for (; size; size--, many++, product++) ONE_DIGIT(0);
    *product = carry;
}

/* Neither size is 0. Four products of 60 bits and a carry fit in 64, so four rows go at once. */
void wardian_multiply(digit *product, const digit *few, size_t few_size, const digit *many,
                      size_t size) {
    multiply_by_digit(product, few[0], many, size);
    for (size_t row = 1; row < few_size; row += 4) {
        size_t rows = Py_MIN(4, few_size - row);
        const uint64_t a = few[row], b = rows > 1 ? few[row + 1] : 0,
                       c = rows > 2 ? few[row + 2] : 0, d = rows > 3 ? few[row + 3] : 0;
        /* What is owed to the next three columns. */
        uint64_t first = 0, second = 0, third = 0;
        digit *column = product + row;
        for (const digit *next = many, *end = many + size; next != end; next++, column++) {
            uint64_t factor = *next, sum = *column + a * factor + first;
            *column = sum & PyLong_MASK;
            first = b * factor + second + (sum >> PyLong_SHIFT), second = c * factor + third,
            third = d * factor;
        }
        for (; rows; rows--) {
            *column++ = first & PyLong_MASK;
            first = second + (first >> PyLong_SHIFT), second = third, third = 0;
        }
    }
}

typedef digit FourDigits __attribute__((vector_size(16), aligned(4), may_alias));
#define FOUR(digits) (*(FourDigits *)((digits) + index))
#define ONE(digits) (digits)[index]
/* `value` is a macro, which is told how to take its operands' digits. */
#define FILL(to, count, value) do { \
        size_t index = 0; \
        while (index + 16 <= (count)) { \
            FOUR(to) = value(FOUR), index += 4, FOUR(to) = value(FOUR), index += 4; \
            FOUR(to) = value(FOUR), index += 4, FOUR(to) = value(FOUR), index += 4; \
        } \
        for (; index < (count); index++) ONE(to) = value(ONE); \
    } while (false)

/* Shifts right by at most one digit's bits. It reads one digit more than it writes. */
void wardian_shift(digit *to, const digit *from, size_t count, int bits) {
#define SHIFTED(take) (take(from) >> bits | (take(from + 1) << (PyLong_SHIFT - bits) & PyLong_MASK))
    FILL(to, count, SHIFTED);
}

void wardian_combine(digit *to, const digit *left, const digit *right, size_t count, char operator) {
#define BOTH(take) (take(left) & take(right))
#define EITHER(take) (take(left) | take(right))
#define ONLY_ONE(take) (take(left) ^ take(right))
    if (operator == '&') FILL(to, count, BOTH);
    else if (operator == '|') FILL(to, count, EITHER);
    else FILL(to, count, ONLY_ONE);
}

static size_t length_of(uint32_t magnitude) {
    size_t length = 1;
    for (; magnitude >= 10; magnitude /= 10) length++;
    return length;
}

PyObject *wardian_decimal_text(int32_t value) {
    uint32_t magnitude = value < 0 ? -value : value;
    size_t length = length_of(magnitude) + (value < 0);
    PyObject *text = PyUnicode_New(length, 127);
    if (!text) return NULL;
    Py_UCS1 *letters = PyUnicode_1BYTE_DATA(text);
    letters[0] = '-';
    do letters[--length] = '0' + magnitude % 10; while (magnitude /= 10);
    return text;
}

/* The shortest digits of a positive float, and their number, or 0 if this way does not find them.
 *
 * No two decimals of 15 digits are the same float. So one that reads back as this float is, without
 * its zeros, the shortest that does. Reading it is one division of exact numbers, which rounds
 * rightly. */
int wardian_short_digits(double value, char digits[16], int *point) {
    if (!(value >= 1e-7 && value < 1e15)) return 0;
    double scale = 1;
    for (*point = 15; value * scale < 1e14 && scale < 1e22; --*point) scale *= 10;
    uint64_t whole = __builtin_nearbyint(value * scale);
    if (whole < 1e14 || whole >= 1e15 || whole / scale != value) return 0;
    int count = 15;
    while (whole % 10000 == 0) whole /= 10000, count -= 4;
    while (whole % 10 == 0) whole /= 10, count--;
    digits[count] = 0;
    for (int index = count; index--; whole /= 10) digits[index] = '0' + whole % 10;
    return count;
}
