/* A binomial tree of TCP connections among all ranks, which lasts as long as start-up.
 *
 * A key-value store gives out one record for each call, so reading a round from it takes more calls
 * the larger the job is. Here the records go up to rank 0, and come down to the ranks that want
 * them. It is only a short cut: a rank that meets any trouble hangs up, which breaks the whole
 * tree, and the store still has every record. So nothing here is an error. */
#ifndef ML_SETUP_SPANNING_TREE_H
#define ML_SETUP_SPANNING_TREE_H

#include "ofi/ofi.h"

enum { SPANNING_CHILDREN = 31 };

/* Child i is rank + 2^i, and its subtree is the 2^i ranks from there on. */
struct spanning_tree {
    int rank, ranks;
    int listener, parent;
    int child_count; /* how many places of `children` are in use */
    struct {
        int link;
        bool wants;
    } children[SPANNING_CHILDREN];
    bool wants, subtree_wants;
    bool linked;
};

/* The first thing that a child sends. Its parent sends the same back. */
struct spanning_handshake {
    uint64_t nonce;
    int32_t rank, wants;
};

static inline int spanning_parent(int rank) { return rank & (rank - 1); }

void spanning_tree_init(struct spanning_tree *tree, int rank, int ranks);

/* Takes a port for the children, and fills it in; that is 0 if there is none. */
void spanning_tree_bind(struct spanning_tree *tree, union ip_address *ip, struct port_range ports);

/* All ranks call it at about the same time. `routes` may lead to the parent's port. */
void spanning_tree_link(struct spanning_tree *tree, uint64_t nonce, bool wants,
                        const union ip_address *routes, int route_count);

/* Hands the records to `take` in the order of their ranks, if this rank wants them. Says whether
 * it has handed over all of them. */
typedef void spanning_take_fn(void *context, int rank, const void *record);
bool spanning_tree_allgather(struct spanning_tree *tree, const void *mine, size_t bytes,
                             spanning_take_fn *take, void *context);

void spanning_tree_close(struct spanning_tree *tree);

#endif
