/* The watch: turns a wait that will not end into a report or an error.
 *
 * It runs only in a rank that has waited for a while, and then answers for all its teams and for
 * the other ranks of its node. Mates read each other's notes in shared memory; between nodes,
 * questions and answers go by the lifeline. */
#ifndef ML_WATCH_H
#define ML_WATCH_H

#include "ml/setup/mail.h"
#include "ml/team.h"

/* Ranks exchange it at start-up: no pointer, and no uninitialised byte. */
struct watch_address {
    uint64_t secret;  /* which every datagram to this rank must carry */
    uint64_t started; /* tells the process from a later one with the same id */
    union ip_address ip;
    uint16_t ports[2];
};

/* Called once the world has its peers and its endpoint, if any; watch_meet then gets every rank's
 * address. watch_close is due in any state. */
strata_status watch_open(struct world *world, struct watch_address *mine);
void watch_meet(struct world *world, const struct watch_address *addresses);
void watch_close(struct world *world);

/* A firewall can refuse datagrams just as the host of a dead rank does. So at start-up, when all
 * are alive, each node probes the next. Unless every rank is then reached, all ignore refusals. */
void watch_probe(const struct world *world);
bool watch_is_reached(struct world *world);
void watch_ignore_refusals(struct world *world);

/* Called with +1 and then -1 around the making of a team. */
void watch_count_founding(struct world *world, uint64_t subject, int change);

strata_status watch_team_open(strata_team *team, uint64_t subject);
/* Called with the lock held, once this rank has the team and while it still counts as founding. */
void watch_team_founded(strata_team *team);
void watch_team_close(strata_team *team);

/* Called by the team's driver, about every 20 ms while it gets nowhere. An error fails the team,
 * unless one more try gets it further. The world's lock is held. */
strata_status watch_team_stalled(strata_team *team, double stalled);

/* Called once, by the driver, when the team has failed here; with or without the world's lock. */
void watch_team_failed(strata_team *team);

/* The rank whose death failed the team, or -1. */
int watch_dead_rank(const strata_team *team);

/* A wait for one peer. Start it zeroed, but for the first two fields. */
struct watch_wait {
    int peer;                            /* a world rank */
    const struct ofi_transfer *transfer; /* or NULL */
    double waited, ask_at, warned_at, broken_at;
    unsigned questions;
};

/* As watch_team_stalled, while a team is being made and a letter is awaited. */
strata_status watch_mail_stalled(const struct correspondence *mail, struct watch_wait *wait);

#endif
