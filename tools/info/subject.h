/* The job that strata-info describes: the one it was launched in, or an imagined one. */
#ifndef INFO_SUBJECT_H
#define INFO_SUBJECT_H

#include "common/query.h"

struct subject {
    strata_team *world; /* NULL if the job is imagined */
    struct imagined imagined;

    const struct settings *settings;
    struct topology *topology;
    const struct sbgp_tree *machine; /* has the true nodes, even under flat levels */
    bool *crowded;                   /* by rank */
};

/* Exits on failure. Says whether this process is to print; subject_close is due on all. */
bool subject_open(const struct query *query, struct subject *subject);
void subject_close(struct subject *subject);

/* The name that the placement file gives a rank's node, or else its host's. */
const char *subject_node_name(const struct subject *subject, int rank);

#endif
