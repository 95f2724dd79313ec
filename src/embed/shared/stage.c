#include "shared/stage.h"

#include "shared/pmpi.h"
#include "shared/report.h"
#include "shared/types.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct envelope {
    int integers, addresses, types, combiner;
};

enum { LARGE_COUNT_COMBINER = -1, DEEPEST_TYPE = 16 };

static struct envelope envelope_of(MPI_Datatype type)
{
    struct envelope envelope = {0};
#if MPI_VERSION >= 4
    /* The older function raises an error for a type made with large counts. */
    MPI_Count integers = 0, addresses = 0, counts = 0, types = 0;
    if (pmpi.Type_get_envelope_c)
        pmpi.Type_get_envelope_c(type, &integers, &addresses, &counts, &types, &envelope.combiner);
    if (counts)
        return (struct envelope){.combiner = LARGE_COUNT_COMBINER};
#endif
    pmpi.Type_get_envelope(type, &envelope.integers, &envelope.addresses, &envelope.types,
                           &envelope.combiner);
    return envelope;
}

static bool is_predefined(int combiner)
{
    return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_REAL ||
           combiner == MPI_COMBINER_F90_COMPLEX || combiner == MPI_COMBINER_F90_INTEGER;
}

/* With no gap and nothing below their start, these can only list their parts in address order. */
static bool keeps_order(int combiner)
{
    return combiner == MPI_COMBINER_DUP || combiner == MPI_COMBINER_CONTIGUOUS ||
           combiner == MPI_COMBINER_VECTOR || combiner == MPI_COMBINER_HVECTOR ||
           combiner == MPI_COMBINER_SUBARRAY || combiner == MPI_COMBINER_RESIZED;
}

static bool describe(struct embed_side *side, int depth);

// NOLINTNEXTLINE(misc-no-recursion): datatypes nest, and `depth` bounds it
static bool parts_are_plain(MPI_Datatype type, struct envelope envelope, int depth)
{
    int *lengths = calloc((size_t)envelope.integers + 1, sizeof *lengths);
    MPI_Aint *starts = calloc((size_t)envelope.addresses + 1, sizeof *starts), end = 0;
    MPI_Datatype *parts = calloc((size_t)envelope.types + 1, sizeof(MPI_Datatype));
    bool listed = lengths && starts && parts &&
                  !pmpi.Type_get_contents(type, envelope.integers, envelope.addresses,
                                          envelope.types, lengths, starts, parts);
    bool plain = listed;
    for (int i = 0; listed && i < envelope.types; i++) {
        struct embed_side part = {.type = parts[i]};
        plain = plain && describe(&part, depth + 1) && part.plain;
        if (envelope.combiner == MPI_COMBINER_STRUCT) {
            plain = plain && starts[i] == end;
            end += lengths[1 + i] * part.extent;
        }
        if (!is_predefined(envelope_of(parts[i]).combiner))
            pmpi.Type_free(&parts[i]);
    }
    free(lengths);
    free(starts);
    free(parts);
    return plain;
}

/* Having no gaps is not enough to be plain: a type may list its bytes in any order. */
// NOLINTNEXTLINE(misc-no-recursion)
static bool describe(struct embed_side *side, int depth)
{
    MPI_Count size = embed_type_learn(side->type)->plain_bytes;
    MPI_Aint lower = 0, true_extent = 0;
    side->extent = (MPI_Aint)size;
    side->size = (size_t)size;
    side->plain = size != 0;
    if (side->plain)
        return true;
    if (!side->type || side->type == pmpi.no_type || pmpi.Type_size_x(side->type, &size) ||
        pmpi.Type_get_extent(side->type, &lower, &side->extent) ||
        pmpi.Type_get_true_extent(side->type, &lower, &true_extent))
        return false;
    side->size = (size_t)size;
    if (lower != 0 || size != side->extent || size != true_extent || depth == DEEPEST_TYPE)
        return true;
    struct envelope envelope = envelope_of(side->type);
    if (keeps_order(envelope.combiner) || envelope.combiner == MPI_COMBINER_STRUCT)
        side->plain = parts_are_plain(side->type, envelope, depth);
    else
        side->plain = is_predefined(envelope.combiner);
    return true;
}

bool stage_describe(struct embed_side *side) { return describe(side, 0); }

/* Whole elements of a user's type, and their packed bytes. */
struct run {
    char *user, *packed;
    MPI_Datatype type;
    int count;
    size_t bytes;
    bool packing;
};

static int commit_struct(int parts, const int *lengths, const MPI_Aint *starts,
                         const MPI_Datatype *types, MPI_Datatype *made)
{
    int error = pmpi.Type_create_struct(parts, lengths, starts, types, made);
    return error ? error : pmpi.Type_commit(made);
}

/* Making a communicator by a group copies no attributes and is safe beside other threads. */
static int send_to_self(const void *from, int from_count, MPI_Datatype from_type, void *to,
                        int to_count, MPI_Datatype to_type)
{
    enum { TAG = 0x5742 };
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    MPI_Group group;
    MPI_Comm alone;
    pmpi.Comm_group(pmpi.self, &group);
    pthread_mutex_lock(&lock);
    int error = pmpi.Comm_create_group(pmpi.self, group, TAG, &alone);
    pthread_mutex_unlock(&lock);
    pmpi.Group_free(&group);
    if (error)
        return error;
    error = pmpi.Sendrecv(from, from_count, from_type, 0, 0, to, to_count, to_type, 0, 0, alone,
                          MPI_STATUS_IGNORE);
    pmpi.Comm_free(&alone);
    return error;
}

/* MPI_Pack counts bytes in an int, so an element past 2 GiB travels as a message. */
static int copy_huge(const struct run *run)
{
    enum { CHUNK = 1 << 30 };
    MPI_Datatype parts[] = {pmpi.no_type, MPI_PACKED}, packed;
    const int lengths[] = {(int)(run->bytes / CHUNK), (int)(run->bytes % CHUNK)};
    const MPI_Aint starts[] = {0, (MPI_Aint)lengths[0] * CHUNK};
    int error = pmpi.Type_contiguous(CHUNK, parts[1], &parts[0]);
    if (error)
        return error;
    error = commit_struct(2, lengths, starts, parts, &packed);
    pmpi.Type_free(&parts[0]);
    if (error)
        return error;
    error = run->packing ? send_to_self(run->user, run->count, run->type, run->packed, 1, packed)
                         : send_to_self(run->packed, 1, packed, run->user, run->count, run->type);
    pmpi.Type_free(&packed);
    return error;
}

/* Between processes of one architecture, MPI packs the bare bytes with no header. */
static int copy_by_host(const struct run *run)
{
    int position = 0, bytes = (int)run->bytes;
    if (run->packing)
        return pmpi.Pack(run->user, run->count, run->type, run->packed, bytes, &position,
                         pmpi.packing);
    return pmpi.Unpack(run->packed, bytes, &position, run->user, run->count, run->type,
                       pmpi.packing);
}

/* MPICH's MPI_Pack refuses MPI_BOTTOM, so describe the same data from a real address. */
static int copy_from_bottom(const struct run *run)
{
    static char anchor;
    const MPI_Aint start = -(MPI_Aint)(uintptr_t)&anchor;
    struct run shifted = *run;
    shifted.user = &anchor;
    shifted.count = 1;
    int error = commit_struct(1, &run->count, &start, &run->type, &shifted.type);
    if (error)
        return error;
    error = copy_by_host(&shifted);
    pmpi.Type_free(&shifted.type);
    return error;
}

static int copy_elements(const struct embed_side *side, struct run run, size_t count)
{
    size_t most = side->size > INT_MAX ? 1 : INT_MAX / side->size;
    int error = MPI_SUCCESS;
    while (count && !error) {
        run.count = (int)(count < most ? count : most);
        run.bytes = (size_t)run.count * side->size;
        if (run.bytes > INT_MAX)
            error = copy_huge(&run);
        else
            error = run.user ? copy_by_host(&run) : copy_from_bottom(&run);
        run.user = stage_address(run.user, run.count * side->extent);
        run.packed += run.bytes;
        count -= (size_t)run.count;
    }
    return error;
}

/* The padding is the user's: it may hold other data, or lie past the end of the buffer. */
static void copy_pairs(const struct embed_side *side, char *to, const char *from)
{
    size_t value = side->size - sizeof(int), index = value < sizeof(int) ? sizeof(int) : value;
    for (size_t at = 0; at < side->block_bytes; at += (size_t)side->extent) {
        memcpy(to + at, from + at, value);
        memcpy(to + at + index, from + at + index, sizeof(int));
    }
}

static int copy_blocks(const struct embed_side *side, int first, int end, bool packing)
{
    int error = MPI_SUCCESS;
    /* Evenly spaced blocks are one array. */
    int together = side->bytes ? 1 : end - first;
    for (int block = first; block < end && !error; block += together) {
        size_t count = stage_block_bytes(side, block) / side->size;
        MPI_Aint start =
            side->bytes ? side->displacements[block] : (MPI_Aint)count * block * side->extent;
        struct run run = {.user = stage_address(side->base, start),
                          .packed = side->staged + stage_block_offset(side, block),
                          .type = side->type,
                          .packing = packing};
        error = copy_elements(side, run, count * (size_t)together);
    }
    if (error) {
        char cause[MPI_MAX_ERROR_STRING] = "";
        pmpi.Error_string(error, cause, &(int){0});
        embed_say("cannot %s a collective's data: %s", packing ? "pack" : "unpack", cause);
    }
    return error;
}

int stage_pack(const struct embed_side *side)
{
    if (!side->staged || side->pack_first == side->pack_end)
        return MPI_SUCCESS;
    if (!side->padded)
        return copy_blocks(side, side->pack_first, side->pack_end, true);
    copy_pairs(side, side->staged, side->base);
    return MPI_SUCCESS;
}

int stage_unpack(const struct embed_side *side)
{
    if (!side->staged || !side->unpack)
        return MPI_SUCCESS;
    if (!side->padded)
        return copy_blocks(side, 0, side->blocks, false);
    copy_pairs(side, side->base, side->staged);
    return MPI_SUCCESS;
}
