/* musl reads every number through 128-bit floats, which are slow here. Most need only one division. */
#include <stdbool.h>
#include <stdint.h>

/* So many digits, and ten to that power, are exact in a double. Their quotient is rounded once. */
enum { MOST_DIGITS = 15 };

double strtod_of_musl(const char *text, char **end);

static bool is_digit(char character) { return (unsigned char)(character - '0') < 10; }

double strtod(const char *text, char **end) {
    const char *at = text + (*text == '-');
    uint64_t digits = 0, divisor = 1;
    int count = 0;
    for (; is_digit(*at) && count <= MOST_DIGITS; at++, count++) digits = 10 * digits + (*at - '0');
    if (*at == '.') {
        for (at++; is_digit(*at) && count <= MOST_DIGITS; at++, count++) {
            digits = 10 * digits + (*at - '0');
            divisor *= 10;
        }
    }
    char next = *at | ('a' - 'A');
    if (!count || count > MOST_DIGITS || next == 'e' || next == 'x') return strtod_of_musl(text, end);
    if (end) *end = (char *)at;
    double value = (double)digits / (double)divisor;
    return *text == '-' ? -value : value;
}
