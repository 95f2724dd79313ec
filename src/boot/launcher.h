/* A host made of a launcher's key-value store. */
#ifndef BOOT_LAUNCHER_H
#define BOOT_LAUNCHER_H

#include <strata.h>

enum { FENCE_POLL_MILLISECONDS = 50 };

/* One protocol for talking to a launcher. A function that fails sets the last error. */
struct launcher {
    const char *name;
    strata_status (*join)(int *rank, int *ranks);
    strata_status (*put)(const char *key, const void *data, size_t bytes);
    /* A fence ends when every rank has begun it, and makes what they have put readable. */
    strata_status (*begin_fence)(void);
    strata_status (*poll_fence)(bool *ended); /* waits for up to FENCE_POLL_MILLISECONDS */
    strata_status (*get)(int rank, const char *key, void *data, size_t bytes);
    void (*leave)(void);
    bool fences_last; /* a world ends with a fence, which may be left unfinished */
};

extern const struct launcher pmix_launcher, pmi1_launcher;

/* For a fence that some rank has not begun. In seconds; 0 is never. */
struct fence_limits {
    double warn_after, timeout;
};

/* Connects to the launcher and fills in `host`. Its release callback must be called. */
strata_status launcher_host(const struct launcher *launcher, struct fence_limits limits,
                            strata_host *host);

#endif
