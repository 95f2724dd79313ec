/* Flow control between nodes, for calls in which a sender need not wait for its receiver.
 *
 * Both ends of a pair add up the same cost for each message. Whenever the sum passes a multiple of
 * the window, the receiver sends an acknowledgement, and the sender needs it one window later. So a
 * rank may be 64 to 128 messages, or 4 to 8 MiB, ahead of a receiver, and never waits for one that
 * is less than that behind. */
#ifndef ML_EXEC_CREDIT_H
#define ML_EXEC_CREDIT_H

#include "ml/exec/transfer.h"

enum { CREDIT_WINDOW_BYTES = 4 << 20, CREDIT_WINDOW_MESSAGES = 64 };

/* Start it zeroed. */
struct credit {
    struct credit_pair *pairs; /* a hash table, by rank */
    size_t room, used;
    struct acknowledgements *owed;    /* those that have a send to start or to finish */
    struct acknowledgements *awaited; /* for which credit_allows last said no */
};

struct exec;

/* Ask before a fragment's first send. It depends only on earlier fragments, and so cannot deadlock.
 */
bool credit_allows(struct exec *exec, int rank);

strata_status credit_count_send(struct exec *exec, int rank, size_t bytes);
strata_status credit_count_receive(struct exec *exec, int rank, size_t bytes);

/* Whether all acknowledgements that are due have been sent. No call ends before that. */
bool credit_is_settled(struct exec *exec);

/* The acknowledgement that holds this rank up, or NULL; and the fragment that it answers. */
const struct transfer *credit_awaited(const struct credit *credit, uint64_t *fragment);

void credit_close(struct exec *exec);

#endif
