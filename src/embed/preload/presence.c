#include "preload/presence.h"

#include "preload/job.h"
#include "preload/keys.h"
#include "shared/report.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WHAT_IS_MISSING "the preload library is missing there, or STRATA_SERVE is none"

/* ---- By the launcher's keys --------------------------------------------------------------- */

enum { FAN_OUT = 16, TAG = 0 };

static bool hear_from(int rank)
{
    unsigned char complete;
    pmpi.Recv(&complete, 1, pmpi.byte, rank, TAG, pmpi.world, MPI_STATUS_IGNORE);
    return complete;
}

static void tell(int rank, bool complete)
{
    pmpi.Send(&(unsigned char){complete}, 1, pmpi.byte, rank, TAG, pmpi.world);
}

/* Ranks that have keys pass the news up a tree and down again, ahead of any message of the
 * program's. A rank without one cuts the tree, but then each piece borders on such a rank. */
static bool all_have_keys(int rank, int ranks)
{
    int children[FAN_OUT], count = 0, parent = (rank - 1) / FAN_OUT;
    bool complete = true;
    for (long child = (long)rank * FAN_OUT + 1; child <= (rank + 1L) * FAN_OUT && child < ranks;
         child++)
        if (keys_has((int)child))
            children[count++] = (int)child;
        else
            complete = false;
    for (int i = 0; i < count; i++)
        complete &= hear_from(children[i]);
    if (rank > 0 && keys_has(parent)) {
        tell(parent, complete);
        complete = hear_from(parent);
    } else if (rank > 0) {
        complete = false;
    }
    for (int i = 0; i < count; i++)
        tell(children[i], complete);
    return complete;
}

/* The lowest rank with a key speaks. */
static void name_missing_rank(int rank, int ranks)
{
    int first = 0;
    for (int lower = 0; lower < rank; lower++)
        if (keys_has(lower))
            return;
    while (first < ranks && keys_has(first))
        first++;
    embed_say("leaving all collectives to the host: rank %d has no Strata: " WHAT_IS_MISSING,
              first);
}

/* ---- By waiting --------------------------------------------------------------------------- */

static const double warn_after = 10, default_limit = 300, longest_step = 0.1;

static double time_limit(void)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"us", 1e-6}, {"ms", 1e-3}, {"s", 1}};
    char text[32] = "", *unit;
    strata_setting("TIMEOUT", text, sizeof text);
    double number = strtod(text, &unit);
    for (size_t i = 0; i < sizeof units / sizeof *units; i++)
        if (strcmp(unit, units[i].name) == 0)
            return number * units[i].seconds;
    return default_limit;
}

/* Low ranks give up first, so that few lines are printed. A suspended job's time does not count. */
static void await_all(MPI_Request *request, int rank)
{
    double limit = time_limit() + (rank ? 32 - __builtin_clz((unsigned)rank) : 0);
    double waited = 0, last = job_seconds();
    bool warned = rank > 1;
    for (int done; !pmpi.Test(request, &done, MPI_STATUS_IGNORE) && !done;) {
        double now = job_seconds();
        waited += now - last < longest_step ? now - last : longest_step;
        last = now;
        if (waited > limit) {
            embed_say("ending the job: after %.0f s in MPI_Init, some rank has not started Strata: "
                      "it is late, " WHAT_IS_MISSING,
                      waited);
            job_abort(MPI_ERR_OTHER);
        } else if (waited > warn_after && !warned) {
            embed_say("rank %d waits in MPI_Init for a rank that has not started Strata: it is "
                      "late, " WHAT_IS_MISSING,
                      rank);
            warned = true;
        }
        waited > 1 ? usleep(1000) : sched_yield();
    }
}

bool presence_of_all(int rank, int ranks, MPI_Comm *copy)
{
    MPI_Request request;
    if (ranks > 1 && keys_trusted(rank) && !all_have_keys(rank, ranks)) {
        name_missing_rank(rank, ranks);
        return false;
    }
    pmpi.Comm_idup(pmpi.world, copy, &request);
    await_all(&request, rank);
    return true;
}
