/* The cost of starting up and of making teams. */
#ifndef BENCH_SETUP_H
#define BENCH_SETUP_H

#include "footprint.h"

#include <strata.h>

/* Collective. `before` and `seconds` are this rank's, from just before and of strata_init. */
strata_status setup_report(strata_team *world, struct footprint before, double seconds, bool csv);

#endif
