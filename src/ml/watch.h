/* The watch: turns a wait that will not end into a report or an error. */
#ifndef ML_WATCH_H
#define ML_WATCH_H

#include "ml/team.h"

/* Ranks exchange it at start-up: no pointer, and no uninitialised byte. */
struct watch_address {
    uint64_t unused;
};

/* Called once the world has its peers and its endpoint, if any; watch_meet then gets every rank's
 * address. watch_close is due in any state. */
strata_status watch_open(struct world *world, struct watch_address *mine);
strata_status watch_meet(struct world *world, const struct watch_address *addresses);
void watch_close(struct world *world);

/* Called by the team's driver, about every 20 ms while it gets nowhere. An error fails the team,
 * unless one more try gets it further. The world's lock is held. */
strata_status watch_team_stalled(strata_team *team, double waited);

/* The same, while a team is being made and a world rank's letter is awaited. */
strata_status watch_mail_stalled(struct world *world, const struct team_settings *settings,
                                 int peer, double waited);

/* Explains a transfer that failed. `team` is NULL while one is being made. */
strata_status watch_transfer_failed(struct world *world, strata_team *team,
                                    const struct ofi_transfer *transfer);

/* Called once, by the driver, when the team has failed here; with or without the world's lock. */
void watch_team_failed(strata_team *team);

void watch_team_close(strata_team *team);

#endif
