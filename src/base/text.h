/* Names, numbers, sizes and durations as people write them, whatever the program's locale.
 *
 * A parser that fails returns STRATA_ERR_SETTING and explains the value; its caller adds where. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <stdio.h>
#include <strata.h>

enum { TEXT_NUMBER_BYTES = 32 };

static inline bool text_is_digit(char c) { return c >= '0' && c <= '9'; }
static inline char text_lower(char c) { return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c); }

/* These three cut the text in place. text_unquote trims, too. text_next gives the next trimmed
 * piece that is not empty, or NULL. */
char *text_trim(char *text);
char *text_unquote(char *text);
char *text_next(char **cursor, const char *separators);

/* Copies in lower case and without blanks, and says whether it all fitted. */
bool text_squeeze(char *to, size_t capacity, const char *from);

/* Closes a stream from open_memstream(text, ...) and gives its text, or NULL if any was lost. */
char *text_finish(FILE *stream, char **text);

/* Compares names, ignoring letter case, blanks, '_' and '-'. */
bool text_same(const char *a, const char *b);

/* The search for the valid name nearest to a typo. Start it as {.typo = typo}. */
struct guess {
    const char *typo;
    const char *nearest;
    size_t distance;
};

/* Returns whether `name` is the nearest so far. */
bool guess_consider(struct guess *guess, const char *name);

/* Whether the nearest name is near enough to have been meant. */
bool guess_is_likely(const struct guess *guess);

/* A value's own name comes first in a list, and its other spellings after it. */
struct word {
    const char *name;
    int value;
};

/* `what` says what the words are, as in "unknown algorithm". */
strata_status text_choose(const char *text, const char *what, const struct word *words,
                          size_t count, int *value);

/* The first name of a value, or NULL. */
const char *text_name_of(const struct word *words, size_t count, int value);

/* If `sign` comes next, in any letter case, moves past it and the blanks around it. */
bool text_take_sign(const char **cursor, const char *sign);

/* Reads digits and moves past them. Numbers past INT_MAX give INT_MAX; no digits give -1. */
int text_take_digits(const char **cursor);

strata_status text_to_count(const char *text, size_t *count);
strata_status text_to_size(const char *text, size_t *bytes);
strata_status text_to_seconds(const char *text, double *seconds);

/* Each returns `text`, in a form that its parser reads. */
const char *text_from_size(size_t bytes, char text[TEXT_NUMBER_BYTES]);
const char *text_from_seconds(double seconds, char text[TEXT_NUMBER_BYTES]);

#endif
