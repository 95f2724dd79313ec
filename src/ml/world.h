/* What all the teams that descend from one strata_init share in a process. */
#ifndef ML_WORLD_H
#define ML_WORLD_H

#include "bcol/basesmuma/segment.h"
#include "ml/plan/rules.h"
#include "ofi/ofi.h"
#include "sbgp/locality.h"

#include <pthread.h>
#include <sys/queue.h>

struct world_peer {
    int node; /* the lowest world rank on its node */
    int mate; /* its index among that node's ranks */
    int pid;
};

struct world {
    /* How many polls a wait may take before it gives the core away; 0 when cores are short. */
    int spin_polls;
    bool locking; /* several threads may be inside Strata */

    strata_host host;
    strata_team *team;
    struct world_peer *peers;      /* by world rank */
    struct ofi_endpoint *endpoint; /* NULL if the world is one node */
    struct sm_segment outboxes;
    struct watch *watch;

    /* The lock guards these, the teams' queues and request lists, and any team that is `busy`. */
    pthread_mutex_t lock;
    LIST_HEAD(, strata_team) teams;
    LIST_HEAD(, strata_team) busy; /* those with requests queued */
    _Atomic int busy_count;        /* which may be read without it */
    unsigned char *marks;          /* by world rank, for any holder's use; all 0 in between */

    bool has_thread, stopping;
    pthread_t thread;
    pthread_cond_t work;

    struct sbgp_job job;
    struct rule_set rules;
    struct settings settings;
};

static inline void world_lock(struct world *world)
{
    if (world->locking)
        pthread_mutex_lock(&world->lock);
}

static inline void world_unlock(struct world *world)
{
    if (world->locking)
        pthread_mutex_unlock(&world->lock);
}

static inline bool world_is_local(const struct world *world, int rank)
{
    return world->peers[rank].node == world->peers[world->host.rank].node;
}

static inline const char *world_host_name(const struct world *world, int rank)
{
    return world->job.localities[rank].host_name;
}

/* Frees a world in any state of set-up, with its teams. */
void world_destroy(struct world *world);

#endif
