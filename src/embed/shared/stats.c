#include "shared/stats.h"

#include "shared/report.h"

#include <stdio.h>
#include <time.h>

enum { MOST_ALGORITHMS = 24 };

static const char *const reason_names[EMBED_REASONS] = {
    [EMBED_NOT_STARTED] = "not-started",
    [EMBED_NOT_SELECTED] = "not-selected",
    [EMBED_GPU] = "gpu",
    [EMBED_DEGRADED] = "degraded",
    [EMBED_INTERCOMMUNICATOR] = "intercommunicator",
    [EMBED_OUTSIDE_WORLD] = "outside-world",
    [EMBED_NEW_COMMUNICATOR] = "new-communicator",
    [EMBED_USER_OP] = "user-op",
    [EMBED_TYPE] = "type",
    [EMBED_UNSUPPORTED] = "unsupported",
    [EMBED_BAD_ARGUMENT] = "bad-argument",
    [EMBED_SMALL] = "small",
};

static struct algorithms {
    const char *names[MOST_ALGORITHMS];
    double calls[MOST_ALGORITHMS];
} algorithms[EMBED_COLLECTIVES_END];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

struct embed_totals embed_totals[EMBED_COLLECTIVES_END];
bool embed_stats_on;

double embed_stats_now(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void count_algorithm(struct algorithms *used, const char *name)
{
    for (int i = 0; i < MOST_ALGORITHMS; i++) {
        if (!used->names[i])
            used->names[i] = name;
        if (strcmp(used->names[i], name) == 0) {
            used->calls[i]++;
            return;
        }
    }
}

void embed_stats_served(strata_collective collective, const char *algorithm, size_t bytes,
                        double started)
{
    struct embed_totals *totals = &embed_totals[collective];
    double seconds = embed_stats_now() - started;
    embed_lock(&lock);
    count_algorithm(&algorithms[collective], algorithm);
    totals->served++;
    totals->bytes += (double)bytes;
    totals->seconds += seconds;
    embed_unlock(&lock);
}

int embed_fall_back(strata_collective collective, enum embed_reason reason)
{
    if (embed_stats_on) {
        embed_lock(&lock);
        embed_totals[collective].fallback++;
        embed_totals[collective].reasons[reason]++;
        embed_unlock(&lock);
    }
    return EMBED_FALL_BACK;
}

static const char *list(const char *const *names, const double *calls, int count,
                        char text[EMBED_LIST_BYTES])
{
    text[0] = '\0';
    for (int i = 0, used = 0; i < count && used < EMBED_LIST_BYTES; i++)
        if (calls[i] > 0)
            used += snprintf(text + used, (size_t)(EMBED_LIST_BYTES - used), "%s%s:%.0f",
                             used ? "," : "", names[i], calls[i]);
    return text;
}

const char *embed_reason_name(enum embed_reason reason) { return reason_names[reason]; }

const char *embed_reason_list(const struct embed_totals *totals, char text[EMBED_LIST_BYTES])
{
    return list(reason_names, totals->reasons, EMBED_REASONS, text);
}

void embed_stats_print(void)
{
    char used[EMBED_LIST_BYTES], reasons[EMBED_LIST_BYTES];
    for (int c = 0; c < EMBED_COLLECTIVES_END; c++) {
        const struct embed_totals *t = &embed_totals[c];
        if (t->served > 0 || t->fallback > 0)
            embed_say("%s served=%.0f fallback=%.0f%s%s time=%.6fs%s%s",
                      strata_collective_name((strata_collective)c), t->served, t->fallback,
                      t->served > 0 ? " algorithms=" : "",
                      list(algorithms[c].names, algorithms[c].calls, MOST_ALGORITHMS, used),
                      t->seconds, t->fallback > 0 ? " reasons=" : "",
                      embed_reason_list(t, reasons));
    }
}
