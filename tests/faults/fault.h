/* What the tests of faults share. */
#ifndef FAULTS_FAULT_H
#define FAULTS_FAULT_H

#include "base/util.h"
#include "support/job.h"

/* Bounds on time are stretched by this, unless FAULTS_PATIENCE gives another factor. */
double patience(void);

void sleep_for(double seconds);

strata_team *dup_with(strata_team *parent, const char *const *settings);

/* Sums rank + 1 over the team in each of `count` elements, and checks any result that it gets. */
strata_status sum_ranks(strata_team *team, size_t count);

/* Completes a request by strata_test alone. */
strata_status test_until_done(strata_request *request);

/* The warnings of all ranks, a line each. It fits a job's shared memory. */
struct transcript {
    _Atomic int lines;
    char text[32][600];
};

void transcribe_to(struct transcript *transcript);

#endif
