/* What the parts of the watch share. The world's lock guards it, except where noted. */
#ifndef ML_WATCH_STATE_H
#define ML_WATCH_STATE_H

#include "ml/watch/account.h"
#include "ml/watch/lifeline.h"
#include "ml/watch/process.h"

enum { KEEPSAKES = 16, ROLL_NAMES = 256 };

struct watch {
    struct lifeline line;
    double *seen_founding; /* by world rank: when it last said that it is making our team */
    /* The last word on the teams that this rank freed most lately. */
    struct keepsake {
        uint64_t team;
        struct account account;
    } keepsakes[KEEPSAKES];
    unsigned kept;
    /* This rank or `peer` has found that no letter on this subject will pass between them. */
    struct dead_letter {
        uint64_t subject;
        int peer;
        struct notice notice;
    } dead_letter;
};

/* Finds out which ranks have reached a call. */
struct roll_call {
    unsigned char *presence; /* by rank; NULL unless this rank is calling the roll */
    uint64_t call;
    int pass, next; /* the rank to ask next */
    double pass_ended_at;
};

/* A message that has not come, in the call that has this signature. */
struct missing_message {
    uint64_t signature, fragment, tag;
};

struct team_watch {
    uint64_t subject;    /* of its founding */
    struct notice known; /* a failure that is certain, and that this rank has yet to reach */
    bool known_to_all;

    /* The latest question about a message that only the driver can answer. */
    struct missing_message missed;
    int missed_by; /* a world rank, plus 1; 0 if there is none */

    /* Of the present stall. */
    double since, excused;
    bool was_absent;
    struct watch_wait wait;
    struct suspicion {
        int rank;
        double since; /* 0 unless its node has said that it is past helping us */
    } suspicion;
    struct roll_call roll;
    struct notice stragglers; /* what the last roll call before the timeout found */
    unsigned next_mate;

    /* The driver's own: its latest verdict. */
    struct notice verdict;
    bool verdict_known_to_all;
};

enum message_kind {
    ASK_ACCOUNT,
    ASK_ROLL,
    ASK_TRACE,
    TELL_ACCOUNT,
    TELL_ROLL,
    TELL_FAILURE,
    TELL_STRAGGLERS,
    TELL_DEAD_LETTER,
    MESSAGE_KINDS
};

struct message {
    struct lifeline_header header;
    uint32_t kind;
    int32_t rank; /* whose account is asked for, or who calls the roll */
    uint64_t team, call, subject;
    union {
        struct account account;
        struct notice notice;
        struct missing_message missing;
        struct {
            uint32_t count;
            struct {
                uint32_t rank : 31, arrived : 1;
            } names[ROLL_NAMES];
        } roll;
    };
};

_Static_assert(sizeof(struct message) <= 1232, "it must fit the smallest IPv6 packet");

/* ---- wait.c ---- */

/* In seconds. Questions come at doubling intervals, from the first to the longest. */
#define FIRST_QUESTION 0.125
#define LONGEST_QUESTION_GAP 1.0
/* For what a rank sent before it ended, a notice included, to arrive. */
#define GONE_GRACE 1.0

bool wait_question_is_due(struct watch_wait *wait);
bool wait_peer_is_gone(const struct world *world, const struct watch_wait *wait);

/* An error once the transfer has failed, and no death has come to explain it. */
strata_status wait_check_transfer(const struct world *world, struct watch_wait *wait);

/* ---- talk.c ---- */

void talk_send(const struct world *world, int peer, struct message *message, double deadline);

/* Answers all questions, and takes in all news. */
void talk_serve(struct world *world);

bool mate_is_dead(const struct world *world, int world_rank);

/* Whether a rank of this node is making a team on this subject, or seldom on another. */
bool mate_is_founding(const struct world *world, int world_rank, uint64_t subject);

/* Sends to every other rank of the team, or only to those on other nodes. */
void talk_announce(const strata_team *team, struct message *message, bool to_mates);

/* The account that this rank gave when it freed a team, up to call `last`. */
void talk_recall(const struct watch *watch, uint64_t team, uint64_t last, struct account *account);

/* Asks for the account of a rank on another node. The team need not be running a call. */
void talk_ask(const strata_team *team, int rank, uint64_t subject, unsigned attempt);

/* Draws the conclusions from a mate's account. */
void talk_to_mate(strata_team *team, int rank);

/* Keeps a notice, unless one about an earlier call is known. */
void team_learn(strata_team *team, const struct notice *notice, bool known_to_all);

/* Whether `known` is a failure that this rank has reached. */
bool team_is_known_to_fail(strata_team *team);

/* ---- letters.c ---- */

/* Why a member lacks this team, if its last letter is known to have failed; otherwise NULL. */
const struct notice *letters_lost(const strata_team *team);

/* ---- trace.c ---- */

/* Asks the sender to trace the message that the team's driver has long been waiting for. */
void trace_ask(const strata_team *team);

/* `team` is NULL if this rank does not have it. */
void trace_hear(struct world *world, strata_team *team, const struct message *question);
void trace_answer_pending(strata_team *team);

/* ---- roll.c ---- */

/* Warns of a long stall, and fails one that is past the team's timeout. */
strata_status roll_keep_time(strata_team *team, int awaited, double waited);

void roll_answer(const strata_team *team, const struct message *question);
void roll_hear(strata_team *team, const struct message *answer);
void roll_hear_stragglers(strata_team *team, const struct notice *notice);
void roll_end(struct roll_call *roll);

#endif
