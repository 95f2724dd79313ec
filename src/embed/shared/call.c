#include "shared/call.h"

#include "shared/report.h"
#include "shared/types.h"

#include <stdlib.h>

/* How many blocks one side of a collective has. */
enum shape { ABSENT, ONE, ALIKE, VARIED };

static const struct form {
    enum shape send, recv;
    bool root_sends, root_receives; /* that side means something only at the root */
    bool reduces;
} forms[] = {
    [STRATA_BARRIER] = {.send = ABSENT},
    [STRATA_BROADCAST] = {.recv = ONE},
    [STRATA_GATHER] = {.send = ONE, .recv = ALIKE, .root_receives = true},
    [STRATA_GATHERV] = {.send = ONE, .recv = VARIED, .root_receives = true},
    [STRATA_SCATTER] = {.send = ALIKE, .recv = ONE, .root_sends = true},
    [STRATA_SCATTERV] = {.send = VARIED, .recv = ONE, .root_sends = true},
    [STRATA_ALLGATHER] = {.send = ONE, .recv = ALIKE},
    [STRATA_ALLGATHERV] = {.send = ONE, .recv = VARIED},
    [STRATA_ALLTOALL] = {.send = ALIKE, .recv = ALIKE},
    [STRATA_ALLTOALLV] = {.send = VARIED, .recv = VARIED},
    [STRATA_REDUCE] = {.send = ONE, .root_receives = true, .reduces = true},
    [STRATA_ALLREDUCE] = {.send = ONE, .reduces = true},
    [STRATA_SCAN] = {.send = ONE, .reduces = true},
    [STRATA_EXSCAN] = {.send = ONE, .reduces = true},
    [STRATA_REDUCE_SCATTER] = {.send = ALIKE, .reduces = true},
    [STRATA_REDUCE_SCATTERV] = {.send = VARIED, .reduces = true},
};

/* The first failure is kept, and later steps do no harm. */
struct builder {
    struct embed_call *call;
    const struct embed_args *args;
    const struct form *form;
    int rank, ranks;
    /* The packed bytes of one block, or of all the blocks of a v-form. SIZE_MAX unless every rank
     * knows them. */
    size_t shared_bytes;
    enum embed_reason fallback;
    int error;
};

static bool failed(const struct builder *b) { return b->error || b->fallback; }

/* The host knows best which error class its users expect, and reports it without communicating. */
static void require(struct builder *b, bool valid)
{
    if (!valid && !failed(b))
        b->fallback = EMBED_BAD_ARGUMENT;
}

static void *allocate(struct builder *b, size_t bytes)
{
    void *memory = failed(b) ? NULL : malloc(bytes);
    if (!memory && !failed(b)) {
        embed_say("out of memory for %zu bytes to stage %s", bytes,
                  strata_collective_name(b->args->collective));
        b->error = MPI_ERR_NO_MEM;
    }
    return memory;
}

static size_t product(struct builder *b, MPI_Count count, size_t unit)
{
    ptrdiff_t bytes = 0;
    require(b, count >= 0 && !__builtin_mul_overflow(count, unit, &bytes));
    return failed(b) ? 0 : (size_t)bytes;
}

static MPI_Count count_at(const struct builder *b, const void *counts, int block)
{
    return b->args->large ? ((const MPI_Count *)counts)[block] : ((const int *)counts)[block];
}

static MPI_Aint displacement_at(const struct builder *b, const void *displacements, int block)
{
    return b->args->large ? ((const MPI_Aint *)displacements)[block]
                          : ((const int *)displacements)[block];
}

/* Fills side->bytes with each count times `unit`, and the offsets end to end. Returns the sum. */
static size_t read_counts(struct builder *b, struct embed_side *side, const void *counts,
                          size_t unit)
{
    size_t total = 0, blocks = (size_t)b->ranks;
    require(b, counts);
    side->bytes = allocate(b, blocks * (2 * sizeof(size_t) + sizeof(MPI_Aint)));
    if (!side->bytes)
        return 0;
    side->offsets = side->bytes + blocks;
    side->displacements = (MPI_Aint *)(side->offsets + blocks);
    for (int block = 0; block < b->ranks; block++) {
        side->offsets[block] = total;
        side->bytes[block] = product(b, count_at(b, counts, block), unit);
        require(b, !__builtin_add_overflow(total, side->bytes[block], &total));
    }
    return total;
}

/* MPI's displacements may be negative and Strata's offsets not, so start at the lowest block. */
static char *address_in_place(struct embed_side *side)
{
    MPI_Aint lowest = PTRDIFF_MAX;
    for (int block = 0; block < side->blocks; block++)
        if (side->bytes[block] && side->displacements[block] < lowest)
            lowest = side->displacements[block];
    for (int block = 0; block < side->blocks; block++)
        side->offsets[block] =
            side->bytes[block] ? (size_t)(side->displacements[block] - lowest) : 0;
    return stage_address(side->base, lowest);
}

/* Returns the address that Strata is to use. A side without data needs no valid type: some hosts
 * accept that, and this rank must not be alone in going to the host. */
static char *bind_side(struct builder *b, struct embed_side *side,
                       const struct embed_buffer *buffer, enum shape shape)
{
    size_t total;
    *side = (struct embed_side){
        .base = (char *)buffer->base, .type = buffer->type, .blocks = shape == ONE ? 1 : b->ranks};
    bool typed = stage_describe(side);
    size_t unit = typed ? side->size : 1;
    if (shape == VARIED) {
        total = read_counts(b, side, buffer->counts, unit);
    } else {
        side->block_bytes = product(b, buffer->count, unit);
        total = product(b, side->blocks, side->block_bytes);
    }
    side->total_bytes = total;
    require(b, buffer->base != MPI_IN_PLACE);
    require(b, !total || (typed && (shape != VARIED || buffer->displacements)));
    if (failed(b) || !total)
        return NULL;
    for (int block = 0; shape == VARIED && block < b->ranks; block++)
        side->displacements[block] =
            displacement_at(b, buffer->displacements, block) * side->extent;
    if (!side->plain)
        return side->staged = allocate(b, total);
    char *address = shape == VARIED ? address_in_place(side) : side->base;
    require(b, address);
    return address;
}

/* Of a side with one block, that one; of the others, this rank's. */
static int own_block(const struct builder *b, enum shape shape)
{
    return shape == ONE ? 0 : b->rank;
}

static void match_own_blocks(struct builder *b)
{
    size_t sent = stage_block_bytes(&b->call->in, own_block(b, b->form->send));
    size_t room = stage_block_bytes(&b->call->out, own_block(b, b->form->recv));
    if (sent == room)
        return;
    embed_say("mismatch in %s: rank %d sends itself %zu bytes but receives %zu",
              strata_collective_name(b->args->collective), b->rank, sent, room);
    b->error = sent > room ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT;
}

/* MPI forbids overlapping buffers, but hosts let some pass and programs rely on it. Most of those
 * name their own block of the other buffer where MPI wants MPI_IN_PLACE. */
static void tolerate_overlap(struct builder *b)
{
    struct embed_side *in = &b->call->in, *out = &b->call->out;
    strata_call *call = &b->call->call;
    uintptr_t from = (uintptr_t)call->in, to = (uintptr_t)call->out;
    size_t sent = in->block_bytes * (size_t)in->blocks;
    size_t received = out->block_bytes * (size_t)out->blocks;
    bool same_block = from && from + stage_block_offset(in, own_block(b, b->form->send)) ==
                                  to + stage_block_offset(out, own_block(b, b->form->recv));
    if (same_block && b->form->send == ONE)
        call->in = STRATA_IN_PLACE;
    else if (same_block && b->form->recv == ONE && out->block_bytes)
        call->out = STRATA_IN_PLACE;
    else if (sent && received && from < to + received && to < from + sent)
        call->in = in->staged = allocate(b, sent);
}

static void bind_movement(struct builder *b)
{
    const struct embed_args *args = b->args;
    const struct form *form = b->form;
    struct embed_side *in = &b->call->in, *out = &b->call->out;
    strata_call *call = &b->call->call;
    bool at_root = b->rank == args->root;
    bool sends = form->send && (at_root || !form->root_sends);
    bool receives = form->recv && (at_root || !form->root_receives);
    bool both = sends && receives;

    if (both && !form->root_sends && args->send.base == MPI_IN_PLACE)
        call->in = STRATA_IN_PLACE;
    else if (sends)
        call->in = bind_side(b, in, &args->send, form->send);
    if (both && form->root_sends && args->recv.base == MPI_IN_PLACE)
        call->out = STRATA_IN_PLACE;
    else if (receives)
        call->out = bind_side(b, out, &args->recv, form->recv);

    in->pack_end = in->blocks;
    out->unpack = form->send || !at_root;
    if (call->in == STRATA_IN_PLACE || !out->unpack) {
        out->pack_first = form->send == ONE ? b->rank : 0;
        out->pack_end = form->send == ONE ? b->rank + 1 : out->blocks;
    }
    if (in->blocks && out->blocks && !failed(b)) {
        match_own_blocks(b);
        tolerate_overlap(b);
    }
    call->type = STRATA_BYTE;
    call->count = in->block_bytes ? in->block_bytes : out->block_bytes;
    call->in_counts = in->bytes;
    call->in_offsets = in->offsets;
    call->out_counts = out->bytes;
    call->out_offsets = out->offsets;
    if (args->collective == STRATA_ALLGATHERV)
        b->shared_bytes = out->total_bytes;
    else if (form->recv && form->send != VARIED && form->recv != VARIED)
        b->shared_bytes = call->count;
}

/* Strata reads and writes whole structs, so it gets copies of the user's. */
static void *bind_pairs(struct builder *b, struct embed_side *side, const void *base, size_t count)
{
    side->base = (char *)base;
    side->type = b->args->recv.type;
    side->padded = stage_describe(side);
    side->block_bytes = product(b, (MPI_Count)count, (size_t)side->extent);
    return side->staged = count ? allocate(b, side->block_bytes) : NULL;
}

static void bind_reduction(struct builder *b)
{
    const struct embed_args *args = b->args;
    const struct embed_type *type = embed_type_learn(args->recv.type);
    const struct embed_op *op = embed_op_find(args->op);
    struct embed_side *in = &b->call->in, *out = &b->call->out;
    strata_call *call = &b->call->call;
    call->op = op->op;
    call->type = type->reduces_as ? type->reduces_as : type->padded_pair;
    if (!call->type || !embed_op_takes(op, type)) {
        b->fallback = op->op ? EMBED_TYPE : EMBED_USER_OP;
        return;
    }

    size_t inputs, results;
    if (b->form->send == VARIED) {
        inputs = read_counts(b, in, args->recv.counts, 1);
        results = in->bytes ? in->bytes[b->rank] : 0;
        call->in_counts = in->bytes;
    } else {
        results = call->count = product(b, args->recv.count, 1);
        inputs = product(b, b->form->send == ALIKE ? b->ranks : 1, results);
    }
    b->shared_bytes = (in->bytes ? inputs : results) * strata_type_size(call->type);

    bool away = b->form->root_receives && b->rank != args->root;
    bool in_place = args->send.base == MPI_IN_PLACE;
    const void *input = in_place ? args->recv.base : args->send.base;
    if (away || (call->collective == STRATA_EXSCAN && b->rank == 0))
        results = 0;
    require(b, away ? !in_place : args->recv.base != MPI_IN_PLACE);
    require(b, (input || !inputs) && (args->recv.base || !results));
    call->in = in_place ? STRATA_IN_PLACE : input;
    call->out = (void *)args->recv.base;
    if (type->padded_pair) {
        call->in = bind_pairs(b, in, input, inputs);
        call->out = bind_pairs(b, out, args->recv.base, results);
        in->pack_end = 1;
        out->unpack = true;
    }
}

int embed_call_init(struct embed_call *call, const struct embed_args *args, int rank, int ranks,
                    size_t min_bytes)
{
    const struct form *form = &forms[args->collective];
    struct builder b = {call, args, form, rank, ranks, .shared_bytes = SIZE_MAX};
    *call = (struct embed_call){.call = STRATA_CALL(args->collective)};
    if (form->root_sends || form->root_receives || args->collective == STRATA_BROADCAST) {
        require(&b, args->root >= 0 && args->root < b.ranks);
        call->call.root = args->root;
    }
    if (form->reduces)
        bind_reduction(&b);
    else
        bind_movement(&b);
    if (!failed(&b) && b.shared_bytes < min_bytes)
        b.fallback = EMBED_SMALL;
    if (failed(&b))
        embed_call_free(call);
    call->invalid = b.fallback == EMBED_BAD_ARGUMENT;
    return b.fallback ? embed_fall_back(args->collective, b.fallback) : b.error;
}

int embed_call_pack(const struct embed_call *call)
{
    int error = stage_pack(&call->in);
    return error ? error : stage_pack(&call->out);
}

int embed_call_unpack(const struct embed_call *call) { return stage_unpack(&call->out); }

static void free_side(struct embed_side *side)
{
    free(side->bytes);
    free(side->staged);
    side->bytes = NULL;
    side->staged = NULL;
}

void embed_call_free(struct embed_call *call)
{
    free_side(&call->in);
    free_side(&call->out);
}

int embed_refusal(strata_collective collective, strata_status status)
{
    return status == STRATA_ERR_UNSUPPORTED ? embed_fall_back(collective, EMBED_UNSUPPORTED)
                                            : embed_error(status);
}

/* No MPI call looks like this one. If it has to queue, its request is freed with the team. */
void embed_skip(strata_team *team)
{
    strata_request *request;
    bool done = false;
    if (!strata_post(team, &STRATA_CALL(STRATA_BROADCAST, .type = STRATA_OPAQUE(1)), &request))
        strata_test(request, &done);
    if (done)
        strata_request_free(request);
}

int embed_run(strata_team *team, const struct embed_args *args, size_t min_bytes)
{
    double started = embed_stats_clock();
    struct embed_call call;
    int error =
        embed_call_init(&call, args, strata_team_rank(team), strata_team_size(team), min_bytes);
    if (!error)
        error = embed_call_pack(&call);
    bool left_out = call.invalid || (error && error != EMBED_FALL_BACK);
    if (!error) {
        strata_status status = strata_run(team, &call.call);
        left_out = status == STRATA_ERR_ARGUMENT;
        error = status ? embed_refusal(args->collective, status) : embed_call_unpack(&call);
    }
    if (left_out)
        embed_skip(team);
    embed_call_free(&call);
    if (!error && embed_stats_on)
        embed_stats_served(args->collective, strata_team_algorithm(team), started);
    return error;
}
