/* Start-up's rounds through the host. In each, every rank publishes a record, and each machine
 * reads them all: from the spanning tree, or else from the host, with its ranks dividing the work.
 * Each round also pools everyone's status, so that a failure on one rank becomes the same error on
 * all. */
#ifndef ML_SETUP_BOOTSTRAP_H
#define ML_SETUP_BOOTSTRAP_H

#include "base/status.h"
#include "ml/setup/machine.h"
#include "ml/setup/spanning_tree.h"

enum { BOOTSTRAP_RECORD_BYTES = 384 };

struct envelope {
    uint32_t status, flags;
    uint64_t digest; /* of what all ranks must have alike, or of the error */
    _Alignas(uint64_t) char record[BOOTSTRAP_RECORD_BYTES];
};

struct bootstrap {
    const strata_host *host;
    struct machine machine;
    struct spanning_tree tree; /* linked only for a host with a key-value store */
    uint64_t nonce;            /* random, and the same on all ranks */

    /* This rank's first failure, which the next round tells to all. */
    strata_status status;
    char explanation[STATUS_MESSAGE_BYTES];

    /* For the next round; afterwards `flags` are those of all ranks together. */
    uint32_t flags;
    const char *shared_text; /* lines that must be the same on all ranks, or NULL */

    struct envelope mine; /* of the latest round */
    size_t stride;        /* of its envelopes */
    char *gathered;       /* all of them, for a host that has only an allgather */
    bool mapped;
};

/* Only here can a rank fail alone: without this memory it cannot tell the others. */
strata_status bootstrap_open(struct bootstrap *bootstrap, const strata_host *host);
void bootstrap_close(struct bootstrap *bootstrap);

/* Must be the first round. Its format never changes, so that any two versions can have it. */
strata_status bootstrap_compare_versions(struct bootstrap *bootstrap);

/* Keeps a failure for the next round. Returns whether this rank has had none. */
bool bootstrap_note(struct bootstrap *bootstrap, strata_status status);

/* Runs a step, unless this rank has failed. */
#define BOOTSTRAP_STEP(bootstrap, step)                                                            \
    bootstrap_note(bootstrap, (bootstrap)->status == STRATA_OK ? (step) : STRATA_OK)

/* A round is these two calls. An error from either ends start-up on all ranks. */
strata_status bootstrap_publish(struct bootstrap *bootstrap, const void *mine, size_t bytes);

/* Between the two, reads the record of one rank. */
strata_status bootstrap_read(const struct bootstrap *bootstrap, int rank, void *theirs,
                             size_t bytes);

/* Some rank of each machine hands each record to `keep`, unless NULL. */
typedef void bootstrap_keep_fn(void *context, int rank, const void *record);
strata_status bootstrap_collect(struct bootstrap *bootstrap, bootstrap_keep_fn *keep,
                                void *context);

#endif
