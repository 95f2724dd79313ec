/* The short way from MPI's arguments to a strata_call, for predefined types without padding.
 *
 * It makes the same call as embed_call_init, so ranks need not take the same way. It checks little:
 * a call that Strata refuses has touched nothing, and a failed team repeats its error, so the
 * caller then starts again with embed_run or embed_request_init, where all errors are handled. */
#ifndef EMBED_QUICK_H
#define EMBED_QUICK_H

#include "shared/comm.h"
#include "shared/neighbors.h"
#include "shared/types.h"

/* The collective is a constant in each caller, so only its own lines remain. */
#define QUICK static inline __attribute__((always_inline))

struct quick_side {
    size_t bytes; /* of one block; in a v-form, of this rank's own */
    uintptr_t own;
    const size_t *counts, *offsets;
};

/* `room` is for the counts and offsets of a v-form, as which a neighbourhood call also counts. */
QUICK bool quick_side(struct quick_side *side, const struct embed_buffer *buffer,
                      enum embed_shape shape, bool large, int blocks, int own, size_t *room)
{
    size_t size =
        atomic_load_explicit(&embed_type_find(buffer->type)->plain_bytes, memory_order_relaxed);
    uint64_t all_bits = (uint64_t)buffer->count;
    side->bytes = size * (size_t)buffer->count;
    side->own = (uintptr_t)buffer->base;
    if (shape == SHAPE_VARIED && (!buffer->counts || !buffer->displacements))
        return false;
    if (shape != SHAPE_ONE && room) {
        size_t *offsets = room + blocks;
        for (int i = 0; i < blocks; i++) {
            bool varied = shape == SHAPE_VARIED;
            uint64_t count = varied ? embed_entry(buffer->counts, large, i) : buffer->count;
            uint64_t place = varied ? (uint64_t)embed_entry(buffer->displacements, large, i)
                                    : (uint64_t)i * count;
            all_bits |= count | place;
            room[i] = count * size;
            offsets[i] = place * size;
        }
        *side = (struct quick_side){own < 0 ? 0 : room[own], own < 0 ? 0 : side->own + offsets[own],
                                    room, offsets};
    }
    return size && all_bits <= INT32_MAX && buffer->base != MPI_IN_PLACE;
}

QUICK bool quick_movement(strata_call *call, const struct embed_comm *comm,
                          const struct embed_args *args, const struct embed_form form)
{
    struct quick_side in = {0}, out = {0};
    bool uneven = form.send == SHAPE_VARIED || form.recv == SHAPE_VARIED;
    bool sends = form.send && (!form.root_sends || comm->rank == args->root);
    bool receives = !form.root_receives || comm->rank == args->root;
    int ranks = comm->ranks, rank = comm->rank;
    size_t *room = uneven ? comm->vectors : NULL;
    if (uneven && sends && receives && comm->vector_bytes < 4 * sizeof *room * (size_t)ranks)
        return false;
    call->in = sends ? args->send.base : NULL;
    call->out = receives ? (void *)args->recv.base : NULL;
    if (sends && receives && !form.root_sends && call->in == MPI_IN_PLACE) {
        call->in = STRATA_IN_PLACE;
        sends = false;
    } else if (sends && form.root_sends && call->out == MPI_IN_PLACE) {
        call->out = STRATA_IN_PLACE;
        receives = false;
    }
    if ((sends && !quick_side(&in, &args->send, form.send, args->large, ranks, rank, room)) ||
        (receives && !quick_side(&out, &args->recv, form.recv, args->large, ranks, rank,
                                 room ? room + 2 * ranks : NULL)))
        return false;
    call->count = sends && !in.counts ? in.bytes : out.counts ? 0 : out.bytes;
    call->in_counts = in.counts;
    call->in_offsets = in.offsets;
    call->out_counts = out.counts;
    call->out_offsets = out.offsets;
    call->flags = uneven && args->collective != STRATA_ALLGATHERV ? STRATA_ACCEPT_SHORTER : 0;
    return !sends || !receives || (in.bytes == out.bytes && in.own != out.own);
}

QUICK bool quick_neighborhood(strata_call *call, const struct embed_comm *comm,
                              const struct embed_args *args, const struct embed_form form)
{
    struct quick_side in = {0}, out = {0};
    if (!comm->neighbors || comm->neighbors->crosses)
        return false;
    call->neighbors = &comm->neighbors->lists;
    int sources = call->neighbors->source_count, destinations = call->neighbors->destination_count;
    size_t *room = comm->vectors;
    if (comm->vector_bytes <= 2 * sizeof *room * (size_t)(sources + destinations) ||
        !quick_side(&in, &args->send, form.send, args->large, destinations, -1, room) ||
        !quick_side(&out, &args->recv, form.recv, args->large, sources, -1,
                    room + 2 * destinations))
        return false;
    call->collective =
        form.send == SHAPE_ONE ? STRATA_NEIGHBOR_ALLGATHERV : STRATA_NEIGHBOR_ALLTOALLV;
    call->in = args->send.base;
    call->out = (void *)args->recv.base;
    call->count = destinations ? in.bytes : 0;
    call->in_counts = in.counts;
    call->in_offsets = in.offsets;
    call->out_counts = out.counts;
    call->out_offsets = out.offsets;
    call->flags = STRATA_ACCEPT_SHORTER;
    return true;
}

QUICK bool quick_reduction(strata_call *call, const struct embed_args *args)
{
    const struct embed_type *type = embed_type_find(args->recv.type);
    const struct embed_op *op = embed_op_find(args->op);
    call->type = atomic_load_explicit(&type->reduces_as, memory_order_relaxed);
    call->op = op->op;
    call->in = args->send.base == MPI_IN_PLACE ? STRATA_IN_PLACE : args->send.base;
    call->out = (void *)args->recv.base;
    call->count = (size_t)args->recv.count;
    return call->type && embed_op_takes(op, type) && args->recv.count >= 0 &&
           call->out != MPI_IN_PLACE;
}

/* False if the call needs the general way. Its arrays last until the communicator's next call. */
QUICK bool embed_quick_call(strata_call *call, const struct embed_comm *comm,
                            const struct embed_args *args)
{
    const struct embed_form form = *embed_form_of(args->collective);
    /* Strata gives negative roots a meaning that MPI does not. */
    if (form.send == SHAPE_TYPED || args->collective == STRATA_REDUCE_SCATTERV || !comm->team ||
        !embed_direct(args->collective) || args->root < 0)
        return false;
    *call = STRATA_CALL(args->collective, .type = STRATA_BYTE, .root = args->root);
    return form.reduces        ? quick_reduction(call, args)
           : form.neighborhood ? quick_neighborhood(call, comm, args, form)
                               : !form.recv || quick_movement(call, comm, args, form);
}

#endif
