#include "shared/call.h"

#include "shared/gpu.h"
#include "shared/neighbors.h"
#include "shared/region.h"
#include "shared/report.h"

#include <stdlib.h>

/* The first failure is kept. */
struct builder {
    struct embed_call *result;
    struct embed_comm *comm;
    const struct embed_args *args;
    const struct embed_form *form;
    /* The packed bytes of one block, or of all the blocks of a v-form. SIZE_MAX unless every rank
     * knows them. */
    size_t shared_bytes;
    enum embed_reason fallback;
    int error;
};

static bool failed(const struct builder *b) { return b->error || b->fallback; }

/* The host knows best which error class its users expect, and reports it without communicating. */
static bool require(struct builder *b, bool valid)
{
    if (!valid && !failed(b))
        b->fallback = EMBED_BAD_ARGUMENT;
    return valid;
}

static bool fall_back(struct builder *b, enum embed_reason reason)
{
    b->fallback = reason;
    return false;
}

/* Strata copies the arrays of a request, so one allocation serves all calls. */
static size_t *vectors(struct builder *b, size_t count)
{
    struct embed_comm *comm = b->comm;
    size_t bytes = (count + 1) * sizeof(size_t);
    if (bytes > comm->vector_bytes) {
        free(comm->vectors);
        comm->vectors = malloc(bytes);
        comm->vector_bytes = comm->vectors ? bytes : 0;
        if (!comm->vectors)
            b->error = embed_no_memory("the counts of a call");
    }
    return comm->vectors;
}

/* ---- Moving data -------------------------------------------------------------------------- */

/* `blocks` is how many each side has. */
static bool give_vectors(struct builder *b, struct embed_side *in, struct embed_side *out,
                         int blocks)
{
    _Static_assert(sizeof(size_t) == sizeof(void *), "the arrays are of one size");
    const struct embed_form *form = b->form;
    size_t n = (size_t)blocks, *room = vectors(b, (form->send == SHAPE_TYPED ? 6 : 4) * n);
    if (!room)
        return false;
    if (form->send > (form->neighborhood ? SHAPE_ONE : SHAPE_ALIKE)) {
        in->counts = room;
        in->offsets = room + n;
    }
    if (form->recv > (form->neighborhood ? SHAPE_ONE : SHAPE_ALIKE)) {
        out->counts = room + 2 * n;
        out->offsets = room + 3 * n;
    }
    if (form->send == SHAPE_TYPED) {
        in->datatypes = (strata_datatype **)(void *)(room + 4 * n);
        out->datatypes = in->datatypes + n;
    }
    return true;
}

static inline void pass_input(strata_call *call, const struct embed_side *in)
{
    call->in = in->base;
    call->in_counts = in->counts;
    call->in_offsets = in->offsets;
    call->in_datatype = in->datatype;
    call->in_datatypes = in->datatypes;
}

static inline void pass_output(strata_call *call, const struct embed_side *out)
{
    call->out = out->base;
    call->out_counts = out->counts;
    call->out_offsets = out->offsets;
    call->out_datatype = out->datatype;
    call->out_datatypes = out->datatypes;
}

static size_t own_bytes(const struct builder *b, const struct embed_side *side)
{
    return side->counts ? side->counts[b->comm->rank] : side->block_bytes;
}

static size_t own_offset(const struct builder *b, const struct embed_side *side,
                         enum embed_shape shape)
{
    size_t rank = (size_t)b->comm->rank;
    return side->offsets ? side->offsets[rank] : shape == SHAPE_ONE ? 0 : rank * side->block_bytes;
}

/* With `out`, the input goes to this rank's block of it. */
static __attribute__((cold)) void take_detour(struct builder *b, const struct embed_side *in,
                                              const struct embed_side *out)
{
    struct embed_call *result = b->result;
    result->detour = embed_detour_create(in, out, out ? own_offset(b, out, b->form->recv) : 0);
    if (!result->detour)
        b->error = embed_no_memory("a copy of a call's input");
    else
        result->call.in = out ? STRATA_IN_PLACE : embed_detour_packed(result->detour);
    result->call.in_datatype = NULL;
}

/* All hosts accept a receive count of a v-form that is larger than what is sent. */
static __attribute__((cold)) void own_blocks_differ(struct builder *b, const struct embed_side *in,
                                                    const struct embed_side *out)
{
    strata_call *call = &b->result->call;
    size_t sent = own_bytes(b, in), room = own_bytes(b, out);
    bool shorter = sent < room && !embed_job.strict;
    if (shorter && call->collective == STRATA_ALLGATHERV) {
        take_detour(b, in, out); /* the rest of the block travels too, as it does in the hosts */
    } else if (!shorter || !(call->flags & STRATA_ACCEPT_SHORTER)) {
        embed_say("mismatch in %s: rank %d sends itself %zu bytes but receives %zu",
                  strata_collective_name(call->collective), b->comm->rank, sent, room);
        b->error = sent > room ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT;
    } else if (!sent && out->counts) {
        out->counts[b->comm->rank] = 0;
    } else if (!sent) {
        call->count = 0;
    }
}

/* MPI forbids overlapping buffers, but hosts let some pass and programs rely on it. Most of those
 * name their own block of the other buffer where MPI wants MPI_IN_PLACE. */
static void tolerate_overlap(struct builder *b, const struct embed_side *in,
                             const struct embed_side *out)
{
    strata_call *call = &b->result->call;
    uintptr_t from = (uintptr_t)in->base, to = (uintptr_t)out->base;
    if (in->datatype || out->datatype) {
        if (!in->counts && b->args->send.base == b->args->recv.base && b->args->send.base)
            take_detour(b, in, NULL);
        return;
    }
    bool same_block =
        from && from + own_offset(b, in, b->form->send) == to + own_offset(b, out, b->form->recv);
    if (same_block && b->form->send == SHAPE_ONE)
        call->in = STRATA_IN_PLACE;
    else if (same_block && b->form->recv == SHAPE_ONE && out->block_bytes)
        call->out = STRATA_IN_PLACE;
    else if (in->block_bytes && out->block_bytes && from < to + out->total_bytes &&
             to < from + in->total_bytes)
        take_detour(b, in, NULL);
}

static inline bool bind_side(struct builder *b, struct embed_side *side,
                             const struct embed_buffer *buffer, enum embed_shape shape, int blocks)
{
    bool bound = embed_side_bind(side, b->args, buffer, shape, blocks, &b->error);
    if (side->total_bytes > b->result->bytes)
        b->result->bytes = side->total_bytes;
    return require(b, bound);
}

static void bind_movement(struct builder *b)
{
    const struct embed_args *args = b->args;
    const struct embed_form *form = b->form;
    strata_call *call = &b->result->call;
    struct embed_side in = {0}, out = {0};
    int ranks = b->comm->ranks;
    bool at_root = b->comm->rank == args->root;
    bool sends = form->send && (at_root || !form->root_sends);
    bool receives = at_root || !form->root_receives;
    bool uneven = form->send > SHAPE_ALIKE || form->recv > SHAPE_ALIKE;
    if (uneven && sends && receives && !give_vectors(b, &in, &out, ranks))
        return;

    if (sends && receives && !form->root_sends && args->send.base == MPI_IN_PLACE) {
        call->in = STRATA_IN_PLACE;
        sends = false;
    } else if (sends && receives && form->root_sends && args->recv.base == MPI_IN_PLACE) {
        call->out = STRATA_IN_PLACE;
        receives = false;
    }
    if ((sends && !bind_side(b, &in, &args->send, form->send, ranks)) ||
        (receives && !bind_side(b, &out, &args->recv, form->recv, ranks)))
        return;
    if (sends)
        pass_input(call, &in);
    if (receives)
        pass_output(call, &out);
    call->count = in.block_bytes ? in.block_bytes : out.block_bytes;
    if (!uneven)
        b->shared_bytes = call->count;
    else if (args->collective == STRATA_ALLGATHERV)
        b->shared_bytes = out.total_bytes;
    else
        call->flags = STRATA_ACCEPT_SHORTER;

    if (sends && receives && own_bytes(b, &in) != own_bytes(b, &out))
        own_blocks_differ(b, &in, &out);
    else if (sends && receives && !(in.counts && out.counts))
        tolerate_overlap(b, &in, &out);
}

/* ---- Neighbourhoods ----------------------------------------------------------------------- */

#define SWAP_PAIR(array, first)                                                                    \
    do {                                                                                           \
        __typeof__(*(array)) held = (array)[first];                                                \
        (array)[first] = (array)[(first) + 1];                                                     \
        (array)[(first) + 1] = held;                                                               \
    } while (0)

static void uncross(const struct embed_neighbors *neighbors, const struct embed_side *in)
{
    for (int i = 0; i + 1 < neighbors->lists.destination_count; i += 2)
        if (embed_neighbors_cross(neighbors, i)) {
            SWAP_PAIR(in->counts, i);
            SWAP_PAIR(in->offsets, i);
            if (in->datatypes)
                SWAP_PAIR(in->datatypes, i);
        }
}

/* MPI's counts need match only along each edge, so every such call is a v-form to Strata. */
static void bind_neighborhood(struct builder *b)
{
    const struct embed_args *args = b->args;
    struct embed_comm *comm = b->comm;
    strata_call *call = &b->result->call;
    struct embed_side in = {0}, out = {0};
    if (!comm->neighbors)
        b->error = embed_neighbors_read(args->comm, comm->rank, &comm->neighbors);
    if (!require(b, comm->neighbors))
        return;
    call->neighbors = &comm->neighbors->lists;
    int sources = call->neighbors->source_count, destinations = call->neighbors->destination_count;
    if (!give_vectors(b, &in, &out, sources > destinations ? sources : destinations) ||
        (destinations && !bind_side(b, &in, &args->send, b->form->send, destinations)) ||
        (sources && !bind_side(b, &out, &args->recv, b->form->recv, sources)))
        return;
    if (in.counts)
        uncross(comm->neighbors, &in);
    pass_input(call, &in);
    pass_output(call, &out);
    call->count = in.counts ? 0 : in.block_bytes;
    call->flags = STRATA_ACCEPT_SHORTER;
    if (b->form->send != SHAPE_TYPED)
        call->collective = in.counts ? STRATA_NEIGHBOR_ALLTOALLV : STRATA_NEIGHBOR_ALLGATHERV;
}

/* ---- Reductions --------------------------------------------------------------------------- */

/* On operands that are 0 or one same true value, these give that value or 0. */
static strata_op bitwise(strata_op logical)
{
    return logical == STRATA_LOGICAL_AND  ? STRATA_BIT_AND
           : logical == STRATA_LOGICAL_OR ? STRATA_BIT_OR
                                          : STRATA_BIT_XOR;
}

static bool bind_op(struct builder *b, const struct embed_layout *layout, enum embed_mode mode)
{
    strata_call *call = &b->result->call;
    const struct embed_op *op = embed_op_find(b->args->op);
    if (op->op && (!layout->element || !(op->kinds >> layout->kind & 1)))
        return fall_back(b, EMBED_TYPE);
    if (op->op && layout->plain) {
        call->type = layout->element;
        call->op = layout->kind == KIND_FORTRAN_LOGICAL ? bitwise(op->op) : op->op;
        return true;
    }
    if (!op->op && !require(b, b->args->op && !op->handle))
        return false;
    if (!op->op && mode != EMBED_BLOCKING && embed_job.progress_thread)
        return fall_back(b, EMBED_USER_OP);
    if (!layout->size || layout->size > INT32_MAX)
        return fall_back(b, EMBED_TYPE);
    call->type = STRATA_OPAQUE(layout->size);
    b->result->reducer = embed_reducer_take(b->args->op, layout, &call->op);
    if (!b->result->reducer)
        b->error = embed_no_memory("the operands of an op");
    return b->result->reducer;
}

/* Sets how many elements go in and, but for a rank that gets no result, come out. */
static bool count_operands(struct builder *b, size_t *inputs, size_t *results)
{
    const struct embed_buffer *recv = &b->args->recv;
    strata_call *call = &b->result->call;
    int ranks = b->comm->ranks;
    if (b->form->send != SHAPE_VARIED) {
        *results = call->count = (size_t)recv->count;
        return recv->count >= 0 &&
               !__builtin_mul_overflow(b->form->send == SHAPE_ONE ? 1 : ranks, *results, inputs);
    }
    size_t *counts = recv->counts ? vectors(b, (size_t)ranks) : NULL;
    for (int i = 0; counts && i < ranks; i++) {
        MPI_Count count = embed_entry(recv->counts, b->args->large, i);
        if (count < 0 || __builtin_add_overflow(*inputs, count, inputs))
            return false;
        counts[i] = (size_t)count;
    }
    *results = counts ? counts[b->comm->rank] : 0;
    call->in_counts = counts;
    return counts;
}

static void bind_reduction(struct builder *b, enum embed_mode mode)
{
    const struct embed_args *args = b->args;
    const struct embed_layout *layout = embed_layout_of(args->recv.type, &b->error);
    strata_call *call = &b->result->call;
    size_t inputs = 0, results = 0, *bytes = &b->result->bytes;
    if (!require(b, layout) || !bind_op(b, layout, mode) ||
        !require(b, count_operands(b, &inputs, &results) &&
                        !__builtin_mul_overflow(inputs, layout->size, bytes)))
        return;
    b->shared_bytes = call->in_counts ? *bytes : results * layout->size;

    bool away = b->form->root_receives && b->comm->rank != args->root;
    bool in_place = args->send.base == MPI_IN_PLACE;
    if (away || (call->collective == STRATA_EXSCAN && b->comm->rank == 0))
        results = 0;
    call->out = embed_side_start(layout, args->recv.base, *bytes, &call->out_datatype);
    call->in = in_place ? STRATA_IN_PLACE
                        : embed_side_start(layout, args->send.base, *bytes, &call->in_datatype);
    require(b, away ? !in_place : args->recv.base != MPI_IN_PLACE);
    require(b, call->out_datatype ||
                   (((in_place ? call->out : call->in) || !inputs) && (call->out || !results)));
}

/* ---- The whole call ----------------------------------------------------------------------- */

static __attribute__((cold)) void check_for_device(struct builder *b)
{
    if (embed_region_is_readable(b->args, b->comm, true) &&
        embed_region_is_readable(b->args, b->comm, false))
        return;
    embed_say("%s has a buffer that the CPU cannot read, and a GPU runtime was loaded after "
              "MPI_Init; device buffers are not supported, so set STRATA_SERVE=none",
              strata_collective_name(b->args->collective));
    b->error = MPI_ERR_BUFFER;
}

int embed_call_init(struct embed_call *call, struct embed_comm *comm, const struct embed_args *args,
                    enum embed_mode mode)
{
    const struct embed_form *form = embed_form_of(args->collective);
    struct builder b = {call, comm, args, form, .shared_bytes = SIZE_MAX};
    *call = (struct embed_call){.call = STRATA_CALL(args->collective, .type = STRATA_BYTE)};
    if (form->root_sends || form->root_receives || args->collective == STRATA_BROADCAST) {
        require(&b, args->root >= 0 && args->root < comm->ranks);
        call->call.root = args->root;
    }
    if (form->reduces)
        bind_reduction(&b, mode);
    else if (form->neighborhood)
        bind_neighborhood(&b);
    else if (form->recv)
        bind_movement(&b);
    if (!failed(&b) && b.shared_bytes < embed_job.min_bytes)
        b.fallback = EMBED_SMALL;
    if (atomic_load_explicit(&embed_late_gpu, memory_order_relaxed) && !failed(&b))
        check_for_device(&b);
    call->invalid = b.fallback == EMBED_BAD_ARGUMENT;
    return b.fallback && !b.error ? embed_fall_back(args->collective, b.fallback) : b.error;
}

int embed_refusal(strata_collective collective, strata_status status)
{
    return status == STRATA_ERR_UNSUPPORTED ? embed_fall_back(collective, EMBED_UNSUPPORTED)
                                            : embed_error(status);
}

/* Stands in for a call that only this rank could not make. Otherwise its next call would pair with
 * the one that its peers made. No MPI call looks like it, it does not wait, and the team goes on if
 * all ranks skip the same call. If it has to queue, its request is freed with the team. */
static void skip(strata_team *team)
{
    strata_request *request;
    bool done = false;
    if (!strata_post(team, &STRATA_CALL(STRATA_BROADCAST, .type = STRATA_OPAQUE(1)), &request))
        strata_test(request, &done);
    if (done)
        strata_request_free(request);
}

int embed_call_failed(const struct embed_call *call, struct embed_comm *comm,
                      strata_collective collective, int error, strata_status status)
{
    bool left_out =
        error ? error != EMBED_FALL_BACK || call->invalid : status == STRATA_ERR_ARGUMENT;
    if (!error)
        error = embed_refusal(collective, status);
    if (left_out)
        skip(comm->team);
    return error;
}
