/* strftime with glibc's directives, flags and widths, in the C locale. musl's knows fewer, and
 * gives nothing at all for a format that has one of the others. */
#include "shim.h"

#include <ctype.h>
#include <time.h>
#include <wchar.h>

static const char *const DAYS[] = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                   "Thursday", "Friday", "Saturday"};
static const char *const MONTHS[] = {"January",   "February", "March",    "April",
                                     "May",       "June",     "July",     "August",
                                     "September", "October",  "November", "December"};

/* It goes on counting beyond its room. */
typedef struct {
    wchar_t *text;
    size_t length, room;
} Output;

typedef struct {
    /* `_`, `-`, `0`, or none. */
    char padding;
    bool is_upper, swaps_case, is_lower;
    int width;
} Style;

static void format(Output *out, const wchar_t *pattern, const struct tm *moment, bool is_upper);

static void put(Output *out, wchar_t character) {
    if (out->length < out->room) out->text[out->length] = character;
    out->length++;
}

static void fill(Output *out, wchar_t character, long long count) {
    while (count-- > 0 && out->length <= out->room) put(out, character);
}

static void pad(Output *out, Style style, size_t length) {
    fill(out, style.padding == '0' ? '0' : ' ', (long long)style.width - length);
}

static void put_text(Output *out, Style style, const char *text, size_t most) {
    size_t length = strnlen(text, most);
    pad(out, style, length);
    for (const unsigned char *at = (const unsigned char *)text; length--; at++) {
        put(out, style.is_lower ? tolower(*at) : style.is_upper ? toupper(*at) : *at);
    }
}

static void put_number(Output *out, Style style, int digits, char padding, long long number) {
    char text[24];
    snprintf(text, sizeof text, "%lld", number);
    style.padding = style.padding ?: padding;
    if (style.padding != '-' && digits > style.width) style.width = digits;
    bool has_sign_first = number < 0 && style.padding == '0';
    if (has_sign_first) put(out, '-'), style.width--;
    put_text(out, style, text + has_sign_first, sizeof text);
}

static void put_pattern(Output *out, Style style, const wchar_t *pattern, const struct tm *moment) {
    Output counted = {.room = 64, .text = (wchar_t[64]){}};
    format(&counted, pattern, moment, false);
    pad(out, style, counted.length);
    format(out, pattern, moment, style.is_upper);
}

static int days_in(long long year) { return 365 + (year % 4 == 0 && (year % 100 || year % 400 == 0)); }

/* A week belongs to the year that its Thursday is in. */
static int iso_week(const struct tm *moment, long long *year) {
    int thursday = moment->tm_yday + 3 - (moment->tm_wday + 6) % 7;
    if (thursday < 0) {
        thursday += days_in(--*year);
    } else if (thursday >= days_in(*year)) {
        thursday -= days_in((*year)++);
    }
    return thursday / 7 + 1;
}

static void put_zone_name(Output *out, Style style, const struct tm *moment) {
    const char *name = moment->tm_zone ?: "";
    if (!*name && moment->tm_isdst >= 0) {
        PyObject *names = PyObject_GetAttrString(PyImport_AddModule("time"), "tzname");
        const char *seasons[2];
        bool is_known = names && PyArg_ParseTuple(names, "ss", &seasons[0], &seasons[1]);
        if (is_known) name = seasons[moment->tm_isdst];
        PyErr_Clear();
        Py_XDECREF(names);
    }
    style.is_lower = style.swaps_case;
    put_text(out, style, name, SIZE_MAX);
}

/* False if there is no such directive. */
static bool convert(Output *out, wchar_t directive, Style style, const struct tm *moment) {
#define NUMBER(digits, number) return put_number(out, style, digits, '0', number), true
#define SPACED(number) return put_number(out, style, 2, '_', number), true
#define TEXT(text, most) return put_text(out, style, text, most), true
#define NAME(name, most) style.is_upper |= style.swaps_case; TEXT(name, most)
#define PATTERN(pattern) return put_pattern(out, style, pattern, moment), true
    long long year = moment->tm_year + 1900LL, week_year = year;
    int week = iso_week(moment, &week_year), weekday = moment->tm_wday, day = moment->tm_yday;
    int hour_of_12 = (moment->tm_hour + 11) % 12 + 1, minutes = abs(moment->tm_gmtoff) / 60;
    switch (directive) {
    case 'a': NAME(DAYS[weekday], 3);
    case 'A': NAME(DAYS[weekday], SIZE_MAX);
    case 'b':
    case 'h': NAME(MONTHS[moment->tm_mon], 3);
    case 'B': NAME(MONTHS[moment->tm_mon], SIZE_MAX);
    case 'c': PATTERN(L"%a %b %e %H:%M:%S %Y");
    case 'C': NUMBER(1, year / 100 - (year % 100 < 0));
    case 'd': NUMBER(2, moment->tm_mday);
    case 'D':
    case 'x': PATTERN(L"%m/%d/%y");
    case 'e': SPACED(moment->tm_mday);
    case 'F': PATTERN(L"%Y-%m-%d");
    case 'g': NUMBER(2, (week_year % 100 + 100) % 100);
    case 'G': NUMBER(1, week_year);
    case 'H': NUMBER(2, moment->tm_hour);
    case 'I': NUMBER(2, hour_of_12);
    case 'j': NUMBER(3, day + 1);
    case 'k': SPACED(moment->tm_hour);
    case 'l': SPACED(hour_of_12);
    case 'm': NUMBER(2, moment->tm_mon + 1);
    case 'M': NUMBER(2, moment->tm_min);
    case 'n': TEXT("\n", 1);
    case 'p':
    case 'P':
        style.is_lower = directive == 'P' || style.swaps_case;
        TEXT(moment->tm_hour < 12 ? "AM" : "PM", 2);
    case 'r': PATTERN(L"%I:%M:%S %p");
    case 'R': PATTERN(L"%H:%M");
    case 's': return put_number(out, style, 1, '_', mktime((struct tm[]){*moment})), true;
    case 'S': NUMBER(2, moment->tm_sec);
    case 't': TEXT("\t", 1);
    case 'T':
    case 'X': PATTERN(L"%H:%M:%S");
    case 'u': NUMBER(1, (weekday + 6) % 7 + 1);
    case 'U': NUMBER(2, (day - weekday + 7) / 7);
    case 'V': NUMBER(2, week);
    case 'w': NUMBER(1, weekday);
    case 'W': NUMBER(2, (day - (weekday + 6) % 7 + 7) / 7);
    case 'y': NUMBER(2, (year % 100 + 100) % 100);
    case 'Y': NUMBER(1, year);
    case 'z':
        if (moment->tm_isdst < 0) return true;
        put_text(out, style, moment->tm_gmtoff < 0 ? "-" : "+", 1);
        NUMBER(4, minutes / 60 * 100 + minutes % 60);
    case 'Z': return put_zone_name(out, style, moment), true;
    case '%': TEXT("%", 1);
    default: return false;
    }
}

/* In this locale the modifiers change nothing, but each goes only with some directives. */
static bool takes_modifier(wchar_t directive, wchar_t modifier) {
    const wchar_t *refused = modifier == 'E' ? L"aAbBdDeFgGhHIjklmMSUVwW" : L"aAcDFxXY";
    return !modifier || !wcschr(refused, directive);
}

static void format(Output *out, const wchar_t *pattern, const struct tm *moment, bool is_upper) {
    while (*pattern) {
        const wchar_t *start = pattern++;
        if (*start != '%') {
            put(out, *start);
            continue;
        }
        Style style = {.is_upper = is_upper};
        for (; *pattern && wcschr(L"_-0^#", *pattern); pattern++) {
            style.is_upper |= *pattern == '^';
            style.swaps_case |= *pattern == '#';
            if (*pattern != '^' && *pattern != '#') style.padding = *pattern;
        }
        for (; *pattern >= '0' && *pattern <= '9'; pattern++) {
            style.width = Py_MIN(style.width * 10LL + (*pattern - '0'), INT_MAX);
        }
        wchar_t modifier = *pattern == 'E' || *pattern == 'O' ? *pattern++ : 0;
        wchar_t directive = *pattern ? *pattern++ : 0;
        if (takes_modifier(directive, modifier) && convert(out, directive, style, moment)) continue;
        pad(out, style, pattern - start);
        for (; start < pattern; start++) put(out, style.is_upper ? toupper(*start) : *start);
    }
}

size_t wcsftime(wchar_t *text, size_t room, const wchar_t *pattern, const struct tm *moment) {
    Output out = {.text = text, .room = room};
    format(&out, pattern, moment, false);
    put(&out, 0);
    return out.length <= room ? out.length - 1 : 0;
}
