/* Progress in both directions: the host's messages move while the program is in Strata, and
 * Strata's requests move while it is in the host. */
#ifndef PRELOAD_PROGRESS_H
#define PRELOAD_PROGRESS_H

#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Chooses how requests move. True if they rely on a thread which must keep out of MPI. */
bool progress_open(void);
void progress_close(void);

/* ---- The host's messages ---- */

/* Strata's progress callback, for a rank that waits. */
void progress_host(void *context);

/* Every collective calls it, for a rank that never has to wait. */
extern _Thread_local int progress_countdown
    __attribute__((visibility("hidden"), tls_model("initial-exec")));
void progress_host_if_due(void);

static inline void progress_host_now_and_then(void)
{
    if (--progress_countdown < 0)
        progress_host_if_due();
}

/* ---- Strata's requests ---- */

/* Follows the start of a request. For one that is not large, only some hosts need it. */
extern bool progress_needs_notice __attribute__((visibility("hidden")));
void progress_expect(bool large);

/* The thread leaves requests to a program that waits for one or has lately polled. */
enum { PROGRAM_ELSEWHERE, PROGRAM_POLLED, PROGRAM_WAITING };
extern atomic_int progress_program __attribute__((visibility("hidden")));

static inline void progress_set_waiting(bool waiting)
{
    atomic_store_explicit(&progress_program, waiting ? PROGRAM_WAITING : PROGRAM_ELSEWHERE,
                          memory_order_relaxed);
}

/* Advances and completes requests, on a thread of the program's. */
void progress_poll(void);

/* Whether requests are running that the host's own waits would not move. */
bool progress_needs_polling(void);

/* The thread must not run a user's op. This precedes a call that it might advance, with its op or
 * 0. If it gives true, the second follows the call's end. */
bool progress_exclude_thread(MPI_Op op);
void progress_admit_thread(void);

/* For a loop that polls, with *polls at 0 to begin with. */
void progress_pause(unsigned *polls);

#endif
