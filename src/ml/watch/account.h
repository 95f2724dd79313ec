/* What a node can tell about one of its ranks in one team, and what follows from it. */
#ifndef ML_WATCH_ACCOUNT_H
#define ML_WATCH_ACCOUNT_H

#include "ml/team.h"

enum { ACCOUNT_CALLS = 16, FOUNDING_COUNTERS = 64, PHRASE_BYTES = 128 };

/* Why a team has failed. Ranks in earlier calls can still finish them. */
struct notice {
    uint64_t call;
    int32_t status; /* STRATA_OK if there is no notice */
    int32_t dead_rank;
    char explanation[STATUS_MESSAGE_BYTES];
};

/* A rank's notes in the team's shared memory. They outlast the rank. */
struct notes {
    struct journal journal;
    _Atomic bool failed; /* set once `notice` is written */
    _Atomic bool left;   /* it has freed the team */
    struct notice notice;
    /* In the world team: how many teams it is making, by their subjects. */
    _Atomic int foundings[FOUNDING_COUNTERS];
    /* In mate 0's, for the whole node: when a rank last began a roll call, and which. */
    _Atomic double roll_called_at;
    _Atomic int roll_caller;
};

_Static_assert(sizeof(struct notes) <= SM_NOTE_BYTES, "they must fit the ring");

enum {
    ACCOUNT_DEAD = 1,
    ACCOUNT_LEFT = 2,
    ACCOUNT_FORGOTTEN = 4, /* it has no such team, and says nothing more */
    ACCOUNT_FOUNDING = 8   /* it is making the team that was asked about */
};

struct account {
    int32_t rank;
    uint32_t flags;
    uint64_t latest; /* the number of its latest call */
    uint64_t last;   /* that of calls[0]; the rest go back in time from it */
    uint64_t count;
    struct {
        uint64_t signature;
        union summary_words call;
    } calls[ACCOUNT_CALLS];
    struct notice notice;
};

static inline struct notes *notes_of(const strata_team *team, int mate)
{
    return sm_notes(&team->ring, mate);
}

uint64_t journal_latest(const struct journal *journal);

/* Of the node's notices, the one about the earliest call; or NULL. */
const struct notice *notice_on_node(const strata_team *team);

/* Of a rank of this node, with its calls up to `last`. It leaves out death and foundings. */
void account_of_mate(const strata_team *team, int rank, uint64_t last, struct account *account);

/* Compares another rank's calls with ours, and explains any mismatch in `notice`. If the first
 * difference may lie before the account's calls, it returns the `last` to ask for; otherwise 0. */
uint64_t account_compare(const strata_team *team, const struct account *theirs,
                         struct notice *notice);

/* "rank 3 on HOST", and "allreduce(3 x float64, sum)" for one of this rank's calls. */
const char *phrase_rank(const strata_team *team, int rank, char text[PHRASE_BYTES]);
const char *phrase_call(const strata_team *team, uint64_t number, char text[PHRASE_BYTES]);

__attribute__((format(printf, 4, 5))) void notice_write(struct notice *notice, strata_status status,
                                                        uint64_t call, const char *format, ...);

/* Returns its status, with its explanation as the last error. */
strata_status notice_raise(const struct notice *notice);

#endif
