/* Locations as hwloc's tools write them, such as "core:4-7" and "package:1.core:0". */
#ifndef SBGP_LOCATION_H
#define SBGP_LOCATION_H

#include "sbgp/level.h"

#include <limits.h>

enum { SBGP_LOCATION_STEPS = 8, SBGP_TO_THE_END = INT_MAX };

/* "4", "4-7", "4-", "all", and any of the last three with a stride, as in "0-14/2". */
struct sbgp_range {
    int first, last, stride;
};

/* Some objects of a level, counted inside each object of the step before. */
struct sbgp_location_step {
    enum sbgp_level level;
    struct sbgp_range range;
    bool starts_path; /* it is the first step, or follows a '+' */
};

/* Each path names a list of objects. The n-th rank gets the n-th of every list, and a list that
 * runs out starts again. With no steps, it is the whole machine. */
struct sbgp_location {
    struct sbgp_location_step steps[SBGP_LOCATION_STEPS];
    int step_count;
    int line;
};

/* Moves past the range. Says whether there was one, with its ends in order. */
bool sbgp_range_take(const char **cursor, struct sbgp_range *range);

strata_status sbgp_location_parse(const char *text, struct sbgp_location *location);

#endif
