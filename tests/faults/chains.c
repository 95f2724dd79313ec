/* Ranks that wait for ranks that wait: a warning names the head of the chain, once. */
#include "fault.h"
#include "support/unit.h"

#include <stdio.h>
#include <string.h>

/* Of the world's ranks a and b. */
static strata_team *pair_of(const struct rank *self, int a, int b, uint64_t tag,
                            const char *setting)
{
    strata_team_options options = {.size = sizeof options, .settings = SETTINGS(setting)};
    strata_team *team = NULL;
    if (self->rank == a || self->rank == b)
        CHECK_OK(strata_team_derive(self->world, (int[]){a, b}, 2, tag, &options, &team));
    return team;
}

static void await_warning(const struct transcript *transcript, const char *words)
{
    for (;; sleep_for(0.005))
        for (int line = 0; line < transcript->lines; line++)
            if (strstr(transcript->text[line], words))
                return;
}

/* Each rank waits for the next, and the last computes. */
static void wait_in_line(struct rank *self)
{
    struct transcript *transcript = self->shared;
    int last = self->ranks - 1;
    strata_team *ahead =
        self->rank < last ? pair_of(self, self->rank, self->rank + 1, 0, "WARN_AFTER=1s") : NULL;
    strata_team *behind =
        self->rank > 0 ? pair_of(self, self->rank - 1, self->rank, 0, "WARN_AFTER=1s") : NULL;
    transcribe_to(transcript);
    rank_barrier(self);
    if (ahead) {
        CHECK_OK(strata_barrier(ahead));
    } else {
        await_warning(transcript, "has waited");
        sleep_for(0.2);
    }
    if (behind)
        CHECK_OK(strata_barrier(behind));
    rank_barrier(self);
    check_doing("%s", transcript->text[0]);
    CHECK(transcript->lines <= 2);
    for (int line = 0; line < transcript->lines; line++)
        CHECK(strstr(strchr(transcript->text[line], ';'), "world rank 3"));
}

TEST(test_the_head_of_the_chain)
{
    RUN_JOB(wait_in_line, .ranks = 4);
    RUN_JOB(wait_in_line, .layout = "1+2+1");
}

/* The rank in the middle would never warn, and has no timeout. */
static void time_out_behind_another(struct rank *self)
{
    strata_team *first = pair_of(self, 0, 1, 0, "TIMEOUT=1s");
    strata_team *second = pair_of(self, 1, 2, 0, "WARN_AFTER=never");
    rank_barrier(self);
    if (self->rank == 0) {
        CHECK_STATUS(strata_barrier(first), STRATA_ERR_TIMEOUT);
        CHECK_ERROR_SAYS("; held up by world rank 2 on ");
    }
    if (self->rank != 1)
        while (self->rank == 2 && !*(_Atomic bool *)self->shared)
            sleep_for(0.005);
    if (self->rank == 0)
        *(_Atomic bool *)self->shared = true;
    else
        CHECK_OK(strata_barrier(second));
}

TEST(test_a_timeout_names_the_head)
{
    RUN_JOB(time_out_behind_another, .ranks = 3);
    RUN_JOB(time_out_behind_another, .layout = "1+2");
}

static void be_late_for_many(struct rank *self)
{
    enum { TEAMS = 200 };
    struct transcript *transcript = self->shared;
    strata_request *requests[TEAMS];
    transcribe_to(transcript);
    if (self->rank == 1) {
        await_warning(transcript, "rank 1 on ");
        sleep_for(0.1);
    }
    for (uint64_t i = 0; i < TEAMS; i++)
        CHECK_OK(strata_post(pair_of(self, 0, 1, i, "WARN_AFTER=0.3s"),
                             &STRATA_CALL(STRATA_BARRIER), &requests[i]));
    for (int i = 0; i < TEAMS; i++)
        CHECK_OK(strata_request_free(requests[i]));
    CHECK(transcript->lines <= 4);
}

TEST(test_one_straggler_in_many_teams)
{
    RUN_JOB(be_late_for_many, .ranks = 2);
    RUN_JOB(be_late_for_many, .layout = "2x1");
}

/* Rank 0 counts on finishing all its broadcasts before the barrier, in which rank 1 waits first. */
static void run_too_far_ahead(struct rank *self)
{
    struct transcript *transcript = self->shared;
    strata_team *data = pair_of(self, 0, 1, 0, "WARN_AFTER=0.7s");
    strata_team *control = pair_of(self, 0, 1, 1, "WARN_AFTER=0.7s");
    strata_request *barrier = NULL;
    transcribe_to(transcript);
    if (self->rank == 1) {
        CHECK_OK(strata_post(control, &STRATA_CALL(STRATA_BARRIER), &barrier));
        for (bool told = false; !told; sleep_for(0.001)) {
            CHECK_OK(strata_progress(control));
            for (int line = 0; line < transcript->lines; line++)
                told |= strstr(transcript->text[line],
                               "; ranks are waiting for each other; this rank "
                               "has run as far ahead of rank 1 as Strata allows") != NULL;
        }
    }
    for (int i = 0; i < 1000; i++)
        CHECK_OK(strata_broadcast(data, &i, 1, STRATA_INT32, 0));
    CHECK_OK(barrier ? strata_request_free(barrier) : strata_barrier(control));
}

TEST(test_a_deadlock_from_running_ahead)
{
    RUN_JOB(run_too_far_ahead, .ranks = 2);
    RUN_JOB(run_too_far_ahead, .layout = "2x1");
}

/* Rank 1 answers for itself, as it waits for rank 2 meanwhile, long enough to be asked for a loss
 * probe. But it has yet to derive the team. */
static void derive_late(struct rank *self)
{
    strata_team *other = pair_of(self, 1, 2, 0, NULL);
    if (self->rank == 2)
        sleep_for(1.3);
    if (other)
        CHECK_OK(strata_barrier(other));
    if (self->rank < 2)
        CHECK_OK(sum_ranks(pair_of(self, 0, 1, 0, NULL), 1));
}

/* It frees the team without making the call, and then many more. */
static void free_early(struct rank *self)
{
    strata_team *team = pair_of(self, 0, 1, 0, NULL);
    for (uint64_t tag = 1; self->rank == 1 && tag < 100; tag++) {
        CHECK_OK(strata_team_free(team));
        team = pair_of(self, 0, 1, tag, NULL);
    }
    if (self->rank == 0) {
        CHECK_STATUS(sum_ranks(team, 1), STRATA_ERR_MISMATCH);
        CHECK_ERROR_SAYS("call 1: rank 0 called allreduce(1 x int32, sum), rank 1 freed the team");
    }
    CHECK_OK(strata_barrier(self->world));
}

TEST(test_not_yet_is_not_freed)
{
    RUN_JOB(derive_late, .layout = "3x1");
    RUN_JOB(free_early, .layout = "2x1");
    RUN_JOB(free_early, .ranks = 2);
}

TEST_MAIN(cmocka_unit_test(test_the_head_of_the_chain),
          cmocka_unit_test(test_a_timeout_names_the_head),
          cmocka_unit_test(test_one_straggler_in_many_teams),
          cmocka_unit_test(test_a_deadlock_from_running_ahead),
          cmocka_unit_test(test_not_yet_is_not_freed))
