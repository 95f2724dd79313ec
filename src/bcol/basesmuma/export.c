#include "bcol/basesmuma/export.h"

#include "base/util.h"
#include "op/op.h"

#include <stdatomic.h>
#include <string.h>

/* A trial costs little beside streaming. Beside plain copies it costs more, so those are only
 * timed, and a trial follows when they have slowed. */
enum {
    FIRM_LEANING = 2,
    COPIES_WHEN_UNSURE = 2,
    COPIES_WHEN_STREAMING = 64,
    COPIES_WHEN_PLAIN = 16
};

/* Enough to time, and little enough that the slower way costs next to nothing. */
enum { SAMPLE_BYTES = 16 << 10, LONG_COPY_BYTES = 4 * SAMPLE_BYTES };

/* A reader that shares the writer's cache loses about as much to streaming as the writer spends on
 * it, and the writer cannot see that. So streaming must win clearly. */
static const double streaming_handicap = 1.5;

/* A trial may have met a mishap, so the time that calls for the next one keeps shrinking. */
static const double limit_decay = 0.9;

static _Thread_local struct {
    int until_trial; /* copies, of which a long one counts as several */
    int leaning;     /* towards streaming, if positive */
    double limit;    /* the seconds for a byte from which plain copies count as slowed */
    size_t sample;   /* the bytes of the last trial */
} exporter;

/* Waits for stores to reach the cache, which is the cost in question. */
static double time_after_stores(void)
{
    static _Thread_local _Atomic int drain;
    atomic_exchange(&drain, 0);
    return seconds_now();
}

/* Returns the seconds for a byte. */
static double time_copy(char *slot, const char *from, size_t bytes, bool streaming)
{
    for (size_t at = 0; at < bytes; at += CACHE_LINE)
        (void)*(const volatile char *)(from + at); /* so that only the stores are timed */
    double start = time_after_stores();
    if (streaming)
        op_copy(slot, from, bytes, OP_TO_MEMORY);
    else
        memcpy(slot, from, bytes);
    return (time_after_stores() - start) / (double)bytes;
}

/* Copies a sample one way or both, and returns how much it has copied. */
static size_t hold_trial(char *slot, const char *from, size_t bytes)
{
    size_t sample = min_size(round_down(bytes / 2, CACHE_LINE), SAMPLE_BYTES);
    double plain = time_copy(slot, from, sample, false);
    bool as_before =
        exporter.leaning == -FIRM_LEANING && sample < 2 * exporter.sample && plain < exporter.limit;
    double streaming = as_before ? 0 : time_copy(slot + sample, from + sample, sample, true);
    double limit = as_before ? limit_decay * exporter.limit : streaming;
    exporter.limit = limit < 2 * plain ? limit : 2 * plain;
    exporter.sample = as_before ? exporter.sample : sample;
    int leaning =
        exporter.leaning + (!as_before && streaming * streaming_handicap < plain ? 1 : -1);
    exporter.leaning = max_int(-FIRM_LEANING, min_int(leaning, FIRM_LEANING));
    exporter.until_trial = exporter.leaning == FIRM_LEANING    ? COPIES_WHEN_STREAMING
                           : exporter.leaning == -FIRM_LEANING ? COPIES_WHEN_PLAIN
                                                               : COPIES_WHEN_UNSURE;
    return as_before ? sample : 2 * sample;
}

void sm_export(char *slot, const char *from, size_t bytes, bool cold)
{
    size_t done = exporter.until_trial <= 0 ? hold_trial(slot, from, bytes) : 0;
    exporter.until_trial -= 1 + (int)(bytes / LONG_COPY_BYTES);
    unsigned mode = (cold ? OP_FROM_AFAR : 0) | (exporter.leaning > 0 ? OP_TO_MEMORY : 0);
    if (mode)
        op_copy(slot + done, from + done, bytes - done, mode);
    else
        memcpy(slot + done, from + done, bytes - done);
}

bool sm_export_streams(void) { return exporter.leaning > 0; }

bool sm_export_is_plain(void) { return exporter.leaning <= 0 && exporter.until_trial > 0; }

void sm_export_skip(void) { exporter.until_trial--; }

/* Where this rank streams its peers do too, and their data comes from memory. */
void sm_import(char *to, const char *slot, size_t bytes, bool cold)
{
    if (cold || exporter.leaning > 0)
        op_copy(to, slot, bytes, OP_FROM_AFAR | (cold ? OP_TO_MEMORY : 0));
    else
        memcpy(to, slot, bytes);
}
