/* The watchdog turns a wait that will not end into a warning or an error.
 *
 * It has no thread. It runs in a rank that has waited for a while, and then answers for all of that
 * rank's teams and for its local peers. Local peers read each other's status blocks in shared
 * memory. Between nodes, queries and answers go by UDP, out of band. */
#ifndef ML_WATCHDOG_WATCHDOG_H
#define ML_WATCHDOG_WATCHDOG_H

#include "ml/watchdog/oob.h"
#include "ml/watchdog/wait.h"

/* In seconds: how often a rank that gets nowhere calls one of the two checks. */
#define WATCHDOG_INTERVAL 0.02

struct watchdog;   /* of a world */
struct team_watch; /* its record of one team */

/* Called once the context has its peers and its endpoint, if any. Start-up then gives the channel
 * its addresses, and calls local_show_life. watchdog_close ignores NULL. */
strata_status watchdog_open(struct context *context, struct watchdog **watchdog,
                            struct oob_address *mine);
void watchdog_close(struct watchdog *watchdog);

struct oob *watchdog_channel(struct watchdog *watchdog);

/* Called once `exec` is open, first of all for the world team. `creation` is the tag
 * of the team's set-up messages, or 0 if it had none. These two take the context's lock. */
strata_status watchdog_add_team(struct watchdog *watchdog, struct exec *exec, uint64_t creation,
                                struct team_watch **watch);
/* Called, with the lock held, once `exec` has its id. */
void watchdog_team_is_made(struct team_watch *watch);
/* Called before executor_close, last of all for the world team. NULL is ignored. */
void watchdog_remove_team(struct team_watch *watch);

/* Called by the team's driver, with the lock held, while its call has got nowhere `since` a time.
 * `in_background` says that the program itself is not waiting. An error fails the team, unless one
 * more try gets the call further. */
strata_status watchdog_check_team(struct team_watch *watch, double since, bool in_background);

/* Called once, by the driver, when the team has failed here; with or without the lock. */
void watchdog_report_failure(struct team_watch *watch, strata_status status,
                             const char *explanation);

/* For a parent team, after making a team from it has failed: an error if a member is known to
 * have died. */
strata_status watchdog_blame_death(struct team_watch *watch);

/* The rank whose death failed the team, or -1. */
int watchdog_dead_rank(const struct team_watch *watch);

/* A wait for a set-up message to come or to be taken. Zero all but these fields. */
struct creation_wait {
    uint64_t creation; /* the tag, which is not 0 */
    const struct team_settings *settings;
    int peer;                            /* a world rank */
    const struct ofi_transfer *transfer; /* or NULL, for a local peer */
    struct team_watch *parent;           /* or NULL; if it fails, the peer may never come */

    struct peer_wait wait;
    struct stopwatch stopwatch;
    double warned_at;
};

/* As watchdog_check_team, while a team is being created. */
strata_status watchdog_check_creation(struct watchdog *watchdog, struct creation_wait *wait);

/* Called, without the lock, when a team's creation has failed here with the last error. Members
 * that did get the team, or that still wait for this rank, can then learn why. */
void watchdog_report_creation(struct watchdog *watchdog, uint64_t creation, strata_status status);

#endif
