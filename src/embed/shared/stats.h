/* Counts the calls that Strata serves, and those that it leaves to the host. */
#ifndef EMBED_STATS_H
#define EMBED_STATS_H

#include "shared/args.h"
#include "shared/job.h"

/* Whether this rank keeps statistics. Any thread may add to them. */
extern bool embed_stats_on __attribute__((visibility("hidden")));

/* Counts a call as the host's, and returns EMBED_FALL_BACK. */
int embed_fall_back(strata_collective collective, enum embed_reason reason);

double embed_stats_now(void);
static inline double embed_stats_clock(void) { return embed_stats_on ? embed_stats_now() : 0; }

/* Counts a call as Strata's. `started` is what embed_stats_clock gave when it began. */
void embed_stats_served(strata_collective collective, const char *algorithm, size_t bytes,
                        double started);

/* Prints this rank's, a line for each collective. */
void embed_stats_print(void);

/* All doubles, so that one reduction adds up the ranks'. */
struct embed_totals {
    double served, fallback, bytes, seconds, reasons[EMBED_REASONS];
};
extern struct embed_totals embed_totals[EMBED_COLLECTIVES_END];

/* Writes "name:calls,name:calls" for the reasons that occurred. */
enum { EMBED_LIST_BYTES = 800 };
const char *embed_reason_list(const struct embed_totals *totals, char text[EMBED_LIST_BYTES]);
const char *embed_reason_name(enum embed_reason reason);

#endif
