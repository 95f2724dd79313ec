/* The choices that are worth trying for a call. */
#ifndef TUNE_CANDIDATE_H
#define TUNE_CANDIDATE_H

#include "ml/plan/rules.h"

enum { MOST_CANDIDATES = 64, CANDIDATE_TEXT_BYTES = 96 };

/* All zero is the default. */
struct candidate {
    struct algorithm_choice choice;
    size_t fragment;
};

/* No two of them plan the call alike, and none as the default does: timing those would find only
 * noise. */
struct candidates {
    strata_team *world;
    enum family family;
    size_t bytes;
    struct candidate list[MOST_CANDIDATES];
    uint64_t fingerprints[MOST_CANDIDATES];
    int count;
};

/* These two are collective. The first starts the list, with the default in first place. */
strata_status candidates_add_algorithms(struct candidates *candidates);
strata_status candidates_add_fragments(struct candidates *candidates,
                                       struct algorithm_choice choice);

/* Collective. Makes a team that uses the candidate for the family's calls. */
strata_status candidate_team(strata_team *world, enum family family, struct candidate candidate,
                             strata_team **team);

/* Returns `text`. */
const char *candidate_describe(struct candidate candidate, char text[CANDIDATE_TEXT_BYTES]);

#endif
