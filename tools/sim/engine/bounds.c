/* What must hold of one plan by itself. */
#include "engine/run.h"

struct walk {
    struct run *run;
    const struct fragment *fragment;
    const struct plan *plan;
    int rank, index;
    int stage, pending, sends;
};

static void require(const struct walk *walk, bool condition, const char *otherwise)
{
    if (!condition)
        flaw(walk->run, walk->rank, "step %d %s", walk->index, otherwise);
}

static bool is_peer(const struct walk *walk, int peer, bool on_node)
{
    const struct sbgp_tree *tree = walk->run->result->selection.tree;
    if (peer < 0 || peer >= tree->ranks || peer == walk->rank)
        return false;
    return on_node ==
           (tree->node_at[tree->position_of[peer]] == tree->node_at[tree->position_of[walk->rank]]);
}

/* The caller's buffers may have gaps, so they are checked as the data moves. */
static void check_span(const struct walk *walk, struct span span, size_t bytes, bool written)
{
    if (bytes == 0)
        return;
    require(walk, !written || span.space != SPACE_IN, "writes the input");
    if (span.space == SPACE_SCRATCH) {
        size_t room = walk->plan->scratch_bytes;
        require(walk, bytes <= room && span.offset <= room - bytes, "leaves the scratch");
    } else if (span.space == SPACE_SLOT) {
        size_t room = walk->fragment->slot_bytes;
        require(walk, bytes <= room && span.offset <= room - bytes, "leaves the slot");
        require(walk, span.rank == walk->rank || !written, "writes another rank's slot");
        require(walk, span.rank == walk->rank || is_peer(walk, span.rank, true),
                "reads a slot on another node");
    }
}

static void check_copy(const struct walk *walk, const struct step *step)
{
    require(walk, step->count > 0, "copies no times");
    size_t last = (size_t)step->count - 1;
    check_span(walk, step->to, step->bytes, true);
    check_span(walk, step->from, step->bytes, false);
    check_span(walk, span_at(step->to, last * (size_t)step->to_stride), step->bytes, true);
    check_span(walk, span_at(step->from, last * (size_t)step->from_stride), step->bytes, false);
}

static void check_reduction(const struct walk *walk, const struct step *step)
{
    const struct plan *plan = walk->plan;
    bool listed = step->count > 0 && step->first_operand >= 0 &&
                  step->first_operand + step->count <= plan->operand_count;
    require(walk, listed, "has operands that the plan lacks");
    require(walk, step->count <= plan->most_operands, "has more operands than the plan declares");
    check_span(walk, step->to, step->bytes, true);
    for (int i = 0; listed && i < step->count; i++)
        check_span(walk, plan->operands[step->first_operand + i], step->bytes, false);
}

static void check_transfer(struct walk *walk, const struct step *step)
{
    bool sends = step->kind == STEP_SEND;
    walk->sends += sends;
    require(walk, is_peer(walk, step->peer, false), "has a peer that is not on another node");
    require(walk, step->bytes <= walk->run->call->topology->max_message_bytes,
            "has too long a message");
    require(walk, step->channel >= 0 && step->channel < 1 << CHANNEL_BITS, "has a bad channel");
    require(walk, ++walk->pending <= walk->plan->most_transfers,
            "has more transfers under way than the plan declares");
    check_span(walk, sends ? step->from : step->to, step->bytes, !sends);
}

static void check_step(struct walk *walk, const struct step *step)
{
    switch (step->kind) {
    case STEP_COPY: check_copy(walk, step); break;
    case STEP_REDUCE: check_reduction(walk, step); break;
    case STEP_DIVIDE: check_span(walk, step->to, step->bytes, true); break;
    case STEP_PUBLISH:
        require(walk, step->stage > walk->stage && step->stage <= STAGE_LAST,
                "publishes a stage that does not rise");
        walk->stage = step->stage;
        break;
    case STEP_AWAIT:
        require(walk, is_peer(walk, step->peer, true), "awaits a rank that is not on its node");
        require(walk, step->stage > 0 && step->stage <= STAGE_LAST, "awaits a bad stage");
        break;
    case STEP_SEND:
    case STEP_RECEIVE: check_transfer(walk, step); break;
    case STEP_WAIT: walk->pending = 0; break;
    }
}

void check_bounds(struct run *run, const struct fragment *fragment, int rank,
                  const struct plan *plan)
{
    struct walk walk = {.run = run, .fragment = fragment, .plan = plan, .rank = rank};
    for (; walk.index < plan->step_count; walk.index++)
        check_step(&walk, &plan->steps[walk.index]);
    if (walk.pending)
        flaw(run, rank, "ends with a transfer under way");
    for (int i = 0; i < plan->reader_count; i++)
        if (!is_peer(&walk, plan->readers[i], true))
            flaw(run, rank, "names reader %d, which is not on its node", plan->readers[i]);

    struct sim_result *result = run->result;
    result->most_steps = max_int(result->most_steps, plan->step_count);
    result->most_sends = max_int(result->most_sends, walk.sends);
    result->most_scratch = max_size(result->most_scratch, plan->scratch_bytes);
}
