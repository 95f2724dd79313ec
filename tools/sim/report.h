/* What strata-sim prints. */
#ifndef SIM_REPORT_H
#define SIM_REPORT_H

#include "options.h"

struct report {
    const struct options *options;
    const struct imagined *imagined;
    int nodes;
    const struct sim_result *result;
    const struct sim_result *flat; /* or NULL */
    const char *why_no_flat;       /* or NULL */
};

void report_text(const struct report *report);
void report_json(const struct report *report);

#endif
