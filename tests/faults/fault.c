#include "fault.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

double patience(void)
{
    const char *factor = getenv("FAULTS_PATIENCE");
    return factor ? strtod(factor, NULL) : 5;
}

void sleep_for(double seconds)
{
    struct timespec left = {(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
    while (nanosleep(&left, &left) != 0)
        continue;
}

strata_status start_rank(struct rank *self)
{
    return strata_init_hosted(&self->host, &self->options, &self->world);
}

strata_team *dup_with(strata_team *parent, const char *const *settings)
{
    strata_team_options options = {.size = sizeof options, .settings = settings};
    strata_team *team;
    CHECK_OK(strata_team_dup(parent, &options, &team));
    return team;
}

strata_status talk_to_all(strata_team *team)
{
    enum { BLOCK = 20000 };
    size_t bytes = (size_t)strata_team_size(team) * BLOCK;
    char *data = memset(check_calloc(2, bytes), strata_team_rank(team), bytes);
    strata_status status = strata_alltoall(team, data, data + bytes, BLOCK, STRATA_BYTE);
    for (size_t i = 0; i < bytes && status == STRATA_OK; i++)
        CHECK_EQUAL(data[bytes + i], i / BLOCK);
    free(data);
    return status;
}

strata_status sum_ranks(strata_team *team, size_t count)
{
    int size = strata_team_size(team);
    int32_t *data = check_calloc(count, sizeof *data);
    for (size_t i = 0; i < count; i++)
        data[i] = strata_team_rank(team) + 1;
    strata_status status = strata_allreduce(team, data, data, count, STRATA_INT32, STRATA_SUM);
    for (size_t i = 0; i < count && status == STRATA_OK; i++)
        CHECK_EQUAL(data[i], size * (size + 1) / 2);
    free(data);
    return status;
}

void lose_rank(struct rank *self, int victim, double seconds)
{
    char name[32];
    snprintf(name, sizeof name, "rank %d on ", victim);
    rank_barrier(self);
    if (self->rank == victim)
        raise(SIGKILL);
    double since = seconds_now();
    CHECK_STATUS(sum_ranks(self->world, 1), STRATA_ERR_PEER_DIED);
    CHECK(seconds_now() - since < seconds * patience());
    CHECK_ERROR_SAYS(name);
    CHECK_EQUAL(strata_team_dead_rank(self->world), victim);
    CHECK_OK(sum_ranks(team_without(self, victim), 1000));
    rank_barrier(self);
    CHECK_STATUS(strata_finalize(self->world), STRATA_ERR_PEER_DIED);
    self->world = NULL;
}

strata_team *team_without(const struct rank *self, int absent)
{
    int ranks[JOB_MAX_RANKS];
    int count = 0;
    for (int rank = 0; rank < self->ranks; rank++)
        if (rank != absent)
            ranks[count++] = rank;
    strata_team *team;
    CHECK_OK(strata_team_create(self->world, ranks, count, 0, NULL, &team));
    return team;
}

strata_status test_until_done(strata_request *request)
{
    for (;;) {
        bool done;
        strata_status status = strata_test(request, &done);
        if (done)
            return status;
        sleep_for(0.001);
    }
}

bool has_other_users(void)
{
    return setresuid(-1, -1, OTHER_USER) == 0 && setresuid(-1, -1, 0) == 0;
}

static void transcribe(strata_log_level level, const char *message, void *context)
{
    struct transcript *transcript = context;
    int line = level == STRATA_LOG_WARNING ? transcript->lines++ : -1;
    if (line >= 0 && line < (int)COUNT_OF(transcript->text))
        snprintf(transcript->text[line], sizeof transcript->text[line], "%s", message);
}

void transcribe_to(struct transcript *transcript)
{
    strata_set_log_handler(transcribe, transcript);
}
