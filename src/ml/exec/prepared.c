#include "ml/exec/prepared.h"

#include "base/status.h"
#include "ml/exec/group.h"

#include <stdlib.h>

struct prepared *prepared_new(struct call_key key, size_t vector_entries)
{
    struct prepared *prepared = calloc(1, sizeof *prepared + vector_entries * sizeof(size_t));
    if (prepared) {
        prepared->key = key;
        atomic_init(&prepared->users, 1);
    }
    return prepared;
}

static void drop_plans(struct prepared *prepared)
{
    for (size_t i = 0; i < COUNT_OF(prepared->plans); i++)
        bound_plan_free(&prepared->plans[i]);
    prepared->quick = NULL;
}

strata_status prepared_plan(const struct prepared *prepared, const struct group *group,
                            const struct fragment *fragment, struct bound_plan *bound)
{
    uint64_t bits = prepared->key.root_and_collective;
    struct binding binding = {.group = group,
                              .typed_in = bits & KEY_TYPED_IN,
                              .typed_out = bits & KEY_TYPED_OUT,
                              .stages_out = prepared->shifts,
                              .streams = prepared->streams};
    return bound_plan_build(bound, &binding, &prepared->selection, fragment);
}

static strata_status build_plans(struct prepared *prepared, const struct group *group)
{
    const struct selection *selection = &prepared->selection;
    struct fragment fragment = {0};
    if (!selection_next(selection, &fragment))
        return STRATA_OK;
    bool single = fragment.last;
    if (!single && !selection_repeats(selection))
        return STRATA_OK;
    if (!single)
        TRY(prepared_plan(prepared, group, &fragment, &prepared->plans[0]));
    while (!fragment.last)
        selection_next(selection, &fragment);
    TRY(prepared_plan(prepared, group, &fragment, &prepared->plans[1]));
    if (single && !prepared->plans[1].needs_workspace)
        prepared->quick = &prepared->plans[1];
    return STRATA_OK;
}

strata_status prepared_select(struct prepared *prepared, struct group *group,
                              const struct shape *shape)
{
    drop_plans(prepared);
    prepared->streams =
        max_size(prepared->buffers.in_bytes, prepared->buffers.out_bytes) >= STREAMING_BYTES;
    lock_take(&group->lock);
    strata_status status = selection_make(&group->topology, shape, &prepared->selection);
    lock_release(&group->lock);
    return status == STRATA_OK ? build_plans(prepared, group) : status;
}

void prepared_hold(struct prepared *prepared)
{
    atomic_fetch_add_explicit(&prepared->users, 1, memory_order_relaxed);
}

void prepared_release(struct prepared *prepared)
{
    if (!prepared || atomic_fetch_sub_explicit(&prepared->users, 1, memory_order_acq_rel) > 1)
        return;
    drop_plans(prepared);
    free(prepared);
}

/* In a full set, a random entry goes: no order of calls then misses every time. */
void cache_add(struct prepared **cache, int bits, struct prepared *prepared)
{
    static _Thread_local uint64_t evictions;
    struct prepared **ways = cache + cache_index(bits, prepared->key);
    size_t way = 0;
    while (way < CACHE_WAYS && ways[way])
        way++;
    if (way == CACHE_WAYS) {
        way = hash_word(0, evictions++) % CACHE_WAYS;
        prepared_release(ways[way]);
    }
    prepared_hold(prepared);
    ways[way] = prepared;
}

void cache_clear(struct prepared **cache, int bits)
{
    for (int i = 0; i < CACHE_ENTRIES(bits); i++)
        if (cache[i])
            prepared_release(cache[i]);
}
