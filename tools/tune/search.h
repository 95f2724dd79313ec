/* The search for choices that beat the built-in rules.
 *
 * Sizes are cut into bands. In each, every candidate races the default at the middle size, and the
 * best must then win again, clearly, at the middle and at both ends. */
#ifndef TUNE_SEARCH_H
#define TUNE_SEARCH_H

#include "ml/plan/rules.h"

enum { SEARCH_MOST_BANDS = 16 };

struct search_request {
    bool families[FAMILIES];
    size_t max_bytes;
    double seconds;
    FILE *progress; /* or NULL */
};

struct finding {
    struct rule rule; /* without a name */
    double speedup;   /* the least that was measured in its range */
};

struct search_result {
    struct finding findings[FAMILIES * SEARCH_MOST_BANDS]; /* by family, then by size */
    int finding_count;
    int bands, bands_skipped; /* for lack of time */
    int nodes, ranks_per_node;
};

/* Collective, with the same result on every rank. `world` must force and tune nothing. */
strata_status search(strata_team *world, const struct search_request *request,
                     struct search_result *result);

#endif
