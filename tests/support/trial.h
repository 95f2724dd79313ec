/* One collective call with seeded data, and the right answer worked out without communication.
 *
 *     struct shape shape = shape_draw(seed, ranks, 65536);       the same on every rank
 *     struct trial *trial = trial_open(&shape, team);
 *     CHECK_OK(trial_run(trial));
 *     trial_check(trial);
 *     trial_close(trial);
 */
#ifndef SUPPORT_TRIAL_H
#define SUPPORT_TRIAL_H

#include "reference.h"

/* The later ones have tests/jobs/neighbors.c. */
#define TRIAL_COLLECTIVES (STRATA_REDUCE_SCATTERV + 1)

enum { SHAPE_TEXT_BYTES = 200 };

enum placing { APART, ALL_IN_PLACE, SOME_IN_PLACE };

/* What the ranks agree on. The seed settles the rest: data, alignment, the v-forms' blocks. */
struct shape {
    uint64_t seed;
    strata_collective collective;
    strata_type type;
    strata_op op; /* built in, or one of reference.h */
    size_t count; /* in the v-forms, the most that a block holds */
    int root;
    bool root_unknown;
    enum placing placing;
    bool typed; /* each rank may give each buffer a datatype of its own */
};

bool collective_reduces(strata_collective collective);

/* Any valid call whose buffers hold at most about `max_bytes`. */
struct shape shape_draw(uint64_t seed, int ranks, size_t max_bytes);

/* The same for a given collective. */
struct shape shape_draw_of(strata_collective collective, uint64_t seed, int ranks,
                           size_t max_bytes);

const char *shape_text(const struct shape *shape, char text[SHAPE_TEXT_BYTES]);

struct trial;

struct trial *trial_open(const struct shape *shape, strata_team *team);
void trial_close(struct trial *trial);

/* Puts new data into the same buffers, for another start. All ranks must refill equally often. */
void trial_refill(struct trial *trial);

const strata_call *trial_call(const struct trial *trial);

/* By the collective's own function, such as strata_allreduce, if that can take the call. */
strata_status trial_run(const struct trial *trial);

/* By strata_post or strata_prepare, with a descriptor and arrays that are ruined afterwards. */
strata_status trial_post(const struct trial *trial, strata_request **request);
strata_status trial_prepare(const struct trial *trial, strata_request **request);

/* Each fails as CHECK does: unless the output is right, and the input, gaps and guards are
 * intact; or unless no buffer has changed at all. */
void trial_check(const struct trial *trial);
void trial_check_untouched(const struct trial *trial);

/* Open, run, check and close. */
void trial_once(const struct shape *shape, strata_team *team);

#endif
