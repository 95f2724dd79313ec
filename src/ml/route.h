/* A route is all that Strata works out about a call apart from its buffers. Those of calls without
 * count vectors are cached, so that a repeated call is neither checked nor planned again. */
#ifndef ML_ROUTE_H
#define ML_ROUTE_H

#include "ml/journal.h"
#include "ml/program.h"
#include "op/op.h"

struct route_key {
    size_t count;
    uint64_t type_and_op;
    uint64_t collective_and_root;
};

/* How much of each buffer this rank's part of the call spans; 0 if it does not use it. */
struct extents {
    size_t in, out;
};

struct route {
    struct route_key key;
    /* Set once the call is known to be one program that stays on the node. */
    const struct program *quick;
    struct extents extents;
    uint64_t signature;
    union summary_words call;
    struct op_reducer reducer;
    bool one_buffer;     /* a broadcast's data is both input and output */
    bool may_alias;      /* in place means that `in` is `out` */
    bool always_checked; /* a user's op may be freed, and strict mode compares every call */
    bool streams;        /* its data is too large to be worth caching */

    _Atomic int users;
    struct selection selection;
    struct program programs[2][2]; /* by whether the fragment is the last, and acknowledged */
};

enum { ROUTE_CACHE_BITS = 7, ROUTE_CACHE_WAYS = 4 };

struct route_cache {
    struct route *routes[(1 << ROUTE_CACHE_BITS) + ROUTE_CACHE_WAYS];
    unsigned evictions;
};

static inline struct route_key route_key_of(const strata_call *call)
{
    /* Only an alltoall is planned differently in place. */
    bool in_place = call->collective == STRATA_ALLTOALL &&
                    (call->in == STRATA_IN_PLACE || call->in == call->out);
    uint32_t collective = in_place ? ~(uint32_t)STRATA_ALLTOALL : (uint32_t)call->collective;
    return (struct route_key){call->count, (uint64_t)call->op << 32 | call->type,
                              (uint64_t)(uint32_t)call->root << 32 | collective};
}

static inline struct route **route_ways(struct route_cache *cache, struct route_key key)
{
    uint64_t mixed = key.count + key.type_and_op * 0x1003 + key.collective_and_root * 0x10000019;
    return &cache->routes[mixed * UINT64_C(0x9e3779b97f4a7c15) >> (64 - ROUTE_CACHE_BITS)];
}

static inline struct route *route_find(struct route_cache *cache, struct route_key key)
{
    struct route **ways = route_ways(cache, key);
    for (int way = 0; way < ROUTE_CACHE_WAYS && ways[way]; way++) {
        const struct route_key *held = &ways[way]->key;
        if (held->count == key.count && held->type_and_op == key.type_and_op &&
            held->collective_and_root == key.collective_and_root)
            return ways[way];
    }
    return NULL;
}

/* A route with one user, to be filled in; NULL when out of memory. */
struct route *route_new(void);

/* Chooses the algorithm for a shape, dropping the programs for any earlier one. */
strata_status route_select(strata_team *team, struct route *route, const struct shape *shape);

/* The cache becomes one more user. */
void route_remember(struct route_cache *cache, struct route *route);
void route_cache_clear(struct route_cache *cache);

void route_hold(struct route *route);
void route_release(struct route *route);

#endif
