/* Following the data: what each step does to symbolic memory, and what the call must leave there.
 */
#include "common/tool.h"
#include "engine/run.h"

#define SEPARATE_OUTPUT ((size_t)1 << 56)

/* ---- The caller's buffers ---- */

static const struct family_traits *traits_of(const struct run *run)
{
    return &family_traits[shape_on(run, 0)->family];
}

static bool has_input(const struct run *run, int rank)
{
    return !traits_of(run)->from_root || rank == shape_on(run, rank)->root;
}

static bool has_output(const struct run *run, int rank)
{
    const struct shape *shape = shape_on(run, rank);
    if (traits_of(run)->from_root && rank == shape->root)
        return shape->family != FAMILY_BROADCAST && !shape->in_place;
    if (shape->family == FAMILY_SCAN)
        return rank > 0 || !shape->exclusive;
    return !traits_of(run)->to_root || rank == shape->root;
}

static size_t base_of(const struct run *run, int rank, enum space space)
{
    const struct shape *shape = shape_on(run, rank);
    const struct family_traits *traits = traits_of(run);
    if (shape->family == FAMILY_BROADCAST)
        return 0;
    if (!shape->in_place || (family_has_root(shape->family) && rank != shape->root))
        return space == SPACE_OUT ? SEPARATE_OUTPUT : 0;
    if (traits->in_blocks == traits->out_blocks)
        return 0;
    if (traits->in_blocks)
        return space == SPACE_OUT ? block_offset(&shape->in, rank) : 0;
    return space == SPACE_IN ? block_offset(&shape->out, rank) : 0;
}

size_t address_of(const struct run *run, const struct fragment *fragment, int rank,
                  struct span span)
{
    if (span.space != SPACE_IN && span.space != SPACE_OUT)
        return span.offset;
    return base_of(run, rank, span.space) + fragment->offset + span.offset;
}

/* A buffer is one stretch, unless a v-form gives each block a place of its own. */
static int stretch_count(const struct run *run, const struct blocks *blocks)
{
    return blocks->lengths ? run->ranks : 1;
}

static struct segment stretch_of(const struct run *run, int rank, enum space space, int index)
{
    const struct shape *shape = shape_on(run, rank);
    const struct blocks *blocks = space == SPACE_IN ? &shape->in : &shape->out;
    size_t start = base_of(run, rank, space) + block_offset(blocks, index);
    size_t others = blocks->lengths ? 0 : (size_t)(run->ranks - 1) * blocks->stride;
    return (struct segment){.start = start, .end = start + others + block_bytes(blocks, index)};
}

static void lay_out_input(struct run *run, int rank)
{
    for (int i = 0; i < stretch_count(run, &shape_on(run, rank)->in); i++) {
        struct segment input = stretch_of(run, rank, SPACE_IN, i);
        input.shift = (size_t)rank * run->input_stride - base_of(run, rank, SPACE_IN);
        input.content = CONTENT_INPUT;
        input.owner = OWNER_READ_ONLY;
        if (input.start < input.end)
            map_set(&run->actors[rank].user, input);
    }
}

static void lay_out_output(struct run *run, int rank)
{
    struct map *user = &run->actors[rank].user;
    for (int i = 0; i < stretch_count(run, &shape_on(run, rank)->out); i++) {
        struct segment output = stretch_of(run, rank, SPACE_OUT, i);
        for (struct segment part = {.end = output.start}; part.end < output.end;) {
            part = map_get(user, part.end, output.end);
            part.content = part.content == CONTENT_HOLE ? CONTENT_JUNK : part.content;
            part.owner = OWNER_NOBODY;
            map_set(user, part);
        }
    }
}

void data_open(struct run *run)
{
    for (int rank = 0; rank < run->ranks; rank++)
        for (int i = 0; i < stretch_count(run, &shape_on(run, rank)->in); i++)
            run->input_stride = max_size(run->input_stride, stretch_of(run, rank, SPACE_IN, i).end -
                                                                base_of(run, rank, SPACE_IN));
    for (int rank = 0; rank < run->ranks; rank++) {
        if (has_input(run, rank))
            lay_out_input(run, rank);
        if (has_output(run, rank))
            lay_out_output(run, rank);
    }
}

/* ---- Steps ---- */

struct place {
    struct fragment_state *state;
    struct map *map;
    size_t address;
    bool user;
};

static struct place place_of(struct run *run, struct fragment_state *state, struct span span)
{
    struct place place = {state, &state->scratch,
                          address_of(run, &state->flight->fragment, state->rank, span), false};
    if (span.space == SPACE_SLOT) {
        place.map = &state->flight->states[span.rank].slot;
    } else if (span.space != SPACE_SCRATCH) {
        place.map = &run->actors[state->rank].user;
        place.user = true;
    }
    return place;
}

/* Fragments run in any order, so each byte that can be written belongs to one of them. */
static void check_owner(struct run *run, const struct fragment_state *state,
                        const struct segment *segment)
{
    if (segment->owner >= 0 && segment->owner != state->flight->index)
        flaw(run, state->rank, "fragments %d and %d touch the same output", segment->owner,
             state->flight->index);
}

/* Returns what is at `offset` from a place, up to `end` at most, with addresses from that place. */
static struct segment load(struct run *run, struct place place, size_t offset, size_t end)
{
    struct segment found = map_get(place.map, place.address + offset, place.address + end);
    if (place.user && found.content == CONTENT_HOLE) {
        flaw(run, place.state->rank, "reads outside the caller's buffers");
    } else if (place.user && found.owner == OWNER_NOBODY) {
        found.owner = place.state->flight->index;
        map_set(place.map, found);
    } else if (place.user) {
        check_owner(run, place.state, &found);
    }
    if (found.content <= CONTENT_JUNK)
        return (struct segment){offset, found.end - place.address, .content = CONTENT_JUNK};
    found.start -= place.address;
    found.end -= place.address;
    found.shift += place.address;
    return found;
}

static void store(struct run *run, struct place place, struct segment segment)
{
    const struct fragment_state *state = place.state;
    segment.start += place.address;
    segment.end += place.address;
    segment.shift -= place.address;
    segment.owner = state->flight->index;
    for (struct segment old = {.end = segment.start}; place.user && old.end < segment.end;) {
        old = map_get(place.map, old.end, segment.end);
        if (old.content == CONTENT_HOLE || old.owner == OWNER_READ_ONLY)
            flaw(run, state->rank, "writes outside the call's output");
        if (segment.content == CONTENT_JUNK)
            flaw(run, state->rank, "writes junk to the output");
        check_owner(run, state, &old);
    }
    map_set(place.map, segment);
}

void data_move(struct run *run, struct fragment_state *writer, struct span to,
               struct fragment_state *reader, struct span from, size_t bytes)
{
    struct place target = place_of(run, writer, to);
    struct place source = place_of(run, reader, from);
    if (target.map == source.map && target.address == source.address)
        return;
    for (struct segment part = {0}; part.end < bytes && run->status == STRATA_OK;) {
        part = load(run, source, part.end, bytes);
        store(run, target, part);
    }
}

static uint64_t mark_of(int rank)
{
    return hash_word(hash_word(hash_word(0, (uint64_t)rank + 1), 1), 2);
}

/* Not symmetric, so the order of the operands and their brackets show. */
static uint64_t form_with(uint64_t form, uint64_t operand)
{
    return hash_word(hash_word(form, 3), operand);
}

static struct segment as_operand(const struct run *run, struct segment segment)
{
    if (segment.content != CONTENT_INPUT)
        return segment;
    size_t rank = (segment.start + segment.shift) / run->input_stride;
    segment.shift -= rank * run->input_stride;
    segment.end = min_size(segment.end, run->input_stride - segment.shift);
    segment.inputs = segment.form = mark_of((int)rank);
    segment.content = CONTENT_REDUCED;
    return segment;
}

static void check_elements(struct run *run, int rank, const struct segment *segment)
{
    size_t element = shape_on(run, rank)->element;
    if (segment->content != CONTENT_REDUCED)
        flaw(run, rank, "computes with %s",
             segment->content == CONTENT_JUNK ? "junk" : "an average");
    else if (segment->end % element || (segment->start + segment->shift) % element)
        flaw(run, rank, "computes with part of an element");
}

void data_reduce(struct run *run, struct fragment_state *state, const struct step *step,
                 const struct span *operands)
{
    for (size_t at = 0; at < step->bytes && run->status == STRATA_OK;) {
        struct segment result = {at, step->bytes, .content = CONTENT_REDUCED};
        for (int i = 0; i < step->count; i++) {
            struct segment operand =
                as_operand(run, load(run, place_of(run, state, operands[i]), at, result.end));
            check_elements(run, state->rank, &operand);
            if (i > 0 && operand.shift != result.shift)
                flaw(run, state->rank, "reduces different elements with each other");
            result.end = operand.end;
            result.shift = operand.shift;
            result.inputs += operand.inputs;
            result.form = step->count == 1 ? operand.form : form_with(result.form, operand.form);
        }
        store(run, place_of(run, state, step->to), result);
        at = result.end;
    }
}

void data_divide(struct run *run, struct fragment_state *state, const struct step *step)
{
    struct place place = place_of(run, state, step->to);
    for (struct segment part = {0}; part.end < step->bytes && run->status == STRATA_OK;) {
        part = as_operand(run, load(run, place, part.end, step->bytes));
        check_elements(run, state->rank, &part);
        part.content = CONTENT_AVERAGED;
        store(run, place, part);
    }
}

/* ---- The result ---- */

static struct segment output_at(const struct run *run, int rank, size_t offset, size_t end)
{
    size_t base = base_of(run, rank, SPACE_OUT);
    struct segment found = map_get(&run->actors[rank].user, base + offset, base + end);
    found.start -= base;
    found.end -= base;
    found.shift += base;
    return found;
}

static void check_block(struct run *run, int rank, int sender)
{
    const struct blocks *out = &shape_on(run, rank)->out;
    size_t start = block_offset(out, sender);
    size_t end = start + block_bytes(out, sender);
    size_t source =
        (size_t)sender * run->input_stride + block_offset(&shape_on(run, sender)->in, rank);
    for (struct segment part = {.end = start}; part.end < end;) {
        part = output_at(run, rank, part.end, end);
        if (part.content != CONTENT_INPUT || start + part.shift != source)
            flaw(run, rank, "byte %zu of the output is not what rank %d gave", part.start, sender);
    }
}

/* `expected` has the inputs, and the form of reducing them in one step and in rank order. */
static void check_reduction(struct run *run, int rank, const struct segment *expected)
{
    const struct shape *shape = shape_on(run, rank);
    enum content content = shape->averages ? CONTENT_AVERAGED : CONTENT_REDUCED;
    for (struct segment part = {0}; part.end < shape->out.bytes;) {
        size_t end = shape->out.bytes;
        struct segment on_first =
            shape->family == FAMILY_ALLREDUCE ? output_at(run, 0, part.end, end) : *expected;
        part = output_at(run, rank, part.end, min_size(end, on_first.end));
        if (part.content != content || part.shift != block_offset(&shape->in, rank))
            flaw(run, rank, "byte %zu of the output is not the reduction of its own element",
                 part.start);
        else if (part.inputs != expected->inputs)
            flaw(run, rank, "byte %zu of the output does not count every input once", part.start);
        else if (shape->ordered && part.form != expected->form)
            flaw(run, rank, "byte %zu of the output is not reduced in one step in rank order",
                 part.start);
        else if (shape->family == FAMILY_ALLREDUCE && part.form != on_first.form)
            flaw(run, rank, "byte %zu of the output is not reduced in the same way as on rank 0",
                 part.start);
    }
}

static void check_reductions(struct run *run)
{
    const struct shape *shape = shape_on(run, 0);
    struct segment expected = {.end = SIZE_MAX};
    uint64_t form = 0;
    for (int rank = 0, counted = 0; rank < run->ranks && run->status == STRATA_OK; rank++) {
        int inputs = shape->family == FAMILY_SCAN ? rank + !shape->exclusive : run->ranks;
        for (; counted < inputs; counted++) {
            form = form_with(form, mark_of(counted));
            expected.inputs += mark_of(counted);
            expected.form = counted ? form : mark_of(0);
        }
        if (has_output(run, rank))
            check_reduction(run, rank, &expected);
    }
}

void data_check_outputs(struct run *run)
{
    const struct family_traits *traits = traits_of(run);
    if (traits->reduces) {
        check_reductions(run);
        return;
    }
    for (int rank = 0; rank < run->ranks && run->status == STRATA_OK; rank++) {
        if (has_output(run, rank) && traits->from_root)
            check_block(run, rank, shape_on(run, rank)->root);
        for (int sender = 0; has_output(run, rank) && traits->out_blocks && sender < run->ranks;
             sender++)
            check_block(run, rank, sender);
    }
}
