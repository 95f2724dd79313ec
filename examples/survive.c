/* One rank is killed in the middle of a computation, and the others go on without it.
 *
 * Most launchers end a job when a rank dies, unless told otherwise:
 *
 *     prterun --runtime-options recoverable -n 4 ./survive
 *     mpirun --enable-recovery -n 4 ./survive            (Open MPI 4)
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <strata.h>

enum { STEPS = 10, FATAL_STEP = 4, VICTIM = 1 };

static int fail(void)
{
    fprintf(stderr, "survive: %s\n", strata_last_error());
    return 1;
}

/* A failed team can still name its ranks. This takes one death at a time: if two ranks die at once,
 * survivors may blame different ones, and the timeout ends their wait for each other. */
static strata_status drop_dead_rank(strata_team *team, strata_team **survivors)
{
    int dead = strata_team_dead_rank(team);
    int count = strata_team_size(team) - 1;
    int *ranks = malloc((size_t)count * sizeof *ranks);
    for (int i = 0; ranks && i < count; i++)
        ranks[i] = i < dead ? i : i + 1;
    strata_team_options options = STRATA_TEAM_OPTIONS_INIT;
    options.settings = (const char *const[]){"TIMEOUT=60s", NULL};
    strata_status status = strata_team_create(team, ranks, count, 0, &options, survivors);
    free(ranks);
    return status;
}

int main(void)
{
    strata_team *world;
    if (strata_init(NULL, &world) != STRATA_OK)
        return fail();
    strata_team *team = world;
    int workers = 0;

    for (int step = 0; step < STEPS;) {
        if (step == FATAL_STEP && strata_team_rank(world) == VICTIM)
            raise(SIGKILL);
        int one = 1;
        strata_status status = strata_allreduce(team, &one, &workers, 1, STRATA_INT32, STRATA_SUM);
        if (status == STRATA_OK) {
            step++;
            continue;
        }
        if (status != STRATA_ERR_PEER_DIED)
            return fail();
        printf("world rank %d: %s\n", strata_team_rank(world), strata_last_error());
        /* Some ranks may have finished the step that failed on others: all redo the earliest. */
        if (drop_dead_rank(team, &team) != STRATA_OK ||
            strata_allreduce(team, &step, &step, 1, STRATA_INT32, STRATA_MIN) != STRATA_OK)
            return fail();
    }
    if (strata_team_rank(team) == 0)
        printf("%d steps done, with %d of %d ranks left\n", STEPS, workers,
               strata_team_size(world));

    /* A failed world cannot wait for its ranks in strata_finalize, so the survivors meet first. */
    if (strata_barrier(team) != STRATA_OK)
        return fail();
    bool intact = team == world;
    strata_status status = strata_finalize(world);
    return status == STRATA_OK || !intact ? 0 : fail();
}
