/* What each step of a program does. It is inline, as it is most of a small call's cost. */
#ifndef ML_STEPS_H
#define ML_STEPS_H

#include "ml/team.h"

#include <string.h>

void step_copy_bulk(strata_team *team, const struct cursor *cursor, const struct step *step);
void step_reduce_many(const strata_team *team, const struct cursor *cursor,
                      const struct step *step);
void step_divide(const strata_team *team, const struct cursor *cursor, const struct step *step);
void step_transfer(strata_team *team, struct cursor *cursor, const struct step *step);
uint64_t step_tag(const strata_team *team, const struct cursor *cursor, const struct step *step);

/* Returns whether every transfer has ended well. The watch explains one that has failed. */
bool step_wait(struct cursor *cursor);

static inline void executor_begin(strata_team *team, struct route *route)
{
    struct executor *executor = &team->executor;
    executor->route = route;
    executor->oldest = 0; /* so a quick route finds the workspace that its first run made */
    executor->first_fragment = team->ring.next;
    team->algorithm = route->selection.algorithm;
}

/* Gives the next fragment its slot. */
static inline void cursor_launch(strata_team *team, struct cursor *cursor,
                                 const struct program *program, const char *in, char *out)
{
    struct sm_ring *ring = &team->ring;
    size_t slot = (size_t)ring->slot;
    cursor->step = program->plan.steps;
    cursor->end = program->end;
    cursor->operands = program->plan.operands;
    cursor->line = ring->lines + slot * SM_LINE_BYTES;
    cursor->base[SPACE_IN] = (char *)in;
    cursor->base[SPACE_OUT] = out;
    cursor->base[SPACE_SLOT] =
        program->in_buffers ? ring->buffers + slot * ring->buffer_bytes : cursor->line;
    cursor->fragment = ring->next;
    cursor->stamp = sm_stamp(team->signature, ring->next);
    sm_take_slots(ring, program->width, program->plan.readers, program->plan.reader_count);
    cursor->after = ring->next;
}

static inline char *address_of(const struct cursor *cursor, const struct span *span)
{
    /* An empty buffer may be NULL, to which C lets nothing be added, not even 0. */
    return (char *)((uintptr_t)cursor->base[span->space] + span->offset);
}

static inline void step_copy(strata_team *team, const struct cursor *cursor,
                             const struct step *step)
{
    char *to = address_of(cursor, &step->to);
    const char *from = address_of(cursor, &step->from);
    if (step->manner == MANNER_WORD)
        memmove(to, from, sizeof(uint64_t));
    else if (step->manner != MANNER_PLAIN)
        step_copy_bulk(team, cursor, step);
    else if (to != from)
        memcpy(to, from, step->bytes);
}

static inline void step_reduce(const strata_team *team, const struct cursor *cursor,
                               const struct step *step)
{
    const struct route *route = team->executor.route;
    const struct span *operands = &cursor->operands[step->first_operand];
    if (step->count == 2 && !route->reducer.user && !route->streams)
        route->reducer.kernel.three(address_of(cursor, &step->to), address_of(cursor, &operands[0]),
                                    address_of(cursor, &operands[1]), step->bytes);
    else
        step_reduce_many(team, cursor, step);
}

static inline bool step_await(strata_team *team, const struct cursor *cursor,
                              const struct step *step, int spins)
{
    const char *line = cursor->line + step->from.offset;
    while (!sm_published(line, cursor->stamp, step->stage)) {
        /* Asking for the data along with the flag saves a second trip once the flag is up. */
        for (size_t at = 0; spins > 0 && at < step->bytes; at += CACHE_LINE)
            __builtin_prefetch(line + CACHE_LINE + at);
        if (spins-- <= 0)
            return false;
        cpu_relax();
    }
    team->ring.known_done[step->count] = team->executor.first_fragment;
    return true;
}

/* Runs steps until one must wait for longer than `spins` polls. */
static inline __attribute__((always_inline)) void run_steps(strata_team *team,
                                                            struct cursor *cursor, int spins)
{
    const struct step *step = cursor->step;
    for (; step != cursor->end; step++) {
        if (step->kind == STEP_COPY) {
            step_copy(team, cursor, step);
        } else if (step->kind == STEP_PUBLISH) {
            sm_publish(cursor->line + team->own_line, cursor->stamp, step->stage);
        } else if (step->kind == STEP_AWAIT) {
            if (!step_await(team, cursor, step, spins))
                break;
        } else if (step->kind == STEP_REDUCE) {
            step_reduce(team, cursor, step);
        } else if (step->kind == STEP_WAIT) {
            if (!step_wait(cursor))
                break;
        } else if (step->kind == STEP_DIVIDE) {
            step_divide(team, cursor, step);
        } else {
            step_transfer(team, cursor, step);
        }
    }
    cursor->step = step;
}

#endif
