#include "base/algorithm.h"

#include "base/status.h"
#include "base/text.h"
#include "base/util.h"

#include <string.h>

/* In the order of the enumeration, and then other spellings. */
static const struct word algorithms[] = {
    {"auto", ALGORITHM_AUTO},
    {"direct", ALGORITHM_DIRECT},
    {"recursive_doubling", ALGORITHM_RECURSIVE_DOUBLING},
    {"knomial", ALGORITHM_KNOMIAL},
    {"nary", ALGORITHM_NARY},
    {"binomial_scatter_allgather", ALGORITHM_BINOMIAL_SCATTER_ALLGATHER},
    {"nary_scatter_knomial_gather", ALGORITHM_NARY_SCATTER_KNOMIAL_GATHER},
    {"reduce_scatter_gather", ALGORITHM_REDUCE_SCATTER_GATHER},
    {"reduce_scatter_allgather", ALGORITHM_REDUCE_SCATTER_ALLGATHER},
    {"ring", ALGORITHM_RING},
    {"bruck", ALGORITHM_BRUCK},
    {"pairwise", ALGORITHM_PAIRWISE},
    {"recursive_knomial", ALGORITHM_KNOMIAL},
};

#define IN(family) (1U << FAMILY_##family)

static const unsigned offered_by[ALGORITHMS] = {
    [ALGORITHM_AUTO] = ~0U,
    [ALGORITHM_DIRECT] = ~0U,
    [ALGORITHM_RECURSIVE_DOUBLING] = IN(BARRIER) | IN(ALLREDUCE) | IN(SCAN),
    [ALGORITHM_KNOMIAL] = ~(IN(SCAN) | IN(ALLTOALL)),
    [ALGORITHM_NARY] = IN(BROADCAST) | IN(REDUCE),
    [ALGORITHM_BINOMIAL_SCATTER_ALLGATHER] = IN(BROADCAST),
    [ALGORITHM_NARY_SCATTER_KNOMIAL_GATHER] = IN(BROADCAST),
    [ALGORITHM_REDUCE_SCATTER_GATHER] = IN(REDUCE),
    [ALGORITHM_REDUCE_SCATTER_ALLGATHER] = IN(ALLREDUCE),
    [ALGORITHM_RING] = IN(ALLGATHER),
    [ALGORITHM_BRUCK] = IN(ALLTOALL),
    [ALGORITHM_PAIRWISE] = IN(ALLTOALL),
};

const char *algorithm_name(enum algorithm algorithm) { return algorithms[algorithm].name; }

bool algorithm_has_radix(enum algorithm algorithm)
{
    return algorithm != ALGORITHM_AUTO && algorithm != ALGORITHM_DIRECT &&
           algorithm != ALGORITHM_RECURSIVE_DOUBLING && algorithm != ALGORITHM_RING &&
           algorithm != ALGORITHM_PAIRWISE;
}

bool family_offers(enum family family, enum algorithm algorithm)
{
    return offered_by[algorithm] >> family & 1;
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
