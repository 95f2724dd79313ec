#include "bcol/basesmuma/cma.h"

#include "base/random.h"
#include "base/util.h"

#include <sys/uio.h>
#include <unistd.h>

/* A cycle of calls tries shared memory, then one pull, and then keeps to the faster. Shared memory
 * needs a run of calls to show its speed: until the pool has gone round, its pages are unmapped or
 * cold, and the writer has not learnt whether to stream. */
enum { RUN_BYTES = 4 << 20, LEAST_RUN = 4, RUNS_IN_CYCLE = 16 };

void cma_open(struct cma *cma, int policy)
{
    cma->policy = policy;
    cma->pid = getpid();
    cma->least_bytes = policy == SINGLE_COPY_ON ? 0 : CMA_LEAST_BYTES;
    cma->cookie = random_word();
}

/* The classes are a factor of 4 apart. */
static struct cma_record *record_for(struct cma *cma, size_t block_bytes)
{
    int doublings = 63 - __builtin_clzll(block_bytes / CMA_LEAST_BYTES | 1);
    return &cma->records[min_int(doublings / 2, CMA_SIZE_CLASSES - 1)];
}

#define LOAD(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define STORE(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

bool cma_pays(struct cma *cma, size_t block_bytes, size_t call_bytes, int idle_readers)
{
    if (cma->policy == SINGLE_COPY_OFF || block_bytes < cma->least_bytes || LOAD(cma->forbidden))
        return false;
    if (cma->policy == SINGLE_COPY_ON)
        return true;
    if (call_bytes < CMA_LEAST_CALL_BYTES)
        return false;
    struct cma_record *record = record_for(cma, block_bytes);
    unsigned run = (unsigned)max_size(RUN_BYTES / call_bytes, LEAST_RUN);
    unsigned turn = LOAD(record->turn);
    STORE(record->turn, turn + 1 < RUNS_IN_CYCLE * run ? turn + 1 : 0);
    if (turn <= run)
        return turn == run;
    float pull = LOAD(record->cost[CMA_PULL]);
    float copies = LOAD(record->cost[CMA_COPY_IN]) + LOAD(record->cost[CMA_COPY_OUT]);
    /* A rank that is always the root never times a pull. */
    return pull > 0 ? pull < copies * (float)idle_readers : idle_readers > 1;
}

/* A slow sample may have lost its core, so it counts for little. */
void cma_note(struct cma *cma, enum cma_way way, size_t block_bytes, size_t bytes, double start)
{
    _Atomic float *cost = &record_for(cma, block_bytes)->cost[way];
    float sample = (float)((seconds_now() - start) / (double)bytes), old = LOAD(*cost);
    if (old > 0 && sample > old)
        sample = (3 * old + (sample < 2 * old ? sample : 2 * old)) / 4;
    else if (sample > old / 2 && old > 0)
        sample = (old + sample) / 2;
    STORE(*cost, sample);
}

struct cma_offer cma_offer(const struct cma *cma, const void *data)
{
    return (struct cma_offer){data, &cma->cookie, cma->cookie, cma->pid};
}

bool cma_pull(const struct cma_offer *offer, size_t offset, void *to, size_t bytes)
{
    uint64_t cookie = ~offer->cookie;
    struct iovec ours[] = {{&cookie, sizeof cookie}, {to, bytes}};
    struct iovec theirs[] = {{(void *)offer->cookie_at, sizeof cookie},
                             {(void *)(offer->data + offset), bytes}};
    return process_vm_readv(offer->pid, ours, 2, theirs, 2, 0) ==
               (ssize_t)(sizeof cookie + bytes) &&
           cookie == offer->cookie;
}
