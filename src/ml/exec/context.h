/* What all the teams of one world share in a process to run their plans: where the ranks are, the
 * node's memory and the network endpoint. */
#ifndef ML_EXEC_CONTEXT_H
#define ML_EXEC_CONTEXT_H

#include "bcol/basesmuma/cma.h"
#include "bcol/basesmuma/pool.h"
#include "ml/exec/spares.h"
#include "ml/plan/rules.h"
#include "ofi/ofi.h"
#include "sbgp/locality.h"

struct world_peer {
    int node;  /* the lowest world rank on its node */
    int local; /* its index among that node's ranks */
    int seat;  /* and among its machine's, which differs where nodes are virtual */
};

struct context {
    /* How many polls a wait may take before it gives the core away; 0 when cores are short. */
    int spin_polls;
    int rank, ranks;
    struct ofi_endpoint *endpoint; /* NULL if the world is one node */
    struct spares workspaces, vcalls;
    struct sm_arena arena;
    struct sm_pool pool;
    struct cma cma;

    /* It guards the world's lists, the watchdog, and any team that has requests queued. It is
     * `needed` if several threads may be inside Strata. */
    struct lock lock;

    struct world_peer *peers; /* by world rank */
    struct sbgp_job job;
    struct rule_set rules;
    struct settings settings;
};

static inline bool context_is_local(const struct context *context, int world_rank)
{
    return context->peers[world_rank].node == context->peers[context->rank].node;
}

static inline const char *context_host_name(const struct context *context, int world_rank)
{
    return context->job.localities[world_rank].host_name;
}

#endif
