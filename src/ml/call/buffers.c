#include "ml/call/buffers.h"

#include "base/status.h"

enum aliasing aliasing_of(strata_collective collective, bool is_root)
{
    enum family family = family_of(collective);
    if (family == FAMILY_BROADCAST)
        return ALIAS_ALWAYS;
    if (collective == STRATA_COLLECT || collective_traits[collective].neighborhood ||
        (family_has_root(family) && !is_root))
        return ALIAS_NEVER;
    return family == FAMILY_SCATTER ? ALIAS_OUT_TO_IN : ALIAS_IN_TO_OUT;
}

static bool is_empty(struct place place, size_t bytes)
{
    return bytes && place.datatype && datatype_bytes(place.datatype) == 0;
}

strata_status buffers_check(const strata_call *call, const struct buffer_rules *rules,
                            struct buffers *buffers)
{
    const char *out = rules->aliasing == ALIAS_ALWAYS ? "data" : "out";
    buffers->in = place_of(call->in, call->in_datatype);
    buffers->out = place_of(call->out, call->out_datatype);
    switch (buffers_resolve(rules, buffers)) {
    case OUT_IS_NULL: return REFUSE(call, "%s is NULL", out);
    case IN_IS_NULL: return REFUSE(call, "%s is NULL", "in");
    case OUT_IS_IN_PLACE: return REFUSE(call, "%s cannot be STRATA_IN_PLACE on this rank", out);
    case IN_IS_IN_PLACE: return REFUSE(call, "%s cannot be STRATA_IN_PLACE on this rank", "in");
    case BUFFERS_OVERLAP: return REFUSE(call, "%s", "in and out overlap");
    case BUFFERS_GOOD: break;
    }
    if (is_empty(buffers->in, rules->in_bytes) || is_empty(buffers->out, rules->out_bytes))
        return REFUSE(call, "%s", "a datatype has no bytes, but its count is not 0");
    /* The datatype of a buffer that this rank does not use may be anything. */
    if (!(rules->aliasing == ALIAS_ALWAYS ? rules->out_bytes : rules->in_bytes))
        buffers->in.datatype = NULL;
    if (!rules->out_bytes)
        buffers->out.datatype = NULL;
    return STRATA_OK;
}
