/* What every wait for one peer keeps track of, be it in a call or for a set-up message. */
#ifndef ML_WATCHDOG_WAIT_H
#define ML_WATCHDOG_WAIT_H

#include "base/stopwatch.h"
#include "ml/exec/exec.h"

/* Where the ranks that wait for one another lead. Each rank takes this over from the peer that it
 * waits for, unless that peer is not waiting, and so is the head. */
struct chain {
    uint64_t label; /* finds cycles; 0 if the rank is not waiting */
    int32_t head;   /* a world rank */
    uint32_t circular;
    float waited, warn_after; /* of the rank that waits for the head itself */
};

struct peer_wait {
    int peer; /* a world rank, or -1 */
    double waited, warn_after;

    /* These are values of `waited`. */
    double query_at, heard_at, gone_at, broken_at;
    unsigned queries;

    struct chain peers_chain; /* as last heard */
    uint64_t own_label;
    bool labelled_after_peer;
};

struct watchdog;

/* Says how long the wait has lasted and whom it is for now. `wait` starts zeroed. */
void wait_update(struct peer_wait *wait, int peer, double waited, double warn_after);

/* Says whether to send the peer a query now. They come at doubling intervals. */
bool wait_query_is_due(struct peer_wait *wait);

bool wait_peer_is_dead(const struct watchdog *watchdog, struct peer_wait *wait);

/* An error once the transfer, unless NULL, has failed, and no death has come to explain it. */
strata_status wait_check_transfer(const struct watchdog *watchdog, struct peer_wait *wait,
                                  const struct ofi_transfer *transfer);

void wait_hear_chain(struct peer_wait *wait, struct chain chain);

/* The chain that starts with this wait. */
struct chain wait_chain(const struct peer_wait *wait);

/* Lets local peers, and through them other nodes, see what this process waits for. */
void wait_publish(struct watchdog *watchdog, struct peer_wait *wait);

/* Whether a rank nearer to the head warns of this wait, so that this one need not. */
bool wait_is_told_by_another(const struct peer_wait *wait);

/* Of a rank on this node, by its world rank. */
struct chain local_chain(const struct watchdog *watchdog, int world_rank);
bool local_is_dead(const struct watchdog *watchdog, int world_rank);

/* Makes local_is_dead false of this process, until it ends or closes its arena. */
strata_status local_show_life(const struct context *context);

#endif
