/* What the parts of the watchdog share. The context's lock guards it, except where noted. */
#ifndef ML_WATCHDOG_STATE_H
#define ML_WATCHDOG_STATE_H

#include "ml/watchdog/peer_status.h"
#include "ml/watchdog/watchdog.h"

enum { TOMBSTONES = 16, FREED_TEAMS = 4096, PRESENCES_AT_ONCE = 256 };

struct watchdog {
    struct context *context;
    struct oob oob;
    double served_at;
    LIST_HEAD(, team_watch) teams;
    const struct exec *world;

    const struct peer_wait *publisher; /* the wait that last published a chain; it may have ended */
    uint64_t label;                    /* the one that it published */

    /* A rank that lacks a team may have yet to derive it, so it says "freed" only of these. Each is
     * a ring, of the latest that spanned nodes. A failed creation has a tombstone under its tag. */
    struct tombstone {
        uint64_t team;
        struct peer_status status;
    } tombstones[TOMBSTONES];
    struct freed_team {
        uint64_t team, calls;
    } freed[FREED_TEAMS];
    unsigned buried, freed_count;

    /* What other nodes have last said to the waits for set-up messages, by a hash of the peer. */
    struct creation_news {
        uint64_t creation;
        int peer;
        double at;
        struct chain chain;
        struct error_report report;
    } creation_news[8];
};

/* Finds out which ranks have reached a call. */
struct straggler_query {
    unsigned char *presence; /* by rank; NULL unless this rank is asking */
    uint64_t call;
    int pass, next; /* the rank to ask next */
    double pass_ended_at;
};

/* A message that has not come, in the call that has this signature. */
struct missing_message {
    uint64_t signature, fragment, tag;
};

struct team_watch {
    struct watchdog *watchdog;
    struct exec *exec;
    uint64_t creation;
    LIST_ENTRY(team_watch) in_world;

    struct error_report known; /* a failure that is certain, and that this rank has yet to reach */
    bool known_to_all;

    /* The latest query about a message that only the driver can answer. */
    struct missing_message missed;
    int missed_by; /* a world rank, plus 1; 0 if there is none */

    /* Of the present stall. */
    double since, excused;
    bool was_absent;
    int awaited; /* a rank, or -1 */
    struct peer_wait wait;
    struct straggler_query query;
    struct error_report stragglers; /* what the last query before the timeout found */
    unsigned next_local;

    /* The driver's own: its latest diagnosis. */
    struct error_report diagnosis;
    bool diagnosis_known_to_all;
};

/* A query gets a status for its answer. A report is unasked. */
enum datagram_kind { DATAGRAM_QUERY, DATAGRAM_STATUS, DATAGRAM_REPORT };

/* In place of a world rank: a straggler query, about all of the team on the receiver's node. */
enum { WHOLE_NODE = -1 };

/* WAITING is absent too, but only because it waits in another call. */
enum presence { SILENT, ARRIVED, ABSENT, WAITING };

struct datagram {
    struct oob_header header;
    uint64_t team, creation, call; /* `team` is 0 while it is being created */
    uint32_t kind;
    int32_t subject;      /* the world rank that a query or status is about, or WHOLE_NODE */
    int32_t rank;         /* in the team: the subject or, for a whole node, the query's receiver */
    uint32_t provisional; /* a report of a timeout that has not yet come */
    union {
        struct {
            struct missing_message missing; /* all zeros if the query asks for no loss probe */
            int64_t querier;                /* a rank */
        } query;
        struct peer_status status;
        struct {
            uint32_t count;
            struct {
                uint32_t rank : 30, presence : 2;
            } ranks[PRESENCES_AT_ONCE];
        } node;
        struct error_report report;
    };
};

_Static_assert(sizeof(struct datagram) <= 1232, "it must fit the smallest IPv6 packet");

/* ---- query.c ---- */

size_t datagram_bytes(const struct datagram *datagram);
void datagram_send(const struct watchdog *watchdog, int peer, struct datagram *datagram);

/* Sends a report to every other rank of the team, or only to those on other nodes. */
void report_announce(const struct exec *exec, const struct watchdog *watchdog,
                     struct datagram *report, bool to_local_ranks);

/* Sends a query to its subject, and to another rank of that node, which are members of `group`. */
void query_send(const struct watchdog *watchdog, const struct group *group, struct datagram *query,
                unsigned attempt);

/* Keeps a report, unless one about an earlier call is known. */
void team_learn(struct team_watch *watch, const struct error_report *report, bool known_to_all);

/* Draws the conclusions from a rank's status. Returns what status_compare does. */
uint64_t team_weigh(struct team_watch *watch, int rank, const struct peer_status *status);

static inline struct creation_news *creation_news_of(struct watchdog *watchdog, uint64_t creation,
                                                     int peer)
{
    return &watchdog->creation_news[hash_word(creation, (uint64_t)peer) %
                                    COUNT_OF(watchdog->creation_news)];
}

/* ---- stragglers.c ---- */

/* Warns of a long stall, and fails one that is past the team's timeout. */
strata_status stragglers_keep_time(struct team_watch *watch);

void stragglers_answer(const struct team_watch *watch, const struct datagram *query);
void stragglers_hear(struct team_watch *watch, const struct datagram *status);
void stragglers_end_query(struct straggler_query *query);

/* Of a rank on this node whose latest call is known. */
enum presence presence_of(const struct watchdog *watchdog, int world_rank, uint64_t latest,
                          uint64_t call);

/* When this node last warned of a wait with the same head. */
_Atomic double *stragglers_warned_at(const struct watchdog *watchdog, const struct peer_wait *wait);

/* ---- dispatch.c ---- */

/* Answers all queries, and takes in all answers and reports. */
void dispatch_datagrams(struct watchdog *watchdog);

#endif
