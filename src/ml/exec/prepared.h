/* A prepared call is all that Strata works out about a call apart from its buffers: its checks, its
 * selection and its plans. It is a function of its key and its group alone, and never changes once
 * it is cached. That is why a cache cannot change an answer. */
#ifndef ML_EXEC_PREPARED_H
#define ML_EXEC_PREPARED_H

#include "ml/exec/bound_plan.h"
#include "ml/exec/journal.h"
#include "op/op.h"

/* What about a call's buffers changes its plans. Ranks may differ in these. */
enum { KEY_IN_PLACE = 1 << 8, KEY_TYPED_IN = 1 << 9, KEY_TYPED_OUT = 1 << 10 };

/* About the share of a last-level cache that one rank can count on. */
enum { STREAMING_BYTES = 8 << 20 };

struct call_key {
    size_t count;
    uint64_t op_and_type;         /* a user's op is named as in a summary, not by its handle */
    uint64_t root_and_collective; /* and the bits above */
};

/* How a call's two buffers may be the same memory. */
enum aliasing {
    ALIAS_NEVER,
    ALIAS_ALWAYS,    /* a broadcast has one buffer */
    ALIAS_IN_TO_OUT, /* in place, the input lies `own_offset` into the output */
    ALIAS_OUT_TO_IN  /* and the other way round, at a scatter's root */
};

struct buffer_rules {
    size_t in_bytes, out_bytes; /* that this rank's part spans; 0 if it does not use the buffer */
    size_t own_offset;
    enum aliasing aliasing;
    bool has_gaps; /* as in a v-form, so that the two may interleave */
};

struct prepared {
    struct call_key key;
    /* Set if the call is one plan that needs no workspace, and so no network and no datatype. */
    const struct bound_plan *quick;
    struct buffer_rules buffers;
    struct call_identity identity;
    struct op_reducer reducer; /* of a user's op, each call brings its own */
    size_t element;            /* the bytes of its type */
    bool always_checked;       /* a service collective comes first, so it has no fast path */
    bool algorithm_is_chosen;  /* a setting or a tuning rule wants this uneven call planned */
    bool is_vcall;             /* whatever its counts */
    bool streams;              /* its data is too large to be worth caching */
    bool shifts;               /* its output overwrites input that earlier fragments read */

    _Atomic int users;
    struct selection selection;
    /* For all fragments but the last, and for the last. Left unbuilt if each has its own. */
    struct bound_plan plans[2];
    size_t vectors[]; /* a v-form's lengths and offsets, to which the selection's shape points */
};

/* It has one user, and is to be filled in. NULL when out of memory. */
struct prepared *prepared_new(struct call_key key, size_t vector_entries);

/* Chooses the algorithm for a shape, and builds its plans in place of any earlier ones. */
strata_status prepared_select(struct prepared *prepared, struct group *group,
                              const struct shape *shape);

strata_status prepared_plan(const struct prepared *prepared, const struct group *group,
                            const struct fragment *fragment, struct bound_plan *bound);

void prepared_hold(struct prepared *prepared);
void prepared_release(struct prepared *prepared);

/* ---- Caches: arrays of CACHE_ENTRIES(bits), which start zeroed ---- */

enum { CACHE_WAYS = 4 };
#define CACHE_ENTRIES(bits) ((1 << (bits)) + CACHE_WAYS)

static inline size_t cache_index(int bits, struct call_key key)
{
    uint64_t mixed = key.count + key.op_and_type * 0x1003 + key.root_and_collective * 0x10000019;
    return mixed * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

static inline struct prepared *cache_find(struct prepared *const *cache, int bits,
                                          struct call_key key)
{
    struct prepared *const *ways = cache + cache_index(bits, key);
    for (int way = 0; way < CACHE_WAYS && ways[way]; way++) {
        const struct call_key *held = &ways[way]->key;
        if (held->count == key.count && held->op_and_type == key.op_and_type &&
            held->root_and_collective == key.root_and_collective)
            return ways[way];
    }
    return NULL;
}

/* The cache becomes one more user. */
void cache_add(struct prepared **cache, int bits, struct prepared *prepared);
void cache_clear(struct prepared **cache, int bits);

#endif
