/* V-calls: collectives whose counts only the two ends of each block know. They are gatherv,
 * scatterv, alltoallv, alltoallw, the neighbourhood calls, and allgatherv on small teams.
 *
 * No counts are exchanged and nothing is planned. Whatever its counts, a v-call is one fragment in
 * one slot, so all ranks stay in step. The rest is settled for each block: its sender says how long
 * it is, and its receiver checks that. A block that is empty is not mentioned at all.
 *
 *     vcall_node.c      blocks between local ranks, with vcall_stream.c for the long ones
 *     vcall_network.c   blocks that go straight to another node
 *     vcall_leaders.c   short blocks that travel together, in one message from node to node
 */
#ifndef ML_EXEC_VCALL_H
#define ML_EXEC_VCALL_H

#include "ml/exec/exec.h"

enum { MOST_EDGES = UINT16_MAX };

struct block {
    struct place place;
    size_t bytes; /* as this rank's call has it; never 0 */
    int rank;     /* at its other end */
    int edge;     /* how many blocks between the two ranks come before it, in the same direction */

    size_t length; /* as its sender has it; 0 until a receiver knows */
    size_t moved;
    struct stream *stream;
    bool offered; /* its receiver is to pull it */
};

enum direction { SENDS, RECEIVES, DIRECTIONS };
enum reach { OWN, LOCAL, REMOTE, REACHES };

/* In the order of the call, which but for the neighbourhood calls is that of the ranks. */
struct block_list {
    struct block *at;
    int count;
};

struct vcall {
    struct block_list blocks[DIRECTIONS][REACHES];
    const struct prepared *prepared;
    bool in_place;     /* the nth block received lands on the nth sent */
    bool same_block;   /* all that it sends are one block */
    bool neighborhood; /* a rank may have several blocks, in any order */
    bool accepts_shorter;
    size_t leader_limit; /* the longest block that goes through leaders; 0 if none does */

    /* While it runs. */
    struct fragment_state *state;
    char *data;     /* what this rank shows its node: in its slot, or in a buffer */
    int local_left; /* blocks on the node that are not done, its own included */
    bool offers;
    int first_receive, streams_left, owns_left;
    struct rendezvous_queue {
        struct rendezvous *running;
        int room, started, left;
    } remote[DIRECTIONS];
    enum { LEADERS_GATHERING, LEADERS_RECEIVING, LEADERS_SENDING, LEADERS_DONE } leading;
    int leading_at;     /* the next local rank or message that it waits for as a leader */
    int leaders_read;   /* of the node's leaders, those whose blocks it has taken or needs not */
    bool knows_lengths; /* of all the blocks that it receives through leaders */

    int room; /* for so many blocks in each list */
    struct block storage[];
};

/* Its lists are empty, and the fields above `state` are to be filled in. */
strata_status vcall_new(struct context *context, int room, struct vcall **made);
void vcall_free(struct context *context, struct vcall *vcall);
void vcall_free_spares(struct context *context);

/* The longest block that a dense v-call of this group may send through leaders, or 0. */
size_t vcall_leader_limit(const struct group *group);

/* The algorithm that it is most like. */
static inline enum algorithm vcall_algorithm(const struct vcall *vcall)
{
    bool gathers = vcall->same_block;
    return !vcall->leader_limit ? ALGORITHM_DIRECT
           : gathers            ? ALGORITHM_KNOMIAL
                                : ALGORITHM_PAIRWISE;
}

/* The v-call must stay in place until it ends. It may then be started again. */
static inline void vcall_start(struct exec *exec, struct vcall *vcall)
{
    exec->vcall = vcall;
    exec->more = true;
}

/* As pipeline_advance. */
strata_status vcall_advance(struct exec *exec, bool *moved);

/* Starts it and, on one node, polls up to `spins` times. Unless exec->vcall is then NULL, the rest
 * is for executor_advance. */
strata_status vcall_run(struct exec *exec, struct vcall *vcall, int spins);

/* For a call on one node whose caller has taken its slot and sent all its blocks. */
strata_status vcall_take_over(struct exec *exec, struct vcall *vcall);

/* Tells local peers that the buffers which it has offered are no longer the call's. */
void vcall_withdraw(struct exec *exec);

/* The mismatch of one block, given in bytes. */
strata_status vcall_name_counts(const struct exec *exec, const struct prepared *prepared,
                                int sender, int receiver, size_t sent, size_t expected);

/* See the executor's functions of like names. */
int vcall_awaited(const struct exec *exec);
bool vcall_has_sent(const struct exec *exec, uint64_t tag);
strata_status vcall_check_local_counts(const struct exec *exec);

#endif
