/* A plan: what one rank does for one fragment of a call, as a straight list of steps.
 *
 * It holds no pointer to data, no tag and no sequence number, so it can be cached, and checked
 * without processes. Ranks are team ranks. */
#ifndef BCOL_PLAN_H
#define BCOL_PLAN_H

#include <stdbool.h>
#include <stddef.h>

/* IN and OUT are the caller's buffers, moved on by the fragment's offset; they may be the same
 * memory. SCRATCH is private to the fragment. A SLOT is one rank's share of the buffer banks for
 * this fragment: only that rank writes it, and only its node can read it. */
enum space { SPACE_IN, SPACE_OUT, SPACE_SCRATCH, SPACE_SLOT, SPACES };

struct span {
    size_t offset;
    enum space space;
    int rank; /* whose slot */
};

struct piece {
    struct span at;
    size_t bytes;
};

enum step_kind {
    STEP_COPY,    /* `bytes` from `from` to `to`, `count` times, moving on by the strides */
    STEP_REDUCE,  /* `count` operands from `first_operand`, in their order, into `to` */
    STEP_DIVIDE,  /* `to` by the size of the team */
    STEP_PUBLISH, /* raise this rank's flag to `stage`: what it has written may be read */
    STEP_AWAIT,   /* block until the flag of `peer` is at `stage` or later */
    STEP_SEND,    /* start to send `from` to `peer`, who receives it on the same `channel` */
    STEP_RECEIVE, /* start to receive `to` from `peer` */
    STEP_WAIT     /* block until every send and receive that was started is complete */
};

enum { STAGE_LAST = 255, CHANNEL_BITS = 20 };

struct step {
    enum step_kind kind;
    int peer;
    union {
        int stage;
        int channel;
        int first_operand;
        int copy_mode; /* for the executor to choose */
    };
    int count;
    size_t bytes;
    struct span to, from;
    ptrdiff_t to_stride, from_stride;
};

struct plan {
    struct step *steps;
    struct span *operands;
    int *readers; /* the ranks that read this rank's flag or slot */
    int step_count, operand_count, reader_count;

    size_t scratch_bytes;
    int most_operands;  /* in one step */
    int most_transfers; /* under way at once */
};

/* Leaves the plan empty. */
void plan_free(struct plan *plan);

/* For buffers that have a datatype: afterwards only copies touch them, and all else goes through
 * scratch. Slots, flags and messages stay as they were, so each rank decides this alone. Returns
 * false, with the plan unchanged, if memory ran out. */
bool plan_stage(struct plan *plan, bool typed_in, bool typed_out);

/* A plan of no steps has no array. */
static inline const struct step *plan_end(const struct plan *plan)
{
    return plan->step_count ? plan->steps + plan->step_count : plan->steps;
}

static inline struct span span_at(struct span span, size_t offset)
{
    span.offset += offset;
    return span;
}

static inline struct span span_in(void) { return (struct span){.space = SPACE_IN}; }
static inline struct span span_out(void) { return (struct span){.space = SPACE_OUT}; }

static inline struct span span_slot(int rank)
{
    return (struct span){.space = SPACE_SLOT, .rank = rank};
}

#endif
