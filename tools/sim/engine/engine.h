/* Runs every rank's plans for one call, without processes and on symbols in place of data.
 *
 * A run that succeeds has shown that:
 *
 * - each plan keeps within its buffers, slots and limits (bounds.c);
 * - no order of the ranks' steps has a data race, so every order gives the same result (races.c);
 * - sends meet receives, and nothing deadlocks even if every send waits for its receive (run.c);
 * - each output holds the right inputs once, and nobody leaves a barrier early (data.c). */
#ifndef ENGINE_ENGINE_H
#define ENGINE_ENGINE_H

#include "ml/plan/selection.h"

enum { SIM_LEVELS = 8, SIM_LARGEST_NODE = 4096 };

/* LogGP between nodes, whose ranks share one network card, and its like inside them. Seconds. */
struct sim_model {
    double latency, overhead, gap, wire_byte;
    double flag_latency, step, copy_byte, reduce_byte;
};

/* A step, or the wait before it, as the model times it. */
struct sim_event {
    int rank, fragment;
    int lane; /* which of the rank's fragments in flight; below the DEPTH setting */
    const struct step *step;
    const struct span *operands; /* of a reduction */
    double start, end;
};

struct sim_call {
    struct topology *topology;
    const struct shape *shapes; /* one for all ranks, or with `by_rank` one for each */
    bool by_rank;               /* `in_place` may be set for any family that has such a form */

    /* The rest may be left at zero. */
    const struct sbgp_tree *machine; /* names levels and nodes, if not the topology's own tree */
    struct sim_model model;
    size_t memory_limit; /* on this process */
    bool counts_awaited; /* see sim_load */
    void (*tamper)(struct plan *plan, int rank, int fragment, void *context);
    void (*observe)(const struct sim_event *event, void *context);
    void *context;
};

/* The traffic between ranks whose smallest common subgroup is of one level. */
struct sim_level {
    const char *name;
    int groups, ranks; /* the subgroups that there are, and the ranks that have such traffic */
    uint32_t rounds;   /* in the longest chain of dependent messages and flags, of one fragment */
    uint64_t messages, message_bytes;
    uint64_t flag_reads, slot_bytes;
};

/* What one rank does in the whole call. */
struct sim_load {
    uint64_t sends, sent_bytes, receives, received_bytes;
    uint64_t copied_bytes, reduced_bytes; /* n operands count n - 1 times */
    double busy;
    int awaited;     /* the most other ranks without whose arrival a fragment cannot end */
    unsigned levels; /* a bit for each at which it has traffic */
};

struct sim_result {
    struct selection selection;
    int fragments;
    double seconds; /* until the last rank is done, if all start at once */

    struct sim_level levels[SIM_LEVELS]; /* from the inside out */
    int level_count;
    struct sim_load *loads; /* by rank */

    /* The most in any one plan. */
    int most_steps, most_sends, most_pollers;
    size_t most_scratch;
};

/* STRATA_ERR_MISMATCH if the plans are wrong. sim_result_free is due whatever it returns. */
strata_status sim_run(const struct sim_call *call, struct sim_result *result);
void sim_result_free(struct sim_result *result);

#endif
