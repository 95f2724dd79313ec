#include "ml/executor.h"

#include "ml/steps.h"

#include <stdlib.h>

strata_status executor_open(struct executor *executor, const struct team_settings *settings)
{
    int depth = settings->depth;
    executor->cursors = calloc((size_t)depth, sizeof *executor->cursors);
    if (!executor->cursors)
        return FAIL_NO_MEMORY("a team's pipeline");
    executor->depth = depth;
    return STRATA_OK;
}

void executor_close(struct executor *executor)
{
    for (int i = 0; i < executor->depth; i++) {
        free(executor->cursors[i].base[SPACE_SCRATCH]);
        free(executor->cursors[i].transfers);
        program_free(&executor->cursors[i].own);
    }
    free(executor->cursors);
    free(executor->operands);
}

static struct cursor *cursor_at(const struct executor *executor, int age)
{
    int index = executor->oldest + age;
    return &executor->cursors[index < executor->depth ? index : index - executor->depth];
}

/* ---- Starting fragments ---- */

/* Nothing is kept: between fragments these hold nothing. */
static void *replaced(void *old, size_t bytes)
{
    free(old);
    return aligned_alloc(CACHE_LINE, round_up(bytes, CACHE_LINE));
}

static strata_status make_room(struct executor *executor, struct cursor *cursor,
                               const struct plan *plan)
{
    bool failed = false;
    if (plan->scratch_bytes > cursor->scratch_room) {
        cursor->base[SPACE_SCRATCH] = replaced(cursor->base[SPACE_SCRATCH], plan->scratch_bytes);
        cursor->scratch_room = cursor->base[SPACE_SCRATCH] ? plan->scratch_bytes : 0;
        failed |= !cursor->scratch_room;
        /* Padding is sent, and must not carry what the heap held before. */
        if (cursor->scratch_room)
            memset(cursor->base[SPACE_SCRATCH], 0, cursor->scratch_room);
    }
    if (plan->most_transfers > cursor->transfer_room) {
        cursor->transfers =
            replaced(cursor->transfers, (size_t)plan->most_transfers * sizeof *cursor->transfers);
        cursor->transfer_room = cursor->transfers ? plan->most_transfers : 0;
        failed |= !cursor->transfer_room;
    }
    if (plan->most_operands > executor->operand_room) {
        executor->operands =
            replaced(executor->operands, (size_t)plan->most_operands * sizeof *executor->operands);
        executor->operand_room = executor->operands ? plan->most_operands : 0;
        failed |= !executor->operand_room;
    }
    return failed ? FAIL_NO_MEMORY("a fragment's workspace") : STRATA_OK;
}

/* An unused buffer may be NULL, on which C allows no arithmetic. */
static inline char *moved_on(const char *buffer, size_t offset)
{
    return buffer ? (char *)buffer + offset : NULL;
}

static bool may_start(strata_team *team)
{
    const struct executor *executor = &team->executor;
    struct sm_ring *ring = &team->ring;
    int width = sm_width(ring, executor->next.slot_bytes);
    if (executor->active == executor->depth || !sm_ready(ring, width))
        return false;
    /* This rank's own fragments must be over, too, before their slots are taken again. */
    return executor->active == 0 ||
           ring->next + (uint64_t)width - cursor_at(executor, 0)->fragment <= (uint64_t)ring->slots;
}

static strata_status start_fragment(strata_team *team)
{
    struct executor *executor = &team->executor;
    struct route *route = executor->route;
    const struct fragment *fragment = &executor->next;
    struct cursor *cursor = cursor_at(executor, executor->active);
    bool repeats = selection_repeats(&route->selection);
    struct program *program =
        repeats ? &route->programs[fragment->last][fragment->acknowledged] : &cursor->own;
    if (!repeats || !program->built)
        TRY(program_build(team, route, fragment, program));
    TRY(make_room(executor, cursor, &program->plan));
    if (repeats && fragment->last && fragment->offset == 0 && route->selection.tree->nodes == 1)
        route->quick = program;

    cursor_launch(team, cursor, program, moved_on(executor->in, fragment->offset),
                  moved_on(executor->out, fragment->offset));
    executor->active++;
    executor->more = selection_next(&route->selection, &executor->next, &executor->unacknowledged);
    return STRATA_OK;
}

void executor_start(strata_team *team, struct route *route, const void *in, void *out)
{
    struct executor *executor = &team->executor;
    executor_begin(team, route);
    executor->in = in;
    executor->out = out;
    executor->next = (struct fragment){0};
    executor->more = selection_next(&route->selection, &executor->next, &executor->unacknowledged);
}

/* ---- Running them ---- */

static bool run_cursors(strata_team *team)
{
    struct executor *executor = &team->executor;
    bool moved = false;
    for (int age = 0; age < executor->active; age++) {
        struct cursor *cursor = cursor_at(executor, age);
        const struct step *before = cursor->step;
        run_steps(team, cursor, 0);
        moved |= cursor->step != before;
        if (age == 0 && cursor->step == cursor->end) {
            sm_finish(&team->ring, cursor->after);
            executor->oldest = (int)(cursor_at(executor, 1) - executor->cursors);
            executor->active--;
            age--;
            moved = true;
        }
    }
    return moved;
}

static bool awaits_network(const struct executor *executor)
{
    for (int age = 0; age < executor->active; age++)
        if (cursor_at(executor, age)->transfers_started)
            return true;
    return false;
}

enum progress executor_advance(strata_team *team)
{
    struct executor *executor = &team->executor;
    enum progress progress = PROGRESS_NONE;
    while (team->failure == STRATA_OK) {
        bool moved = run_cursors(team);
        if (executor->more && may_start(team)) {
            team_fail(team, start_fragment(team));
            moved = true;
        } else if (!executor->more && executor->active == 0) {
            return PROGRESS_DONE;
        }
        if (!moved && !(awaits_network(executor) && ofi_progress(team->world->endpoint)) &&
            team->failure == STRATA_OK)
            return progress;
        progress = PROGRESS_SOME;
    }
    executor_abandon(team);
    return PROGRESS_DONE;
}

/* ---- What the watch asks ---- */

const struct ofi_transfer *executor_awaited_transfer(const strata_team *team, uint64_t *fragment)
{
    const struct cursor *cursor = cursor_at(&team->executor, 0);
    if (team->executor.active == 0 || cursor->step == cursor->end ||
        cursor->step->kind != STEP_WAIT || cursor->transfers_ended == cursor->transfers_started)
        return NULL;
    *fragment = cursor->fragment;
    return &cursor->transfers[cursor->transfers_ended];
}

int executor_awaited(const strata_team *team)
{
    const struct executor *executor = &team->executor;
    if (executor->active == 0)
        return executor->more ? team->rank_of_mate[team->ring.awaited] : -1;
    const struct cursor *cursor = cursor_at(executor, 0);
    if (cursor->step != cursor->end && cursor->step->kind == STEP_AWAIT)
        return cursor->step->peer;
    const struct ofi_transfer *transfer = executor_awaited_transfer(team, &(uint64_t){0});
    return transfer ? team_rank_of(team, transfer->peer) : -1;
}

static bool cursor_has_sent(const strata_team *team, const struct cursor *cursor, int peer,
                            uint64_t tag)
{
    for (const struct step *step = cursor->step; step != cursor->end; step++)
        if (step->kind == STEP_SEND && team->members[step->peer] == peer &&
            step_tag(team, cursor, step) == tag)
            return false;
    for (int i = cursor->transfers_ended; i < cursor->transfers_started; i++) {
        const struct ofi_transfer *transfer = &cursor->transfers[i];
        if (transfer->peer == peer && transfer->tag == tag && ofi_state(transfer) != OFI_DONE)
            return false;
    }
    return true;
}

bool executor_has_sent(const strata_team *team, int peer, uint64_t fragment, uint64_t tag)
{
    for (int age = 0; age < team->executor.active; age++)
        if (cursor_at(&team->executor, age)->fragment == fragment)
            return cursor_has_sent(team, cursor_at(&team->executor, age), peer, tag);
    return false;
}

const struct ofi_transfer *executor_failed_transfer(const strata_team *team)
{
    for (int age = 0; age < team->executor.active; age++) {
        const struct cursor *cursor = cursor_at(&team->executor, age);
        for (int i = cursor->transfers_ended; i < cursor->transfers_started; i++)
            if (ofi_state(&cursor->transfers[i]) == OFI_FAILED)
                return &cursor->transfers[i];
    }
    return NULL;
}

void executor_abandon(strata_team *team)
{
    struct executor *executor = &team->executor;
    double since = seconds_now();
    for (int age = 0; age < executor->active; age++) {
        struct cursor *cursor = cursor_at(executor, age);
        for (int i = cursor->transfers_ended; i < cursor->transfers_started; i++)
            ofi_abandon(team->world->endpoint, &cursor->transfers[i], since);
        cursor->transfers_started = cursor->transfers_ended = 0;
    }
    executor->active = 0;
    executor->more = false;
}
