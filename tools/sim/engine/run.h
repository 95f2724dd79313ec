/* The state of a run, which the parts of the engine share. */
#ifndef ENGINE_RUN_H
#define ENGINE_RUN_H

#include "engine/engine.h"
#include "engine/map.h"
#include "engine/past.h"

struct publication {
    int stage;
    struct past past;
};

/* One rank's progress through one fragment. */
struct fragment_state {
    struct flight *flight;
    int rank, lane;
    int pending, receives; /* transfers not yet matched, and receives since the last wait */
    bool waits, done;
    double since; /* when its previous step ended */
    unsigned char *tape;
    const unsigned char *next;
    struct past past, arrived; /* the second joins the first at the next wait */
    struct map scratch, slot;
    struct publication *publications;
    int publication_count;
    struct fragment_state *first_waiter,
        *next_waiter; /* for this fragment's flag, and for the same flag */
};

/* A fragment, from when the first rank starts it until the last is done. */
struct flight {
    struct fragment fragment;
    int index;
    int unfinished;
    struct fragment_state states[]; /* by rank */
};

/* One rank's state across fragments. */
struct actor {
    struct map user; /* the caller's two buffers */
    double free_at;
    int next_fragment;
};

struct run {
    const struct sim_call *call;
    struct sim_result *result;
    const struct sbgp_tree *machine;
    int ranks;
    strata_status status;

    struct actor *actors;
    size_t input_stride; /* between the ranks' inputs, were they laid end to end */
    unsigned char *level_of_group;

    struct fragment latest, first_of_kind[2];
    struct flight **flights; /* by index; NULL once finished */
    struct queue *ready;
    struct network *network;
};

/* Records the run's first flaw. */
__attribute__((format(printf, 3, 4), cold)) void flaw(struct run *run, int rank, const char *format,
                                                      ...);

static inline const struct shape *shape_on(const struct run *run, int rank)
{
    return &run->call->shapes[run->call->by_rank ? rank : 0];
}

/* When a fragment can take its next step. */
static inline double ready_at(const struct fragment_state *state)
{
    return later(state->past.time, state->waits ? state->arrived.time : 0);
}

/* The library tells the planners that a call is in place only if it is an alltoall. */
static inline struct shape shape_to_plan(const struct shape *shape)
{
    struct shape told = *shape;
    told.in_place &= shape->family == FAMILY_ALLTOALL;
    return told;
}

/* ---- flight.c ---- */

/* Plans and checks the next fragment for every rank. NULL after the last, or after a failure. */
struct flight *flight_open(struct run *run);
void flight_close(struct run *run, struct flight *flight);

/* ---- bounds.c and races.c ---- */

void check_bounds(struct run *run, const struct fragment *fragment, int rank,
                  const struct plan *plan);

/* `plans` are those of the node's positions, and have passed check_bounds. */
void check_races(struct run *run, const struct fragment *fragment, const struct sbgp_group *group,
                 const struct plan *plans);

/* ---- data.c ---- */

/* The caller's buffers have one range of addresses, in which they overlap if they really do. */
size_t address_of(const struct run *run, const struct fragment *fragment, int rank,
                  struct span span);

void data_open(struct run *run);
void data_move(struct run *run, struct fragment_state *writer, struct span to,
               struct fragment_state *reader, struct span from, size_t bytes);
void data_reduce(struct run *run, struct fragment_state *state, const struct step *step,
                 const struct span *operands);
void data_divide(struct run *run, struct fragment_state *state, const struct step *step);
void data_check_outputs(struct run *run);

/* ---- network.c ---- */

void network_open(struct run *run);
void network_close(struct run *run);

/* Starts a send or a receive. Returns the fragment at its other end, if that has started too. */
struct fragment_state *network_post(struct run *run, struct fragment_state *state,
                                    const struct step *step);

/* Reports a transfer whose other end has finished without it, if there is one. */
void network_check_orphans(struct run *run);

/* ---- levels.c ---- */

void levels_open(struct run *run);

/* Returns the level at which two ranks meet, and counts both as having traffic there. */
int level_between(struct run *run, int rank, int peer);

#endif
