#include "trial.h"

#include "check.h"
#include "strided.h"

#include <stdlib.h>
#include <string.h>

/* Operands repeat with a prime period, which keeps the reference quick on large vectors. */
enum { GUARD_BYTES = 64, PERIOD = 127, JUNK = 0xa5 };

/* For an argument that the call must not read. */
#define UNREADABLE ((void *)16)

/* A buffer of blocks between guards, with an image of it before the call. */
struct buffer {
    size_t *counts, *offsets; /* of each block, in elements */
    bool end_to_end;
    size_t elements;
    size_t start, bytes; /* where the elements begin, and the size of each image */
    unsigned char *live, *before;
    struct strided *strided; /* where the call finds `live`, if it has a datatype */
};

struct trial {
    struct shape shape;
    strata_team *team;
    int rank, ranks;
    size_t element_bytes;
    uint64_t data_seed;
    bool in_place;
    struct buffer in, out;
    unsigned char *expected; /* the image of `out` after the call */
    size_t *collected;
    strata_call call;
};

/* ---- Who sends what to whom --------------------------------------------------------------- */

static bool is(const struct trial *trial, strata_collective plain, strata_collective varying)
{
    return trial->shape.collective == plain || trial->shape.collective == varying;
}

static bool gathers(const struct trial *t) { return is(t, STRATA_GATHER, STRATA_GATHERV); }
static bool scatters(const struct trial *t) { return is(t, STRATA_SCATTER, STRATA_SCATTERV); }
static bool transposes(const struct trial *t) { return is(t, STRATA_ALLTOALL, STRATA_ALLTOALLV); }
static bool is_root(const struct trial *t) { return t->rank == t->shape.root; }

static bool reduces_blocks(const struct trial *t)
{
    return is(t, STRATA_REDUCE_SCATTER, STRATA_REDUCE_SCATTERV);
}

static bool allgathers(const struct trial *t)
{
    return is(t, STRATA_ALLGATHER, STRATA_ALLGATHERV) || t->shape.collective == STRATA_COLLECT;
}

static bool varies(const struct trial *t)
{
    return is(t, STRATA_GATHERV, STRATA_SCATTERV) || is(t, STRATA_ALLGATHERV, STRATA_COLLECT) ||
           is(t, STRATA_ALLTOALLV, STRATA_REDUCE_SCATTERV);
}

static int in_blocks(const struct trial *t)
{
    if (scatters(t))
        return is_root(t) ? t->ranks : 0;
    if (is(t, STRATA_BARRIER, STRATA_BROADCAST))
        return 0;
    return transposes(t) || reduces_blocks(t) ? t->ranks : 1;
}

static int out_blocks(const struct trial *t)
{
    if (t->shape.collective == STRATA_BARRIER)
        return 0;
    if ((gathers(t) || t->shape.collective == STRATA_REDUCE) && !is_root(t))
        return 0;
    return gathers(t) || allgathers(t) || transposes(t) ? t->ranks : 1;
}

/* Names the block that `from` has for `to`; blocks with the same contents have the same name. */
static uint64_t block_name(const struct trial *t, int from, int to)
{
    bool by_sender = gathers(t) || allgathers(t) || transposes(t);
    bool by_receiver = scatters(t) || transposes(t) || reduces_blocks(t);
    return (uint64_t)(by_sender ? from : 0) << 32 | (uint64_t)(by_receiver ? to : 0);
}

static size_t block_count(const struct trial *t, int from, int to)
{
    if (!varies(t))
        return t->shape.count;
    bool symmetric = transposes(t) && t->shape.placing != APART;
    uint64_t name = symmetric && from > to ? block_name(t, to, from) : block_name(t, from, to);
    struct dice dice = dice_for(t->shape.seed + 'b', name), style = dice_for(t->shape.seed, 'v');
    if (dice_one_in(&dice, 4))
        return 0;
    /* In a skewed call most ranks cannot tell from their own blocks that the call is large. */
    if (dice_one_in(&style, 3) && !dice_one_in(&dice, 4))
        return dice_below(&dice, min_size(t->shape.count, 3) + 1);
    return dice_below(&dice, t->shape.count + 1);
}

/* ---- Buffers ------------------------------------------------------------------------------ */

static void lay_out(const struct trial *t, struct buffer *buffer, bool is_input, struct dice *dice)
{
    int blocks = is_input ? in_blocks(t) : out_blocks(t);
    int *order = check_calloc(blocks, sizeof *order);
    bool takes_offsets = varies(t) && !is(t, STRATA_COLLECT, STRATA_REDUCE_SCATTERV) &&
                         (is_input ? scatters(t) || transposes(t) : !scatters(t));
    buffer->counts = check_calloc(t->ranks, sizeof(size_t));
    buffer->offsets = check_calloc(t->ranks, sizeof(size_t));
    buffer->end_to_end = !takes_offsets || dice_one_in(dice, 3);
    dice_permute(dice, order, blocks);
    for (int i = 0; i < blocks; i++) {
        int block = buffer->end_to_end ? i : order[i];
        buffer->elements += buffer->end_to_end ? 0 : dice_below(dice, 3);
        buffer->offsets[block] = buffer->elements;
        buffer->counts[block] =
            is_input ? block_count(t, t->rank, block) : block_count(t, block, t->rank);
        buffer->elements += buffer->counts[block];
    }
    free(order);
}

static void allocate(const struct trial *t, struct buffer *buffer, struct dice *dice)
{
    size_t alignment = min_size(t->element_bytes & -t->element_bytes, 16);
    buffer->start = GUARD_BYTES + round_down(dice_below(dice, 64), alignment);
    buffer->bytes = buffer->start + buffer->elements * t->element_bytes + GUARD_BYTES;
    buffer->live = check_calloc(buffer->bytes, 1);
    buffer->before = check_calloc(buffer->bytes, 1);
    if (t->shape.typed && !dice_one_in(dice, 3))
        buffer->strided = strided_open(dice, buffer->elements * t->element_bytes);
}

static size_t position(const struct trial *t, const struct buffer *buffer, int block)
{
    return buffer->start + buffer->offsets[block] * t->element_bytes;
}

static void write_bytes(const struct trial *t, uint64_t name, unsigned char *to, size_t bytes)
{
    struct dice dice = dice_for(t->data_seed, name);
    for (size_t done = 0; done < bytes; done += 8) {
        uint64_t word = dice_word(&dice);
        if (bytes - done >= 8)
            memcpy(to + done, &word, 8);
        else
            memcpy(to + done, &word, bytes - done);
    }
}

/* Writes the reduction of a block over `ranks` ranks from `first`, or with 0 the operands of
 * `first` itself. */
static void write_reduction(const struct trial *t, uint64_t name, int first, int ranks,
                            unsigned char *to, size_t count)
{
    size_t size = t->element_bytes;
    unsigned char *operands = check_calloc(ranks + 1, size);
    for (size_t i = 0; i < min_size(count, PERIOD); i++) {
        for (int r = 0; r < max_int(ranks, 1); r++) {
            struct dice dice = dice_for(t->data_seed + name, (uint64_t)(first + r) * PERIOD + i);
            reference_draw(&dice, t->shape.op, t->shape.type, first + r,
                           ranks ? operands + r * size : to + i * size);
        }
        if (ranks)
            reference_fold(t->shape.op, t->shape.type, operands, ranks, to + i * size);
    }
    for (size_t done = PERIOD; done < count; done += PERIOD)
        memcpy(to + done * size, to, min_size(PERIOD, count - done) * size);
    free(operands);
}

static void write_input(const struct trial *t, int block, unsigned char *to)
{
    uint64_t name = block_name(t, t->rank, block);
    size_t count = block_count(t, t->rank, block);
    if (collective_reduces(t->shape.collective))
        write_reduction(t, name, t->rank, 0, to, count);
    else
        write_bytes(t, name, to, count * t->element_bytes);
}

static void write_output(const struct trial *t, int block, unsigned char *to)
{
    uint64_t name = block_name(t, block, t->rank);
    int operands = is(t, STRATA_SCAN, STRATA_EXSCAN)
                       ? t->rank + (t->shape.collective == STRATA_SCAN)
                       : t->ranks;
    if (!collective_reduces(t->shape.collective))
        write_bytes(t, name, to, t->out.counts[block] * t->element_bytes);
    else if (operands)
        write_reduction(t, name, 0, operands, to, t->out.counts[block]);
}

static size_t position_in_place(const struct trial *t, int block)
{
    if (gathers(t) || allgathers(t))
        return position(t, &t->out, t->rank);
    if (transposes(t))
        return position(t, &t->out, block);
    return t->out.start + t->in.offsets[block] * t->element_bytes;
}

void trial_refill(struct trial *t)
{
    struct buffer *in = &t->in, *out = &t->out;
    t->data_seed = hash_word(t->data_seed, 'd');
    memset(in->before, JUNK, in->bytes);
    memset(out->before, JUNK, out->bytes);
    for (int block = 0; block < in_blocks(t); block++)
        write_input(t, block,
                    t->in_place && !scatters(t) ? out->before + position_in_place(t, block)
                                                : in->before + position(t, in, block));
    if (t->shape.collective == STRATA_BROADCAST && is_root(t))
        write_input(t, 0, out->before + out->start);

    memcpy(t->expected, out->before, out->bytes);
    for (int block = 0; block < out_blocks(t) && !(t->in_place && scatters(t)); block++)
        write_output(t, block, t->expected + position(t, out, block));
    memcpy(in->live, in->before, in->bytes);
    memcpy(out->live, out->before, out->bytes);
    strided_fill(in->strided, in->live + in->start);
    strided_fill(out->strided, out->live + out->start);
    memset(t->collected, JUNK, t->ranks * sizeof *t->collected);
}

/* ---- The call ----------------------------------------------------------------------------- */

static bool draw_in_place(const struct trial *t, struct dice *dice)
{
    if (t->shape.placing == APART || !in_blocks(t) || !out_blocks(t) ||
        t->shape.collective == STRATA_COLLECT)
        return false;
    return t->shape.placing == ALL_IN_PLACE || t->shape.collective == STRATA_ALLTOALLV ||
           dice_one_in(dice, 2);
}

static void *pointer_to(const struct buffer *buffer, int blocks, struct dice *dice)
{
    if (!blocks)
        return dice_one_in(dice, 2) ? NULL : UNREADABLE;
    if (buffer->strided)
        return strided_base(buffer->strided);
    return !buffer->elements && dice_one_in(dice, 2) ? NULL : buffer->live + buffer->start;
}

static void describe_blocks(const struct buffer *buffer, bool used, const size_t **counts,
                            const size_t **offsets)
{
    *counts = used ? buffer->counts : UNREADABLE;
    *offsets = !used ? UNREADABLE : buffer->end_to_end ? NULL : buffer->offsets;
}

static void describe_call(struct trial *t, struct dice *dice)
{
    const struct shape *shape = &t->shape;
    strata_call *call = &t->call;
    *call = STRATA_CALL(shape->collective, .type = shape->type, .root = shape->root,
                        .op = reference_handle(shape->op), .count = shape->count);
    call->in = pointer_to(&t->in, in_blocks(t), dice);
    call->out = pointer_to(&t->out, out_blocks(t), dice);
    if (shape->root_unknown)
        call->root = is_root(t) ? STRATA_ROOT_HERE : STRATA_ROOT_UNKNOWN;

    bool same_shape = shape->collective <= STRATA_EXSCAN || shape->collective == STRATA_ALLTOALL;
    if (t->in_place && scatters(t))
        call->out = STRATA_IN_PLACE;
    else if (t->in_place)
        call->in = same_shape && dice_one_in(dice, 3) ? call->out : STRATA_IN_PLACE;

    call->in_datatype = strided_datatype(call->in == call->out ? t->out.strided : t->in.strided);
    call->out_datatype = strided_datatype(t->out.strided);
    if (!varies(t))
        return;
    call->count = scatters(t)                             ? t->out.counts[0]
                  : is(t, STRATA_GATHERV, STRATA_COLLECT) ? t->in.counts[0]
                                                          : 0;
    if (shape->collective == STRATA_COLLECT) {
        call->capacity = t->out.elements;
        call->counts = dice_one_in(dice, 3) ? NULL : t->collected;
        return;
    }
    if (scatters(t) || transposes(t) || reduces_blocks(t))
        describe_blocks(&t->in, in_blocks(t) && !(transposes(t) && t->in_place), &call->in_counts,
                        &call->in_offsets);
    if (gathers(t) || allgathers(t) || transposes(t))
        describe_blocks(&t->out, out_blocks(t), &call->out_counts, &call->out_offsets);
}

struct trial *trial_open(const struct shape *shape, strata_team *team)
{
    struct trial *t = check_calloc(1, sizeof *t);
    t->shape = *shape;
    t->team = team;
    t->rank = strata_team_rank(team);
    t->ranks = strata_team_size(team);
    t->element_bytes = reference_size(shape->type);
    t->data_seed = shape->seed;
    t->collected = check_calloc(t->ranks, sizeof *t->collected);

    struct dice dice = dice_for(shape->seed + 'r', t->rank);
    t->in_place = draw_in_place(t, &dice);
    lay_out(t, &t->in, true, &dice);
    lay_out(t, &t->out, false, &dice);
    if (t->in_place && reduces_blocks(t))
        t->out.elements = t->in.elements;
    allocate(t, &t->in, &dice);
    allocate(t, &t->out, &dice);
    t->expected = check_calloc(t->out.bytes, 1);
    describe_call(t, &dice);
    trial_refill(t);
    return t;
}

static void release(struct buffer *buffer)
{
    free(buffer->counts);
    free(buffer->offsets);
    free(buffer->live);
    free(buffer->before);
    strided_close(buffer->strided);
}

void trial_close(struct trial *trial)
{
    release(&trial->in);
    release(&trial->out);
    free(trial->expected);
    free(trial->collected);
    free(trial);
}

const strata_call *trial_call(const struct trial *trial) { return &trial->call; }

strata_status trial_run(const struct trial *trial)
{
    strata_team *team = trial->team;
    strata_call c = trial->call;
    if (trial->shape.typed)
        return strata_run(team, &c);
    switch (c.collective) {
    case STRATA_BARRIER: return strata_barrier(team);
    case STRATA_BROADCAST: return strata_broadcast(team, c.out, c.count, c.type, c.root);
    case STRATA_REDUCE: return strata_reduce(team, c.in, c.out, c.count, c.type, c.op, c.root);
    case STRATA_ALLREDUCE: return strata_allreduce(team, c.in, c.out, c.count, c.type, c.op);
    case STRATA_SCAN: return strata_scan(team, c.in, c.out, c.count, c.type, c.op);
    case STRATA_EXSCAN: return strata_exscan(team, c.in, c.out, c.count, c.type, c.op);
    case STRATA_GATHER: return strata_gather(team, c.in, c.out, c.count, c.type, c.root);
    case STRATA_GATHERV:
        return strata_gatherv(team, c.in, c.count, c.out, c.out_counts, c.out_offsets, c.type,
                              c.root);
    case STRATA_SCATTER: return strata_scatter(team, c.in, c.out, c.count, c.type, c.root);
    case STRATA_SCATTERV:
        return strata_scatterv(team, c.in, c.in_counts, c.in_offsets, c.out, c.count, c.type,
                               c.root);
    case STRATA_ALLGATHER: return strata_allgather(team, c.in, c.out, c.count, c.type);
    case STRATA_ALLGATHERV:
        return strata_allgatherv(team, c.in, c.out, c.out_counts, c.out_offsets, c.type);
    case STRATA_COLLECT:
        return strata_collect(team, c.in, c.count, c.out, c.capacity, c.counts, c.type);
    case STRATA_ALLTOALL: return strata_alltoall(team, c.in, c.out, c.count, c.type);
    case STRATA_ALLTOALLV:
        return strata_alltoallv(team, c.in, c.in_counts, c.in_offsets, c.out, c.out_counts,
                                c.out_offsets, c.type);
    case STRATA_REDUCE_SCATTER:
        return strata_reduce_scatter(team, c.in, c.out, c.count, c.type, c.op);
    default: return strata_reduce_scatterv(team, c.in, c.in_counts, c.out, c.type, c.op);
    }
}

static strata_status hand_over(const struct trial *trial,
                               strata_status (*make)(strata_team *, const strata_call *,
                                                     strata_request **),
                               strata_request **request)
{
    strata_call call = trial->call;
    const size_t **arrays[] = {&call.in_counts, &call.in_offsets, &call.out_counts,
                               &call.out_offsets};
    size_t bytes = trial->ranks * sizeof(size_t);
    char *copies = check_calloc(COUNT_OF(arrays), bytes);
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        if (*arrays[i] && *arrays[i] != UNREADABLE)
            *arrays[i] = memcpy(copies + i * bytes, *arrays[i], bytes);
    strata_status status = make(trial->team, &call, request);
    explicit_bzero(&call, sizeof call);
    explicit_bzero(copies, COUNT_OF(arrays) * bytes);
    free(copies);
    return status;
}

strata_status trial_post(const struct trial *trial, strata_request **request)
{
    return hand_over(trial, strata_post, request);
}

strata_status trial_prepare(const struct trial *trial, strata_request **request)
{
    return hand_over(trial, strata_prepare, request);
}

/* ---- Checking ----------------------------------------------------------------------------- */

/* Whether a byte of the output that differs from the reference may do so. */
static bool may_differ(const struct trial *t, size_t at)
{
    const struct buffer *out = &t->out;
    if (!collective_reduces(t->shape.collective) || at < out->start)
        return false;
    size_t element = (at - out->start) / t->element_bytes;
    size_t start = out->start + element * t->element_bytes;
    if (element >= out->counts[0])
        return false;
    if (t->shape.collective == STRATA_EXSCAN && t->rank == 0)
        return false;
    return reference_same(t->shape.op, t->shape.type, out->live + start, t->expected + start);
}

static void compare(const struct trial *t, const struct buffer *buffer, const unsigned char *want)
{
    strided_read(buffer->strided, buffer->live + buffer->start);
    if (memcmp(buffer->live, want, buffer->bytes) == 0)
        return;
    for (size_t at = 0; at < buffer->bytes; at++) {
        char text[SHAPE_TEXT_BYTES];
        if (buffer->live[at] == want[at] || (want == t->expected && may_differ(t, at)))
            continue;
        CHECK_FAIL(
            "%s on rank %d of %d%s: byte %td of %zu in `%s` is 0x%02x, not 0x%02x (it was 0x%02x)",
            shape_text(&t->shape, text), t->rank, t->ranks, t->in_place ? ", in place here" : "",
            (ptrdiff_t)(at - buffer->start), buffer->elements * t->element_bytes,
            buffer == &t->in ? "in" : "out", buffer->live[at], want[at], buffer->before[at]);
    }
}

void trial_check(const struct trial *trial)
{
    compare(trial, &trial->in, trial->in.before);
    compare(trial, &trial->out, trial->expected);
    for (int r = 0; trial->call.counts && r < trial->ranks; r++)
        CHECK_EQUAL(trial->collected[r], trial->out.counts[r]);
}

void trial_check_untouched(const struct trial *trial)
{
    compare(trial, &trial->in, trial->in.before);
    compare(trial, &trial->out, trial->out.before);
}

void trial_once(const struct shape *shape, strata_team *team)
{
    char text[SHAPE_TEXT_BYTES];
    check_doing("%s", shape_text(shape, text));
    struct trial *trial = trial_open(shape, team);
    CHECK_OK(trial_run(trial));
    trial_check(trial);
    trial_close(trial);
}
