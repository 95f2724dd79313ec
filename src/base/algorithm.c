#include "base/algorithm.h"

#include "base/status.h"
#include "base/text.h"
#include "base/util.h"

#include <string.h>

#define WORD(id, name, ...) {name, ALGORITHM_##id},
#define OFFER(id, name, families, radix, ...) {families, radix},

/* In the order of the enumeration, and then other spellings. */
static const struct word algorithms[] = {
    {"auto", ALGORITHM_AUTO}, ALGORITHM_TABLE(WORD){"recursive_knomial", ALGORITHM_KNOMIAL}};

static const struct {
    unsigned families;
    bool has_radix;
} offers[ALGORITHMS] = {{~0U, false}, ALGORITHM_TABLE(OFFER)};

const char *algorithm_name(enum algorithm algorithm) { return algorithms[algorithm].name; }

bool algorithm_has_radix(enum algorithm algorithm) { return offers[algorithm].has_radix; }

bool family_offers(enum family family, enum algorithm algorithm)
{
    return offers[algorithm].families >> family & 1;
}

strata_status radix_parse(const char *text, int *radix)
{
    size_t number;
    if (text_to_count(text, &number) != STRATA_OK || number < 2 || number > RADIX_MAX)
        return FAIL(STRATA_ERR_SETTING, "the radix '%.60s' is not a whole number from 2 to %d",
                    text, RADIX_MAX);
    *radix = (int)number;
    return STRATA_OK;
}

strata_status algorithm_parse(const char *text, enum family family, struct algorithm_choice *choice)
{
    struct word offered[COUNT_OF(algorithms)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(algorithms); i++)
        if (family_offers(family, (enum algorithm)algorithms[i].value))
            offered[count++] = algorithms[i];

    char what[ALGORITHM_TEXT_BYTES];
    char name[2 * ALGORITHM_TEXT_BYTES];
    int length = (int)min_size(strcspn(text, ":"), sizeof name - 1);
    snprintf(what, sizeof what, "%s algorithm", family_name(family));
    snprintf(name, sizeof name, "%.*s", length, text);
    int algorithm;
    int radix = 0;
    TRY(text_choose(text_trim(name), what, offered, count, &algorithm));
    if (text[length])
        TRY(radix_parse(text + length + 1, &radix));
    *choice = (struct algorithm_choice){(enum algorithm)algorithm, radix};
    return STRATA_OK;
}

const char *algorithm_format(struct algorithm_choice choice, char text[ALGORITHM_TEXT_BYTES])
{
    const char *name = algorithm_name(choice.algorithm);
    if (choice.radix)
        snprintf(text, ALGORITHM_TEXT_BYTES, "%s:%d", name, choice.radix);
    else
        snprintf(text, ALGORITHM_TEXT_BYTES, "%s", name);
    return text;
}
