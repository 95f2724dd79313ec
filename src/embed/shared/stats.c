#include "shared/stats.h"

#include "shared/report.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { COLLECTIVES = STRATA_REDUCE_SCATTERV + 1, MOST_NAMES = 24, LIST_BYTES = 800 };

static const char *const reason_names[EMBED_REASONS] = {
    [EMBED_NOT_STARTED] = "not-started",
    [EMBED_GPU] = "gpu",
    [EMBED_INTERCOMMUNICATOR] = "intercommunicator",
    [EMBED_OUTSIDE_WORLD] = "outside-world",
    [EMBED_NEW_COMMUNICATOR] = "new-communicator",
    [EMBED_NO_TEAM] = "no-team",
    [EMBED_BEING_FREED] = "being-freed",
    [EMBED_USER_OP] = "user-op",
    [EMBED_TYPE] = "type",
    [EMBED_UNSUPPORTED] = "unsupported",
    [EMBED_BAD_ARGUMENT] = "bad-argument",
    [EMBED_SMALL] = "small",
};

/* Calls, counted by algorithm or by reason. */
struct tally {
    uint64_t total;
    const char *names[MOST_NAMES];
    uint64_t calls[MOST_NAMES];
};

static struct {
    struct tally served, fallback;
    double seconds;
} records[COLLECTIVES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

bool embed_stats_on;

double embed_stats_clock(void)
{
    struct timespec now = {0};
    if (embed_stats_on)
        clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void count(struct tally *tally, const char *name)
{
    tally->total++;
    for (int i = 0; i < MOST_NAMES; i++) {
        if (!tally->names[i])
            tally->names[i] = name;
        if (strcmp(tally->names[i], name) == 0) {
            tally->calls[i]++;
            return;
        }
    }
}

void embed_stats_served(strata_collective collective, const char *algorithm, double started)
{
    if (!embed_stats_on)
        return;
    double seconds = embed_stats_clock() - started;
    pthread_mutex_lock(&lock);
    count(&records[collective].served, algorithm);
    records[collective].seconds += seconds;
    pthread_mutex_unlock(&lock);
}

int embed_fall_back(strata_collective collective, enum embed_reason reason)
{
    if (embed_stats_on) {
        pthread_mutex_lock(&lock);
        count(&records[collective].fallback, reason_names[reason]);
        pthread_mutex_unlock(&lock);
    }
    return EMBED_FALL_BACK;
}

/* Writes the label and "name:calls,name:calls", or nothing for an empty tally. */
static const char *list(const struct tally *tally, const char *label, char text[LIST_BYTES])
{
    int used = 0;
    text[0] = '\0';
    for (int i = 0; i < MOST_NAMES && tally->names[i] && used < LIST_BYTES; i++)
        used += snprintf(text + used, (size_t)(LIST_BYTES - used), "%s%s:%" PRIu64, i ? "," : label,
                         tally->names[i], tally->calls[i]);
    return text;
}

void embed_stats_print(void)
{
    char algorithms[LIST_BYTES], reasons[LIST_BYTES];
    for (int c = 0; c < COLLECTIVES; c++)
        if (records[c].served.total || records[c].fallback.total)
            embed_say("%s served=%" PRIu64 " fallback=%" PRIu64 "%s time=%.6fs%s",
                      strata_collective_name((strata_collective)c), records[c].served.total,
                      records[c].fallback.total,
                      list(&records[c].served, " algorithms=", algorithms), records[c].seconds,
                      list(&records[c].fallback, " reasons=", reasons));
    embed_stats_on = false;
}
