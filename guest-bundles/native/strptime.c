/* `strptime`, for Arrow, with the conversions of Linux. wasi-libc's lacks some and drops `%j`. */
#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

enum { UNSET = -1, SUNDAY = 0, MONDAY = 1 };

static const char *const DAYS[] = {"Sunday",   "Monday", "Tuesday",  "Wednesday",
                                   "Thursday", "Friday", "Saturday", NULL};
static const char *const MONTHS[] = {"January",  "February", "March",  "April",     "May",
                                     "June",     "July",     "August", "September", "October",
                                     "November", "December", NULL};
static const char *const HALVES[] = {"AM", "PM", NULL};

/* What means something only together with the rest of the text. */
typedef struct {
    int century, year, month, day, day_of_year, weekday, week, first_weekday, hour_of_half, half;
} Parts;

static const char *after_spaces(const char *text) {
    while (isspace((unsigned char)*text)) text++;
    return text;
}

static const char *number(const char *text, int least, int most, int *value) {
    text = after_spaces(text);
    if (!isdigit((unsigned char)*text)) return NULL;
    int read = 0, room = most;
    do {
        read = read * 10 + *text++ - '0';
        room /= 10;
    } while (room && read * 10 <= most && isdigit((unsigned char)*text));
    *value = read;
    return read < least || read > most ? NULL : text;
}

/* A name may be whole, or its first three letters. */
static const char *name(const char *text, const char *const *names, int first, int *value) {
    for (int index = 0; names[index]; index++) {
        size_t length = strlen(names[index]);
        if (length > 3 && strncasecmp(text, names[index], length)) length = 3;
        if (strncasecmp(text, names[index], length)) continue;
        *value = first + index;
        return text + length;
    }
    return NULL;
}

static bool has_two_digits(const char *text) {
    return isdigit((unsigned char)text[0]) && isdigit((unsigned char)text[1]);
}

static int two_digits(const char *text) { return (text[0] - '0') * 10 + text[1] - '0'; }

static const char *offset(const char *text, struct tm *time) {
    text = after_spaces(text);
    time->tm_gmtoff = 0;
    if (*text == 'Z') return text + 1;
    if ((*text != '+' && *text != '-') || !has_two_digits(text + 1)) return NULL;
    int sign = *text == '-' ? -1 : 1, hours = two_digits(text + 1), minutes = 0;
    text += 3;
    const char *rest = text + (*text == ':');
    if (isdigit((unsigned char)*rest)) {
        if (!has_two_digits(rest) || (minutes = two_digits(rest)) > 59) return NULL;
        text = rest + 2;
    }
    time->tm_gmtoff = sign * (hours * 3600 + minutes * 60);
    return text;
}

static const char *seconds_since_1970(const char *text, struct tm *time) {
    if (!isdigit((unsigned char)*text)) return NULL;
    char *end;
    time_t seconds = strtoll(text, &end, 10);
    return gmtime_r(&seconds, time) ? end : NULL;
}

static const char *parse(const char *text, const char *format, struct tm *time, Parts *parts);

static const char *convert(const char *text, char letter, struct tm *time, Parts *parts) {
    int ignored;
    switch (letter) {
    case 'a': case 'A': return name(text, DAYS, 0, &parts->weekday);
    case 'b': case 'B': case 'h': return name(text, MONTHS, 1, &parts->month);
    case 'c': return parse(text, "%a %b %e %T %Y", time, parts);
    case 'C': return number(text, 0, 99, &parts->century);
    case 'd': case 'e': return number(text, 1, 31, &parts->day);
    case 'D': case 'x': return parse(text, "%m/%d/%y", time, parts);
    case 'F': return parse(text, "%Y-%m-%d", time, parts);
    case 'g': return number(text, 0, 99, &ignored);
    case 'G': return number(text, 0, 9999, &ignored);
    case 'H': case 'k': return number(text, 0, 23, &time->tm_hour);
    case 'I': case 'l': return number(text, 1, 12, &parts->hour_of_half);
    case 'j': return number(text, 1, 366, &parts->day_of_year);
    case 'm': return number(text, 1, 12, &parts->month);
    case 'M': return number(text, 0, 59, &time->tm_min);
    case 'n': case 't': return after_spaces(text);
    case 'p': return name(text, HALVES, 0, &parts->half);
    case 'r': return parse(text, "%I:%M:%S %p", time, parts);
    case 'R': return parse(text, "%H:%M", time, parts);
    case 's': return seconds_since_1970(text, time);
    case 'S': return number(text, 0, 61, &time->tm_sec);
    case 'T': case 'X': return parse(text, "%H:%M:%S", time, parts);
    case 'u': return number(text, 1, 7, &parts->weekday);
    case 'U': case 'W':
        parts->first_weekday = letter == 'U' ? SUNDAY : MONDAY;
        return number(text, 0, 53, &parts->week);
    case 'V': return number(text, 0, 53, &ignored);
    case 'w': return number(text, 0, 6, &parts->weekday);
    case 'y': return number(text, 0, 99, &parts->year);
    case 'Y':
        text = number(text, 0, 9999, &parts->year);
        parts->century = parts->year / 100;
        parts->year %= 100;
        return text;
    case 'z': return offset(text, time);
    case 'Z':
        text = after_spaces(text);
        return text + strcspn(text, " \t\n\v\f\r");
    case '%': return *text == '%' ? text + 1 : NULL;
    default: return NULL;
    }
}

static const char *parse(const char *text, const char *format, struct tm *time, Parts *parts) {
    for (; text && *format; format++) {
        if (isspace((unsigned char)*format)) {
            text = after_spaces(text);
        } else if (*format == '%') {
            /* Flags and widths are for writing. */
            format += 1 + strspn(format + 1, "_-^#0123456789EO");
            if (!*format) return NULL;
            text = convert(text, *format, time, parts);
        } else {
            text = *text == *format ? text + 1 : NULL;
        }
    }
    return text;
}

static void find_day_of_year(int year, Parts *parts) {
    struct tm new_year = {.tm_year = year, .tm_mday = 1};
    timegm(&new_year);
    int first_week = (7 + parts->first_weekday - new_year.tm_wday) % 7;
    int into_week = (7 + parts->weekday - parts->first_weekday) % 7;
    parts->day_of_year = 1 + first_week + 7 * (parts->week - 1) + into_week;
}

static void combine(Parts *parts, struct tm *time) {
    if (parts->hour_of_half) time->tm_hour = parts->hour_of_half % 12 + 12 * parts->half;
    if (parts->century != UNSET) {
        time->tm_year = 100 * parts->century + (parts->year == UNSET ? 0 : parts->year) - 1900;
    } else if (parts->year != UNSET) {
        time->tm_year = parts->year < 69 ? parts->year + 100 : parts->year;
    }
    bool has_week = parts->week != UNSET && parts->weekday != UNSET;
    if (has_week && !parts->day_of_year) find_day_of_year(time->tm_year, parts);
    if ((has_week || parts->day_of_year) && !(parts->month && parts->day)) {
        struct tm date = {.tm_year = time->tm_year, .tm_mday = parts->day_of_year};
        timegm(&date);
        time->tm_year = date.tm_year;
        parts->month = date.tm_mon + 1;
        parts->day = date.tm_mday;
    }
    if (parts->month) time->tm_mon = parts->month - 1;
    if (parts->day) time->tm_mday = parts->day;
}

char *strptime(const char *restrict text, const char *restrict format, struct tm *restrict time) {
    Parts parts = {.century = UNSET, .year = UNSET, .weekday = UNSET, .week = UNSET};
    text = parse(text, format, time, &parts);
    if (text) combine(&parts, time);
    return (char *)text;
}
