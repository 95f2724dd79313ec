/* Times several ways of making one call against each other, by the method of bench/yardstick.c.
 *
 * Batches alternate between the contenders, so that all meet the same noise. Inputs are rewritten
 * before every call, and the root rotates. Small calls run back to back; large ones are timed one
 * by one, each after a barrier. A batch's time is its slowest rank's, and the median batch counts.
 */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include "workload.h"

enum { MEASURE_BATCHES = 7 };

enum form { FORM_BLOCKING, FORM_NONBLOCKING, FORM_PERSISTENT, FORM_NO_CALL };

struct contender {
    strata_team *team; /* the same ranks, in the same order, as the control team */
    enum form form;
    long work; /* steps of arithmetic between starting the call and waiting for it */

    /* The results, which are the same on every rank. */
    bool supported;
    bool right; /* false only if a check has failed */
    const char *algorithm;
    double seconds; /* for one call */
    double ratio;   /* of its time to the first contender's, batch by batch */
    double batches[MEASURE_BATCHES];

    /* Private. */
    int calls;
    strata_request *requests[WORKLOAD_ROOTS];
};

struct measurement {
    strata_team *control; /* for barriers and for collecting times; it may be a contender's too */
    double seconds;       /* to spend on each contender, roughly */
    bool check;
};

/* Collective. A contender whose team cannot serve the call is marked, and is no error. */
strata_status measure(const struct measurement *measurement, struct cell cell,
                      struct contender *contenders, int count);

/* Replaces *value with the largest that any rank has. */
strata_status measure_largest(strata_team *team, double *value);

/* Sorts the values. */
double measure_median(double *values, size_t count);

/* The steps of `work` that this processor does in a second. */
double measure_work_rate(void);

#endif
