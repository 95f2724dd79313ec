/* The names by which settings and tuning files choose an algorithm. */
#ifndef BASE_ALGORITHM_H
#define BASE_ALGORITHM_H

#include "base/algorithm_table.h"
#include "base/collective.h"

#define ENUMERATOR(id, ...) ALGORITHM_##id,
enum algorithm { ALGORITHM_AUTO, ALGORITHM_TABLE(ENUMERATOR) ALGORITHMS };
#undef ENUMERATOR

enum { RADIX_MAX = 64 };

/* Written "knomial" or "knomial:4". A radix of 0 leaves it to the rules. */
struct algorithm_choice {
    enum algorithm algorithm;
    int radix;
};

const char *algorithm_name(enum algorithm algorithm);
bool algorithm_has_radix(enum algorithm algorithm); /* the others ignore one */
bool family_offers(enum family family, enum algorithm algorithm);

strata_status radix_parse(const char *text, int *radix);

/* Refuses an algorithm that the family does not offer. */
strata_status algorithm_parse(const char *text, enum family family,
                              struct algorithm_choice *choice);

enum { ALGORITHM_TEXT_BYTES = 48 };

/* Returns `text`. */
const char *algorithm_format(struct algorithm_choice choice, char text[ALGORITHM_TEXT_BYTES]);

#endif
