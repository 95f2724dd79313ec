/* A team as planning sees it: its settings, its rules and its subgroup trees. It needs no
 * processes, so the tools and the plan checker make their own. */
#ifndef ML_PLAN_TOPOLOGY_H
#define ML_PLAN_TOPOLOGY_H

#include "ml/plan/rules.h"
#include "sbgp/tree.h"

struct tree_variant;

enum { DEFAULT_MAX_MESSAGE_BYTES = 4 << 20 };

struct topology {
    const struct sbgp_job *job;
    const struct rule_set *rules;
    const int *members; /* world ranks, by team rank */
    int ranks;
    struct team_settings settings;
    size_t max_message_bytes; /* between nodes; 0 for the default */
    bool tcp;                 /* a message between nodes costs system calls */

    struct sbgp_tree tree;         /* for the team's own levels */
    struct tree_variant *variants; /* for other levels, built when first asked for */
};

/* The caller fills in the fields above `tree`, zeroes the rest, and keeps what they point to. */
strata_status topology_open(struct topology *topology);
void topology_close(struct topology *topology);

/* NULL `levels` are the team's own. */
strata_status topology_tree(struct topology *topology, const char *levels,
                            const struct sbgp_tree **tree);

#endif
