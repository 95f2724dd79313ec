#include "ml/call/prepare.h"

/* A key's fields, under the names that a call has for them. */
static strata_call call_of(struct call_key key)
{
    return STRATA_CALL((strata_collective)(uint8_t)key.root_and_collective, .count = key.count,
                       .type = (strata_type)key.op_and_type,
                       .op = (strata_op)(key.op_and_type >> 32),
                       .root = (int)(uint32_t)(key.root_and_collective >> 32));
}

static uint32_t datatype_bits(const strata_call *call)
{
    enum family family = family_of(call->collective);
    bool in = call->in_datatype, out = call->out_datatype;
    if (family == FAMILY_BROADCAST || call->in == STRATA_IN_PLACE)
        in = out;
    else if (call->out == STRATA_IN_PLACE)
        out = in;
    return (in ? KEY_TYPED_IN : 0) | (out ? KEY_TYPED_OUT : 0);
}

strata_status key_of_call(const strata_call *call, struct call_key *key, struct op_reducer *user)
{
    const struct collective_traits *traits = &collective_traits[call->collective];
    strata_op op = call->op;
    if (op_is_user(op) && family_traits[traits->family].reduces) {
        TRY(op_resolve(op, call->type, user));
        op = summary_of_user_op(user);
    }
    bool one = buffers_are_one(call->in, call->in_datatype, call->out, call->out_datatype);
    *key = call_key(call->collective, traits->uneven || traits->neighborhood ? 0 : call->count,
                    traits->per_peer_types ? STRATA_BYTE : call->type, op, call->root,
                    in_place_bit(call->collective, one) | datatype_bits(call));
    return STRATA_OK;
}

static bool finds_root(const strata_call *call)
{
    return call->collective == STRATA_BROADCAST &&
           (call->root == STRATA_ROOT_HERE || call->root == STRATA_ROOT_UNKNOWN);
}

static strata_status check_scalars(const struct group *group, const strata_call *call,
                                   struct op_reducer *reducer)
{
    enum family family = family_of(call->collective);
    if (family != FAMILY_BARRIER && strata_type_size(call->type) == 0)
        return REFUSE(call, "%#x is not a type", (unsigned)call->type);
    if (family_has_root(family) && (call->root < 0 || call->root >= group->size) &&
        !finds_root(call))
        return REFUSE(call, "root %d is not in this team of %d", call->root, group->size);
    if (!family_traits[family].reduces)
        return STRATA_OK;
    if (op_is_user(call->op))
        *reducer = (struct op_reducer){.element_bytes = strata_type_size(call->type),
                                       .commutative = call->op == SUMMARY_USER_OP,
                                       .rounds = true};
    else
        TRY(op_resolve(call->op, call->type, reducer));
    if (reducer->averages && family == FAMILY_SCAN)
        return FAIL(STRATA_ERR_UNSUPPORTED, "a scan cannot average");
    return STRATA_OK;
}

static struct call_identity identity_of(const strata_call *call)
{
    enum family family = family_of(call->collective);
    struct call_identity identity = {.call.summary.collective = call->collective};
    struct call_summary *summary = &identity.call.summary;
    if (family != FAMILY_BARRIER) {
        summary->type = call->type;
        summary->count = call->count;
    }
    if (family_has_root(family))
        summary->root = finds_root(call) ? STRATA_ROOT_UNKNOWN : call->root;
    if (family_traits[family].reduces)
        summary->op = call->op;
    for (int i = 0; i < SUMMARY_WORDS; i++)
        identity.hash = hash_word(identity.hash, identity.call.words[i]);
    return identity;
}

struct shape shape_of_prepared(const struct group *group, const struct prepared *prepared,
                               size_t bytes)
{
    strata_call call = call_of(prepared->key);
    enum family family = family_of(call.collective);
    const struct op_reducer *reducer = &prepared->reducer;
    struct shape shape = shape_of(family, bytes, prepared->element, call.root);
    shape.exclusive = call.collective == STRATA_EXSCAN;
    shape.averages = reducer->averages;
    shape.ordered =
        family_traits[family].reduces &&
        (!reducer->commutative || (reducer->rounds && group->topology.settings.reproducible));
    shape.uneven = collective_traits[call.collective].uneven;
    shape.in_place = family == FAMILY_ALLTOALL && prepared->key.root_and_collective & KEY_IN_PLACE;
    return shape;
}

static strata_status find_extents(const struct group *group, const strata_call *call, size_t *bytes,
                                  struct prepared *prepared)
{
    enum family family = family_of(call->collective);
    const struct family_traits *traits = &family_traits[family];
    struct buffer_rules *rules = &prepared->buffers;
    size_t ranks = traits->in_blocks || traits->out_blocks ? (size_t)group->size : 1, all;
    if (__builtin_mul_overflow(call->count, prepared->element, bytes) ||
        __builtin_mul_overflow(*bytes, ranks, &all) || all > PTRDIFF_MAX)
        return REFUSE(call, "%zu elements are more than memory can hold", call->count);
    bool is_root = group->rank == call->root;
    if (family != FAMILY_BROADCAST && (is_root || !traits->from_root))
        rules->in_bytes = traits->in_blocks ? all : *bytes;
    if ((is_root || !traits->to_root) && !(call->collective == STRATA_EXSCAN && group->rank == 0))
        rules->out_bytes = traits->out_blocks ? all : *bytes;
    if (traits->in_blocks != traits->out_blocks && !traits->reduces)
        rules->own_offset = (size_t)group->rank * *bytes;
    return STRATA_OK;
}

static bool has_tuning_rule(const struct group *group, enum family family)
{
    const struct rule_set *set = group->topology.rules;
    for (size_t i = 0; i < set->count; i++)
        if (set->rules[i].family == family)
            return true;
    return false;
}

/* Only a v-call can use cross-memory attach, as it settles each block apart. A plan has to be the
 * same on all ranks, whatever their datatypes and whatever the kernel allows them. */
static bool may_copy_once(const struct group *group, enum family family, size_t block_bytes)
{
    bool one_reader_each = family == FAMILY_ALLTOALL || family == FAMILY_SCATTER ||
                           (family == FAMILY_ALLGATHER && group->size == 2);
    /* Across nodes few of the blocks can gain, so each must make up for the dearer path. */
    size_t blocks = group->nodes == 1 ? (size_t)group->size - 1 : 1;
    return one_reader_each && group->topology.tree.largest_node > 1 &&
           block_bytes >= CMA_LEAST_BYTES && blocks * block_bytes >= CMA_LEAST_CALL_BYTES &&
           !group->topology.settings.fragment;
}

/* It reads nothing but the key and the group. */
static strata_status fill(struct group *group, struct prepared *prepared)
{
    strata_call call = call_of(prepared->key);
    const struct collective_traits *traits = &collective_traits[call.collective];
    const struct team_settings *settings = &group->topology.settings;
    size_t bytes;
    TRY(check_scalars(group, &call, &prepared->reducer));
    prepared->element = traits->family == FAMILY_BARRIER ? 0 : strata_type_size(call.type);
    prepared->identity = identity_of(&call);
    prepared->always_checked = settings->strict;
    prepared->buffers.aliasing = aliasing_of(call.collective, group->rank == call.root);
    prepared->algorithm_is_chosen =
        settings->forced[traits->family].algorithm || has_tuning_rule(group, traits->family);
    if (traits->uneven || traits->neighborhood) {
        prepared->buffers.has_gaps = true;
        prepared->algorithm_is_chosen &= !traits->neighborhood && !traits->per_peer_types;
        prepared->is_vcall = !prepared->algorithm_is_chosen && !shares_counts(call.collective) &&
                             call.collective != STRATA_COLLECT;
        return STRATA_OK;
    }
    TRY(find_extents(group, &call, &bytes, prepared));
    prepared->is_vcall =
        !prepared->algorithm_is_chosen && may_copy_once(group, traits->family, bytes);
    if (prepared->is_vcall)
        return STRATA_OK;
    struct shape shape = shape_of_prepared(group, prepared, bytes);
    /* The root is found later, but by then it is too late for a host to fall back. */
    shape.root = finds_root(&call) ? 0 : shape.root;
    prepared->always_checked |= finds_root(&call);
    return prepared_select(prepared, group, &shape);
}

strata_status prepare_uncached(strata_team *team, struct call_key key, struct prepared **prepared)
{
    struct group *group = team->exec.group;
    lock_take(&group->lock);
    *prepared = cache_find(group->cache, GROUP_CACHE_BITS, key);
    if (*prepared)
        cache_add(team->cache, TEAM_CACHE_BITS, *prepared);
    lock_release(&group->lock);
    if (*prepared)
        return STRATA_OK;

    struct prepared *made = prepared_new(key, 0);
    strata_status status = made ? fill(group, made) : FAIL_NO_MEMORY("a call");
    if (status == STRATA_OK) {
        lock_take(&group->lock);
        cache_add(group->cache, GROUP_CACHE_BITS, made);
        lock_release(&group->lock);
        cache_add(team->cache, TEAM_CACHE_BITS, made);
        *prepared = made;
    }
    prepared_release(made);
    return status;
}
