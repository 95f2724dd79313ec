/* Runs a route's programs. A fragment in flight is a cursor, and several are the pipeline: while
 * one waits for a mate or the network, the next is copied in. A team runs one route at a time. */
#ifndef ML_EXECUTOR_H
#define ML_EXECUTOR_H

#include "bcol/basesmuma/export.h"
#include "ml/route.h"

enum progress { PROGRESS_NONE, PROGRESS_SOME, PROGRESS_DONE };

struct cursor {
    const struct step *step, *end;
    const struct span *operands;
    char *base[SPACES];
    char *line;               /* the flag of mate 0's slot */
    uint64_t fragment, after; /* its number, and the one after its slots */
    uint64_t stamp;

    struct ofi_transfer *transfers;
    int transfers_started, transfers_ended, transfer_room;
    size_t scratch_room;
    struct program own; /* for a fragment that is like no other */
};

struct executor {
    struct cursor *cursors;
    int depth, oldest, active;

    struct route *route;
    const char *in;
    char *out;
    uint64_t first_fragment;
    struct fragment next;
    bool more; /* `next` is still to start */

    struct sm_exporter exporter;
    size_t unacknowledged;
    const void **operands;
    int operand_room;
    uint64_t messages_sent, bytes_sent;
};

strata_status executor_open(struct executor *executor, const struct team_settings *settings);
void executor_close(struct executor *executor);

void executor_start(strata_team *team, struct route *route, const void *in, void *out);

/* Does all that can be done without waiting. Once the team has failed, it is done. */
enum progress executor_advance(strata_team *team);

/* The team rank that the oldest fragment is waiting for, or -1. */
int executor_awaited(const strata_team *team);

/* The transfer that it is waiting for, if any, and the fragment's number. */
const struct ofi_transfer *executor_awaited_transfer(const strata_team *team, uint64_t *fragment);

/* Whether a fragment in flight is done with sending a message to a world rank. */
bool executor_has_sent(const strata_team *team, int peer, uint64_t fragment, uint64_t tag);

/* A transfer in flight that has failed, or NULL. */
const struct ofi_transfer *executor_failed_transfer(const strata_team *team);

/* Drops all fragments in flight. No buffer is touched afterwards. */
void executor_abandon(strata_team *team);

#endif
