/* What a node can tell about one of its ranks in one team, and what follows from it. */
#ifndef ML_WATCHDOG_PEER_STATUS_H
#define ML_WATCHDOG_PEER_STATUS_H

#include "ml/watchdog/wait.h"

enum { STATUS_CALLS = 16, WARNING_SLOTS = 64, PHRASE_BYTES = 128 };

/* Why a team has failed. Ranks in earlier calls can still finish them. */
struct error_report {
    uint64_t call;
    int32_t status; /* STRATA_OK if there is no report */
    int32_t dead_rank;
    char explanation[STATUS_MESSAGE_BYTES];
};

union chain_words {
    struct chain chain;
    uint64_t words[sizeof(struct chain) / sizeof(uint64_t)];
};

/* The watchdog's part of a rank's status block. All zeros is a rank that has yet to get the team.
 */
struct watchdog_block {
    _Atomic bool failed; /* set once `report` is written */
    _Atomic bool freed;
    struct error_report report;
    /* Of local rank 0, for the whole node: when a rank last began a straggler query, and which. */
    _Atomic double queried_at;
    _Atomic int querier;

    /* The rest is used only in the world team. What the process waits for, and when it said so: */
    struct published_chain {
        _Atomic uint64_t words[sizeof(struct chain) / sizeof(uint64_t)];
        _Atomic double at;
    } chain;
    /* Of local rank 0: when the node last warned of a wait, by the head of its chain. */
    _Atomic double warned_at[WARNING_SLOTS];
};

_Static_assert(sizeof(struct watchdog_block) <= WATCHDOG_STATUS_BYTES, "it must fit the block");

static inline struct watchdog_block *status_block_of(const struct exec *exec, int local)
{
    return (struct watchdog_block *)exec_status_of(exec, local)->watchdog;
}

/* All zeros is a rank that has yet to get the team, or of which nothing is known. */
struct peer_status {
    uint32_t dead, freed;
    struct chain chain;
    uint64_t latest; /* the number of its latest call */
    uint64_t last;   /* that of calls[0]; the rest go back in time from it */
    uint64_t count;
    struct {
        uint64_t signature;
        union summary_words call;
    } calls[STATUS_CALLS];
    struct error_report report;
};

/* The number of a local rank's latest call. */
uint64_t local_latest_call(const struct exec *exec, int local);

/* Of the node's reports, the one about the earliest call; or NULL. */
const struct error_report *local_report(const struct exec *exec);

/* Of a local rank, with its calls up to `last`. It leaves out `dead` and `chain`. */
void status_read(const struct exec *exec, int local, uint64_t last, struct peer_status *status);

/* Compares another rank's calls with ours, and explains any mismatch in `report`. If the first
 * difference may lie before the calls in the status, it returns the `last` to ask for; otherwise 0.
 */
uint64_t status_compare(const struct exec *exec, int rank, const struct peer_status *theirs,
                        struct error_report *report);

/* "rank 3 on HOST", and "allreduce(3 x float64, sum)" for one of this rank's calls. */
const char *phrase_rank(const struct exec *exec, int rank, char text[PHRASE_BYTES]);
const char *phrase_call(const struct exec *exec, uint64_t number, char text[PHRASE_BYTES]);

__attribute__((format(printf, 4, 5))) void report_write(struct error_report *report,
                                                        strata_status status, uint64_t call,
                                                        const char *format, ...);

/* Returns its status, with its explanation as the last error. */
strata_status report_raise(const struct error_report *report);

#endif
