#include "fault.h"

#include <stdio.h>
#include <stdlib.h>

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

strata_team *dup_with(strata_team *parent, const char *const *settings)
{
    strata_team_options options = {.size = sizeof options, .settings = settings};
    strata_team *team;
    CHECK_OK(strata_team_dup(parent, &options, &team));
    return team;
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
