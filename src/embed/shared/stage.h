/* Copies between a user's buffer and the plain bytes that Strata takes. */
#ifndef EMBED_STAGE_H
#define EMBED_STAGE_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The input or the output of a call, as blocks of one datatype. */
struct embed_side {
    char *base;
    MPI_Datatype type;
    size_t size; /* of one element, packed */
    MPI_Aint extent;
    bool plain;  /* an array of the type is its own packed form */
    bool padded; /* a pair to reduce: staged with its extent, but only its members are copied */
    int blocks;
    size_t total_bytes;       /* of all of them, packed */
    size_t block_bytes;       /* if all blocks are alike and evenly spaced */
    size_t *bytes, *offsets;  /* otherwise, as Strata is to see them, */
    MPI_Aint *displacements;  /* and in bytes from `base`; one allocation holds all three */
    char *staged;             /* the blocks end to end, or NULL if Strata uses the user's buffer */
    int pack_first, pack_end; /* the blocks to fill before the call */
    bool unpack;
};

/* `base` may be MPI_BOTTOM, a null pointer, to which C allows no offset. */
static inline char *stage_address(const char *base, MPI_Aint offset)
{
    return (char *)((uintptr_t)base + (uintptr_t)offset); // NOLINT(performance-no-int-to-ptr)
}

static inline size_t stage_block_bytes(const struct embed_side *side, int block)
{
    return side->bytes ? side->bytes[block] : side->block_bytes;
}

static inline size_t stage_block_offset(const struct embed_side *side, int block)
{
    return side->bytes ? side->offsets[block] : side->block_bytes * (size_t)block;
}

/* Sets `size`, `extent` and `plain` from `type`. False if that is no datatype. */
bool stage_describe(struct embed_side *side);

/* Each returns an MPI error code, having printed the cause. */
int stage_pack(const struct embed_side *side);
int stage_unpack(const struct embed_side *side);

#endif
