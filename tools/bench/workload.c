#include "workload.h"

#include "ml/plan/shape.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE_BYTES = 4096 };

#define SPOILED (-1.0F)

static const struct family_traits *traits_of(struct cell cell)
{
    return &family_traits[family_of(cell.collective)];
}

static float *allocate(size_t count)
{
    size_t bytes = round_up(count * sizeof(float) + 1, PAGE_BYTES);
    float *buffer = aligned_alloc(PAGE_BYTES, bytes);
    return buffer ? memset(buffer, 0, bytes) : NULL;
}

static bool describe_blocks(struct workload *workload, int blocks)
{
    size_t unit = collective_traits[workload->cell.collective].per_peer_types ? sizeof(float) : 1;
    workload->counts = calloc(blocks, sizeof *workload->counts);
    workload->offsets = calloc(blocks, sizeof *workload->offsets);
    workload->datatypes = calloc(blocks, sizeof(strata_datatype *));
    if (!workload->counts || !workload->offsets || !workload->datatypes)
        return false;
    for (int block = 0; block < blocks; block++) {
        workload->counts[block] = workload->count * unit;
        workload->offsets[block] = workload->count * unit * block;
    }
    return true;
}

/* Block 0 goes to the next rank, and block 1 to the one before. */
static void join_ring(struct workload *workload)
{
    int rank = workload->rank, ranks = workload->ranks;
    workload->destinations[0] = workload->sources[1] = (rank + 1) % ranks;
    workload->destinations[1] = workload->sources[0] = (rank + ranks - 1) % ranks;
    workload->neighbors = (strata_neighbors){workload->sources, workload->destinations,
                                             WORKLOAD_NEIGHBORS, WORKLOAD_NEIGHBORS};
}

static bool among_neighbors(struct cell cell)
{
    return collective_traits[cell.collective].neighborhood;
}

bool workload_open(struct workload *workload, struct cell cell, const strata_team *team)
{
    const struct family_traits *traits = traits_of(cell);
    int ranks = strata_team_size(team);
    int blocks = among_neighbors(cell) ? WORKLOAD_NEIGHBORS : ranks;
    size_t count = cell.collective == STRATA_BARRIER ? 0 : cell.bytes / sizeof(float);
    *workload = (struct workload){
        .cell = cell,
        .rank = strata_team_rank(team),
        .ranks = ranks,
        .roots = family_has_root(family_of(cell.collective)) ? min_int(ranks, WORKLOAD_ROOTS) : 1,
        .count = count,
        .in_count = count * (traits->in_blocks ? blocks : 1),
        .out_count = count * (traits->out_blocks ? blocks : 1),
    };
    if (count > SIZE_MAX / 2 / sizeof(float) / blocks)
        return false;
    workload->in = allocate(workload->in_count);
    workload->out = allocate(workload->out_count);
    join_ring(workload);
    return describe_blocks(workload, blocks) && workload->in && workload->out;
}

void workload_close(struct workload *workload)
{
    free(workload->in);
    free(workload->out);
    free(workload->counts);
    free(workload->offsets);
    free(workload->datatypes);
}

/* In a large team the roots are spread out, with a drift so that they are not all leaders. */
static int root_of(const struct workload *workload, int round)
{
    int turn = round % workload->roots, stride = workload->ranks / workload->roots;
    return turn * stride + turn % stride;
}

strata_call workload_call(const struct workload *workload, int round)
{
    strata_call call =
        STRATA_CALL(workload->cell.collective, .in = workload->in, .out = workload->out,
                    .count = workload->count, .type = STRATA_FLOAT32, .op = STRATA_SUM,
                    .root = root_of(workload, round), .in_counts = workload->counts,
                    .out_counts = workload->counts, .capacity = workload->out_count);
    if (among_neighbors(workload->cell))
        call.neighbors = &workload->neighbors;
    if (collective_traits[call.collective].per_peer_types) {
        call.type = STRATA_BYTE;
        call.in_offsets = call.out_offsets = workload->offsets;
        call.in_datatypes = call.out_datatypes = workload->datatypes;
    }
    bool is_root = call.root == workload->rank;
    if (call.collective == STRATA_BROADCAST && is_root)
        call.out = workload->in;
    if (call.collective == STRATA_BROADCAST && workload->cell.unknown_root)
        call.root = is_root ? STRATA_ROOT_HERE : STRATA_ROOT_UNKNOWN;
    return call;
}

void workload_fill(const struct workload *workload, int round)
{
    float value = (float)(workload->rank + 1 + round % 61), *in = workload->in;
    if (traits_of(workload->cell)->from_root && workload->rank != root_of(workload, round))
        return;
    for (size_t i = 0, count = workload->in_count; i < count; i++)
        in[i] = value;
}

/* Small whole numbers, whose sum over 40,000 ranks is exact in any order. */
static int rank_term(int rank) { return 1 + rank % 251; }
static int index_term(size_t index, int round) { return (int)((index + round) % 127); }

void workload_fill_for_check(const struct workload *workload, int round)
{
    for (size_t i = 0; i < workload->in_count; i++)
        workload->in[i] = (float)(rank_term(workload->rank) + index_term(i, round));
    for (size_t i = 0; i < workload->out_count; i++)
        workload->out[i] = SPOILED;
}

/* The ranks whose inputs add up to a block of this rank's output; none if it is left alone. */
static void find_sources(const struct workload *workload, int round, int block, int *first,
                         int *count)
{
    strata_collective collective = workload->cell.collective;
    const struct family_traits *traits = traits_of(workload->cell);
    int root = root_of(workload, round);
    *first = traits->from_root ? root : block;
    if (among_neighbors(workload->cell))
        *first = workload->sources[block];
    *count = traits->reduces ? workload->ranks : 1;
    if (family_of(collective) == FAMILY_SCAN)
        *count = workload->rank + (collective == STRATA_SCAN);
    if (collective == STRATA_BROADCAST ? workload->rank == root
                                       : traits->to_root && workload->rank != root)
        *count = 0;
}

bool workload_check(const struct workload *workload, int round)
{
    size_t count = workload->count;
    for (int block = 0; block * count < workload->out_count; block++) {
        int first, sources, rank_terms = 0;
        int source_block = among_neighbors(workload->cell) ? block : workload->rank;
        size_t source_offset = workload->in_count > count ? source_block * count : 0;
        find_sources(workload, round, block, &first, &sources);
        for (int r = first; r < first + sources; r++)
            rank_terms += rank_term(r);
        for (size_t i = 0; i < count; i++) {
            float got = workload->out[block * count + i];
            float want = sources
                             ? (float)(rank_terms + sources * index_term(source_offset + i, round))
                             : SPOILED;
            if (got == want)
                continue;
            fprintf(stderr, "wrong result: %s of %zu bytes, rank %d, element %zu: %g, not %g\n",
                    strata_collective_name(workload->cell.collective), workload->cell.bytes,
                    workload->rank, block * count + i, got, want);
            return false;
        }
    }
    return true;
}
