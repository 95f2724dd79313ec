/* Progress in both directions: the host's messages move while the program is in Strata, and
 * Strata's requests move while it is in the host. */
#ifndef PRELOAD_PROGRESS_H
#define PRELOAD_PROGRESS_H

#include <stdbool.h>

/* Chooses how requests move. True if that is a thread which must keep out of MPI. */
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

/* Follows the start of a request that is not yet complete. */
void progress_expect(void);

/* Advances and completes requests, on a thread of the program's. */
void progress_poll(void);

/* Whether requests are running that the host's own waits would not move. */
bool progress_needs_polling(void);

/* A blocking call may queue behind requests, and its op may be the user's, which the thread must
 * not run. If the first gives true, the second follows the call. */
bool progress_exclude_thread(void);
void progress_admit_thread(void);

/* For a loop that polls, with *polls at 0 to begin with. */
void progress_pause(unsigned *polls);

#endif
