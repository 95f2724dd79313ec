/* A program that brings its own start-up, in the part of C that is also C++. */
#include <strata.h>

#include <stdio.h>
#include <string.h>

static int allgather_alone(const void *mine, void *all, size_t bytes, void *context)
{
    (void)context;
    memcpy(all, mine, bytes);
    return 0;
}

/* The library has a function of this name too, and the two must not meet. */
int op_resolve(void);
int op_resolve(void) { return 42; }

int main(void)
{
    strata_host host = STRATA_HOST_INIT;
    strata_options options = STRATA_OPTIONS_INIT;
    strata_team_options team_options = STRATA_TEAM_OPTIONS_INIT;
    strata_call call = STRATA_CALL_INIT;
    strata_team *world, *team;
    int32_t mine = op_resolve(), sum = 0;
    strata_type type = mine ? STRATA_INT32 : STRATA_OPAQUE(sizeof mine);

    host.ranks = 1;
    host.allgather = allgather_alone;
    call.collective = STRATA_ALLREDUCE;
    call.in = &mine;
    call.out = &sum;
    call.count = 1;
    call.type = type;
    call.op = STRATA_SUM;
    if (strata_init_hosted(&host, &options, &world) != STRATA_OK ||
        strata_team_dup(world, &team_options, &team) != STRATA_OK ||
        strata_run(team, &call) != STRATA_OK ||
        strata_allgather(team, STRATA_IN_PLACE, &sum, 1, STRATA_OPAQUE(sizeof sum)) != STRATA_OK ||
        strata_finalize(world) != STRATA_OK) {
        fprintf(stderr, "%s\n", strata_last_error());
        return 1;
    }
    return sum == 42 ? 0 : 1;
}
