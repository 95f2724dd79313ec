/* Cross-memory attach: a reader has the kernel copy straight out of its local peer's buffer. That
 * is one copy where shared memory takes two, but it pins each page, and may be forbidden. So a
 * process times both ways as it goes, and offers its buffers only while that pays. Nothing need be
 * agreed: a reader that cannot take an offer says so, and gets the data through shared memory. */
#ifndef BCOL_BASESMUMA_CMA_H
#define BCOL_BASESMUMA_CMA_H

#include "base/settings.h"

#include <stdatomic.h>

enum cma_way { CMA_PULL, CMA_COPY_IN, CMA_COPY_OUT, CMA_WAYS };

/* A pull is a system call, which a shorter block cannot pay for. And offers make their sender wait
 * for the readers, which a smaller call cannot. */
enum { CMA_LEAST_BYTES = 32 << 10, CMA_LEAST_CALL_BYTES = 128 << 10, CMA_SIZE_CLASSES = 5 };

/* A process's own. Threads may lose each other's updates, which does no harm. */
struct cma {
    int policy; /* an enum single_copy_policy */
    int pid;
    size_t least_bytes;
    uint64_t cookie; /* random: it shows a reader that the pid is the right process's */
    _Atomic bool forbidden;
    struct cma_record {
        _Atomic unsigned turn;        /* in its cycle of calls */
        _Atomic float cost[CMA_WAYS]; /* seconds for a byte; 0 until it is known */
    } records[CMA_SIZE_CLASSES];
};

struct cma_offer {
    const char *data; /* NULL if there is none */
    const uint64_t *cookie_at;
    uint64_t cookie;
    int pid;
};

void cma_open(struct cma *cma, int policy);

/* Whether to offer a call's blocks. `idle_readers` would pull at once, and have nothing else to do;
 * it is 1 in an exchange, and where the ranks share cores. */
bool cma_pays(struct cma *cma, size_t block_bytes, size_t call_bytes, int idle_readers);

struct cma_offer cma_offer(const struct cma *cma, const void *data);

/* After a failure, `to` may hold anything. */
bool cma_pull(const struct cma_offer *offer, size_t offset, void *to, size_t bytes);

/* Notes that `bytes` of a block took from `start`, on the clock of seconds_now, until now. */
void cma_note(struct cma *cma, enum cma_way way, size_t block_bytes, size_t bytes, double start);

#endif
