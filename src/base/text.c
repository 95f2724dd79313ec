#include "base/text.h"

#include "base/status.h"
#include "base/util.h"

#include <limits.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n\v\f"
#define LARGEST_EXACT 0x1p53

enum { COMPARED_LETTERS = 64 };

char *text_trim(char *text)
{
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length > 0 && strchr(BLANKS, text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

char *text_unquote(char *text)
{
    text = text_trim(text);
    if (*text != '"' && *text != '\'')
        return text;
    char *closing = strchr(text + 1, *text);
    if (!closing || closing[1])
        return text;
    *closing = '\0';
    return text_trim(text + 1);
}

char *text_next(char **cursor, const char *separators)
{
    while (*cursor) {
        char *piece = text_unquote(strsep(cursor, separators));
        if (*piece)
            return piece;
    }
    return NULL;
}

bool text_squeeze(char *to, size_t capacity, const char *from)
{
    size_t length = 0;
    for (from += strspn(from, BLANKS); *from && length + 1 < capacity; from += strspn(from, BLANKS))
        to[length++] = text_lower(*from++);
    to[length] = '\0';
    return !*from;
}

char *text_finish(FILE *stream, char **text)
{
    bool lost = ferror(stream);
    if (fclose(stream) == 0 && !lost)
        return *text;
    free(*text);
    return NULL;
}

bool text_same(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, BLANKS "_-");
        b += strspn(b, BLANKS "_-");
        if (text_lower(*a) != text_lower(*b))
            return false;
        if (!*a)
            return true;
    }
}

/* Edit distance, where swapping two neighbours is one edit. */
static size_t edits_between(const char *a, const char *b)
{
    size_t a_length = strnlen(a, COMPARED_LETTERS);
    size_t b_length = strnlen(b, COMPARED_LETTERS);
    size_t rows[3][COMPARED_LETTERS + 1] = {{0}};
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        const size_t *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            char x = text_lower(a[i - 1]);
            char y = text_lower(b[j - 1]);
            row[j] = min_size(above[j - 1] + (x != y), min_size(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && x == text_lower(b[j - 2]) && y == text_lower(a[i - 2]))
                row[j] = min_size(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

bool guess_consider(struct guess *guess, const char *name)
{
    size_t distance = edits_between(guess->typo, name);
    if (guess->nearest && distance >= guess->distance)
        return false;
    guess->nearest = name;
    guess->distance = distance;
    return true;
}

bool guess_is_likely(const struct guess *guess)
{
    return guess->distance <= max_size(1, strlen(guess->typo) / 2);
}

const char *text_name_of(const struct word *words, size_t count, int value)
{
    for (size_t i = 0; i < count; i++)
        if (words[i].value == value)
            return words[i].name;
    return NULL;
}

static void explain_unknown(const char *text, const char *what, const struct word *words,
                            size_t count)
{
    struct guess guess = {.typo = text};
    for (size_t i = 0; i < count; i++)
        guess_consider(&guess, words[i].name);
    if (guess_is_likely(&guess)) {
        status_explain("unknown %s '%.60s'; did you mean '%s'?", what, text, guess.nearest);
        return;
    }
    status_explain("unknown %s '%.60s'; choose from %s", what, text, words[0].name);
    for (size_t i = 1; i < count; i++)
        if (text_name_of(words, i, words[i].value) == NULL)
            status_explain("%s, %s", strata_last_error(), words[i].name);
}

strata_status text_choose(const char *text, const char *what, const struct word *words,
                          size_t count, int *value)
{
    for (size_t i = 0; i < count; i++) {
        /* "-1" is not another way to write "1". */
        if (*text != '-' && text_same(text, words[i].name)) {
            *value = words[i].value;
            return STRATA_OK;
        }
    }
    explain_unknown(text, what, words, count);
    return STRATA_ERR_SETTING;
}

bool text_take_sign(const char **cursor, const char *sign)
{
    const char *at = *cursor + strspn(*cursor, BLANKS);
    for (; *sign; sign++, at++)
        if (text_lower(*at) != *sign)
            return false;
    *cursor = at + strspn(at, BLANKS);
    return true;
}

int text_take_digits(const char **cursor)
{
    if (!text_is_digit(**cursor))
        return -1;
    size_t number = 0;
    for (; text_is_digit(**cursor); ++*cursor)
        number = min_size(number * 10 + (size_t)(**cursor - '0'), INT_MAX);
    return (int)number;
}

/* Its spellings, each between bars. */
struct unit {
    const char *names;
    double factor;
};

/* Reads a number that is not negative, times its unit. Gives NAN for anything else. */
static double read_quantity(const char *text, const struct unit *units, size_t count)
{
    text += strspn(text, BLANKS "+");
    if (!text_is_digit(text[*text == '.']))
        return NAN;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return NAN;
    char *rest;
    double number = strtod_l(text, &rest, plain);
    freelocale(plain);

    char unit[TEXT_NUMBER_BYTES];
    char between_bars[sizeof unit + 2];
    if (!text_squeeze(unit, sizeof unit, rest) || strchr(unit, '|'))
        return NAN;
    snprintf(between_bars, sizeof between_bars, "|%s|", unit);
    for (size_t i = 0; i < count; i++)
        if (strstr(units[i].names, between_bars))
            return number * units[i].factor;
    return NAN;
}

static strata_status to_whole(const char *text, double number, const char *expected, size_t *whole)
{
    if (isgreaterequal(number, LARGEST_EXACT)) /* >= would trap on a NaN, if the program asks */
        return FAIL(STRATA_ERR_SETTING, "'%.60s' is too large", text);
    if (isnan(number) || number != (double)(size_t)number)
        return FAIL(STRATA_ERR_SETTING, "'%.60s' is not %s", text, expected);
    *whole = (size_t)number;
    return STRATA_OK;
}

/* To some "4.096" is four thousand and ninety-six, and "1.000" a thousand: refuse to guess. */
static double read_whole(const char *text, const struct unit *units, size_t count)
{
    const char *point = strchr(text, '.');
    if (point && strspn(point + 1, "0123456789") == 3 && !point[4])
        return NAN;
    return read_quantity(text, units, count);
}

strata_status text_to_count(const char *text, size_t *count)
{
    static const struct unit none = {"||", 1};
    return to_whole(text, read_whole(text, &none, 1), "a whole number, such as 4", count);
}

strata_status text_to_size(const char *text, size_t *bytes)
{
    static const struct unit units[] = {
        {"||b|byte|bytes|", 1},    {"|k|kb|ki|kib|", 0x1p10}, {"|m|mb|mi|mib|", 0x1p20},
        {"|g|gb|gi|gib|", 0x1p30}, {"|t|tb|ti|tib|", 0x1p40},
    };
    return to_whole(text, read_whole(text, units, COUNT_OF(units)),
                    "a size in whole bytes, such as 65536, 64K or 64KiB", bytes);
}

strata_status text_to_seconds(const char *text, double *seconds)
{
    static const struct unit units[] = {
        {"||s|sec|secs|second|seconds|", 1},
        {"|ns|nsec|", 1e-9},
        {"|us|usec|", 1e-6},
        {"|ms|msec|", 1e-3},
        {"|m|min|mins|minute|minutes|", 60},
        {"|h|hr|hour|hours|", 3600},
        {"|d|day|days|", 86400},
    };
    bool never = text_same(text, "never") || text_same(text, "off") || text_same(text, "none");
    double number = never ? 0 : read_quantity(text, units, COUNT_OF(units));
    if (!isfinite(number))
        return FAIL(STRATA_ERR_SETTING,
                    "'%.60s' is not a duration, such as 500ms, 30s, 5min or never", text);
    *seconds = number;
    return STRATA_OK;
}

const char *text_from_size(size_t bytes, char text[TEXT_NUMBER_BYTES])
{
    static const char *const units[] = {"", "K", "M", "G", "T"};
    size_t unit = 0;
    for (; bytes && bytes % 1024 == 0 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    snprintf(text, TEXT_NUMBER_BYTES, "%zu%s", bytes, units[unit]);
    return text;
}

const char *text_from_seconds(double seconds, char text[TEXT_NUMBER_BYTES])
{
    static const char *const units[] = {"us", "ms", "s"};
    if (!(seconds > 0 && seconds * 1e6 < LARGEST_EXACT)) {
        snprintf(text, TEXT_NUMBER_BYTES, "never");
        return text;
    }
    size_t count = max_size(1, (size_t)llround(seconds * 1e6));
    size_t unit = 0;
    for (; count % 1000 == 0 && unit + 1 < COUNT_OF(units); unit++)
        count /= 1000;
    snprintf(text, TEXT_NUMBER_BYTES, "%zu%s", count, units[unit]);
    return text;
}
