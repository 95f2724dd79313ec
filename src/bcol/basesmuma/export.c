#include "bcol/basesmuma/export.h"

#include "base/util.h"
#include "op/op.h"

#include <stdatomic.h>
#include <string.h>

enum { FIRM_LEANING = 2, COPIES_WHEN_UNSURE = 4, COPIES_WHEN_FIRM = 128 };

/* Enough to time, and little enough that the slower way costs next to nothing. */
enum { SAMPLE_BYTES = 16 << 10 };

/* A reader that shares the writer's cache loses about as much to streaming as the writer spends on
 * it, and the writer cannot see that. So streaming must win clearly. */
static const double streaming_handicap = 2;

/* Waits for stores to reach the cache, which is the cost in question. */
static double time_after_stores(void)
{
    static _Thread_local _Atomic int drain;
    atomic_exchange(&drain, 0);
    return seconds_now();
}

/* Copies a sample each way, and returns the bytes of the two. */
static size_t hold_trial(struct sm_exporter *exporter, char *slot, const char *from, size_t bytes)
{
    size_t sample = min_size(round_down(bytes / 2, CACHE_LINE), SAMPLE_BYTES);
    for (size_t at = 0; at < 2 * sample; at += CACHE_LINE)
        (void)*(const volatile char *)(from + at); /* so that only the stores are timed */
    double start = time_after_stores();
    memcpy(slot, from, sample);
    double middle = time_after_stores();
    op_copy(slot + sample, from + sample, sample, OP_TO_MEMORY);
    double streaming = time_after_stores() - middle;

    int leaning = exporter->leaning + (streaming * streaming_handicap < middle - start ? 1 : -1);
    exporter->leaning = max_int(-FIRM_LEANING, min_int(leaning, FIRM_LEANING));
    bool firm = exporter->leaning == FIRM_LEANING || exporter->leaning == -FIRM_LEANING;
    exporter->until_trial = firm ? COPIES_WHEN_FIRM : COPIES_WHEN_UNSURE;
    return 2 * sample;
}

void sm_export(struct sm_exporter *exporter, char *slot, const char *from, size_t bytes, bool cold)
{
    size_t done = exporter->until_trial-- <= 0 ? hold_trial(exporter, slot, from, bytes) : 0;
    unsigned mode = (cold ? OP_FROM_AFAR : 0) | (exporter->leaning > 0 ? OP_TO_MEMORY : 0);
    if (mode)
        op_copy(slot + done, from + done, bytes - done, mode);
    else
        memcpy(slot + done, from + done, bytes - done);
}
