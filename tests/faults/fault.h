/* What the tests of faults share. */
#ifndef FAULTS_FAULT_H
#define FAULTS_FAULT_H

#include "base/util.h"
#include "support/job.h"

/* Bounds on time are stretched by this, unless FAULTS_PATIENCE gives another factor. */
double patience(void);

void sleep_for(double seconds);

/* For a manual job. */
strata_status start_rank(struct rank *self);

strata_team *dup_with(strata_team *parent, const char *const *settings);

/* Sums rank + 1 over the team in each of `count` elements, and checks any result that it gets. */
strata_status sum_ranks(strata_team *team, size_t count);

/* An alltoall whose blocks are too long to go through leaders, with its result checked. */
strata_status talk_to_all(strata_team *team);

/* The victim is killed. Each other rank must get an error that names it within `seconds`, be able
 * to sum in a team of the survivors, and then finalizes. */
void lose_rank(struct rank *self, int victim, double seconds);

/* The world's ranks but one, or all of them for -1. */
strata_team *team_without(const struct rank *self, int absent);

/* Completes a request by strata_test alone. */
strata_status test_until_done(strata_request *request);

enum { OTHER_USER = 65534 };

/* Not in a user namespace that has only one. */
bool has_other_users(void);

/* The warnings of all ranks, a line each. It fits a job's shared memory. */
struct transcript {
    _Atomic int lines;
    char text[32][600];
};

void transcribe_to(struct transcript *transcript);

#endif
