/* The rules for a call's two buffers: which may be NULL, what "in place" means, and what may
 * overlap. Every path of every call takes them from here. It is inline for the sake of small calls.
 */
#ifndef ML_CALL_BUFFERS_H
#define ML_CALL_BUFFERS_H

#include "ml/exec/place.h"
#include "ml/exec/prepared.h"

enum buffer_fault {
    BUFFERS_GOOD,
    OUT_IS_NULL,
    OUT_IS_IN_PLACE,
    IN_IS_NULL,
    IN_IS_IN_PLACE,
    BUFFERS_OVERLAP
};

struct buffers {
    struct place in, out;
    bool aliased; /* they are meant to be the same memory */
};

/* Whether a call whose input and output start alike is in place. */
static inline bool buffers_are_one(const void *in, strata_datatype *in_datatype, const void *out,
                                   strata_datatype *out_datatype)
{
    return in == STRATA_IN_PLACE || (in == out && in_datatype == out_datatype);
}

static inline bool is_marker(struct place place) { return place.base == STRATA_IN_PLACE; }

/* With a datatype, NULL is address 0. */
static inline bool is_missing(struct place place)
{
    return (uintptr_t)place.base <= (uintptr_t)STRATA_IN_PLACE && (!place.datatype || place.base);
}

/* Says whether `inner` is the rank's own block of `outer`, which STRATA_IN_PLACE makes it. */
static inline bool alias_own_block(struct place *inner, struct place outer, size_t offset)
{
    if (is_marker(*inner))
        *inner = place_at(outer, offset);
    return place_is(*inner, place_at(outer, offset));
}

static inline bool buffers_overlap(const struct buffer_rules *rules, const struct buffers *buffers)
{
    uintptr_t in = buffers->in.at, out = buffers->out.at;
    /* Datatypes may interleave. */
    return !buffers->in.datatype && !buffers->out.datatype &&
           (in - out < rules->out_bytes * (rules->in_bytes != 0) ||
            out - in < rules->in_bytes * (rules->out_bytes != 0));
}

/* Takes the buffers as the caller gave them, and leaves them where the data is. */
static inline __attribute__((always_inline)) enum buffer_fault
buffers_resolve(const struct buffer_rules *rules, struct buffers *buffers)
{
    if (rules->aliasing == ALIAS_IN_TO_OUT)
        buffers->aliased = alias_own_block(&buffers->in, buffers->out, rules->own_offset);
    else if (rules->aliasing == ALIAS_OUT_TO_IN)
        buffers->aliased = alias_own_block(&buffers->out, buffers->in, rules->own_offset);
    else if ((buffers->aliased = rules->aliasing == ALIAS_ALWAYS))
        buffers->in = buffers->out;

    if (UNLIKELY(is_missing(buffers->out)) && rules->out_bytes)
        return is_marker(buffers->out) ? OUT_IS_IN_PLACE : OUT_IS_NULL;
    if (UNLIKELY(is_missing(buffers->in)) && rules->in_bytes)
        return is_marker(buffers->in) ? IN_IS_IN_PLACE : IN_IS_NULL;
    bool overlap = !buffers->aliased && !rules->has_gaps && buffers_overlap(rules, buffers);
    return UNLIKELY(overlap) ? BUFFERS_OVERLAP : BUFFERS_GOOD;
}

/* As buffers_resolve, for a call's own buffers, and with the error. */
strata_status buffers_check(const strata_call *call, const struct buffer_rules *rules,
                            struct buffers *buffers);

/* How this rank's buffers may be the same memory. */
enum aliasing aliasing_of(strata_collective collective, bool is_root);

#define REFUSE(call, format, ...)                                                                  \
    FAIL(STRATA_ERR_ARGUMENT, "%s: " format, strata_collective_name((call)->collective),           \
         __VA_ARGS__)

#endif
