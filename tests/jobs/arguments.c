/* A bad or unsupported call gets its status and a sentence, touches nothing, and spoils nothing. */
#include "base/sized.h"
#include "support/job.h"
#include "support/trial.h"
#include "support/unit.h"

#include <stdio.h>
#include <string.h>

#define REFUSED(call) CHECK_STATUS(call, STRATA_ERR_ARGUMENT)

static int32_t in[16], out[16];

/* In each calling form. */
static void expect(strata_team *team, strata_call call, strata_status want)
{
    strata_request *request = NULL;
    memset(out, 0x5a, sizeof out);
    CHECK_STATUS(strata_run(team, &call), want);
    CHECK(strlen(strata_last_error()) > 10);
    CHECK_STATUS(strata_post(team, &call, &request), want);
    CHECK_STATUS(strata_prepare(team, &call, &request), want);
    CHECK(request == NULL);
    for (size_t i = 0; i < COUNT_OF(out); i++)
        CHECK_EQUAL(out[i], 0x5a5a5a5a);
}

static void check_usable(struct rank *self)
{
    trial_once(&(struct shape){1, STRATA_ALLREDUCE, STRATA_INT32, STRATA_SUM, .count = 3},
               self->world);
}

/* Changes one field of a good call. */
#define SPOILED(field, value)                                                                      \
    do {                                                                                           \
        strata_call spoiled = good;                                                                \
        spoiled.field = value;                                                                     \
        check_doing("%s with %s = %s", strata_collective_name(good.collective), #field, #value);   \
        expect(team, spoiled, STRATA_ERR_ARGUMENT);                                                \
    } while (0)

static void spoil_each_field(strata_team *team, strata_collective collective)
{
    static const size_t ones[] = {1, 1, 1}, vast[] = {SIZE_MAX / 2, SIZE_MAX / 2, SIZE_MAX / 2};
    bool has_in_blocks = collective == STRATA_SCATTERV || collective == STRATA_ALLTOALLV ||
                         collective == STRATA_REDUCE_SCATTERV;
    bool has_out_blocks = collective == STRATA_GATHERV || collective == STRATA_ALLGATHERV ||
                          collective == STRATA_ALLTOALLV;
    strata_call good = STRATA_CALL(collective, in, out, 1, STRATA_INT32, STRATA_SUM,
                                   .in_counts = ones, .out_counts = ones, .capacity = 3);
    SPOILED(size, 0);
    SPOILED(type, 0);
    SPOILED(type, 999);
    SPOILED(type, STRATA_SUM);
    SPOILED(type, STRATA_OPAQUE(0));
    SPOILED(type, STRATA_OPAQUE((UINT64_C(1) << 32) + 4));
    if (collective != STRATA_EXSCAN)
        SPOILED(out, NULL);
    if (collective != STRATA_BROADCAST)
        SPOILED(in, NULL);
    if (!has_in_blocks && !has_out_blocks)
        SPOILED(count, SIZE_MAX / 2);
    if (collective_reduces(collective)) {
        SPOILED(op, 0);
        SPOILED(op, 999);
        SPOILED(op, STRATA_INT32);
        SPOILED(op, 0x7fffffff);
    }
    if (collective_reduces(collective) && collective != STRATA_EXSCAN)
        SPOILED(out, STRATA_IN_PLACE);
    if (collective <= STRATA_REDUCE ||
        (collective >= STRATA_GATHER && collective <= STRATA_SCATTERV)) {
        for (int root = -4; root < 0; root++) /* MPI's special ranks */
            SPOILED(root, root);
        SPOILED(root, 3);
        if (collective != STRATA_BROADCAST)
            SPOILED(root, STRATA_ROOT_UNKNOWN);
    }
    if (has_in_blocks) {
        SPOILED(in_counts, NULL);
        SPOILED(in_counts, vast);
    }
    if (has_in_blocks && collective != STRATA_REDUCE_SCATTERV)
        SPOILED(in_offsets, vast);
    if (has_out_blocks) {
        SPOILED(out_counts, NULL);
        SPOILED(out_counts, vast);
        SPOILED(out_offsets, vast);
    }
    if (collective == STRATA_COLLECT || collective == STRATA_SCATTER)
        SPOILED(in, STRATA_IN_PLACE);
}

/* Only rank 0 errs, and the team goes on as if it had not. */
static void make_bad_calls(struct rank *self)
{
    for (strata_collective collective = STRATA_BROADCAST;
         self->rank == 0 && collective < TRIAL_COLLECTIVES; collective++)
        spoil_each_field(self->world, collective);
    check_doing("other bad calls");
    expect(self->world, STRATA_CALL((strata_collective)TRIAL_COLLECTIVES), STRATA_ERR_ARGUMENT);
    expect(self->world, (strata_call)STRATA_CALL_INIT, STRATA_ERR_ARGUMENT);
    if (self->rank == 1) {
        REFUSED(strata_reduce(self->world, STRATA_IN_PLACE, NULL, 1, STRATA_INT32, STRATA_SUM, 0));
        REFUSED(strata_gather(self->world, STRATA_IN_PLACE, NULL, 1, STRATA_INT32, 0));
        REFUSED(strata_scatter(self->world, NULL, STRATA_IN_PLACE, 1, STRATA_INT32, 0));
    }
    check_usable(self);
    /* The same once a good call of the shape has been seen, and may have been cached. */
    REFUSED(strata_allreduce(self->world, NULL, out, 3, STRATA_INT32, STRATA_SUM));
    REFUSED(strata_allreduce(self->world, in, NULL, 3, STRATA_INT32, STRATA_SUM));
    REFUSED(
        strata_allreduce(self->world, in, out, 3 + ((size_t)1 << 62), STRATA_INT32, STRATA_SUM));
    check_usable(self);
}

TEST(test_bad_calls)
{
    RUN_JOB(make_bad_calls, .ranks = 3);
    RUN_JOB(make_bad_calls, .layout = "2+1");
}

static void pass_null(struct rank *self)
{
    strata_call call = STRATA_CALL(STRATA_BARRIER);
    strata_team *team, *world = self->world;
    strata_request *request;
    bool done;
    char value[8];
    expect(NULL, call, STRATA_ERR_ARGUMENT);
    REFUSED(strata_barrier(NULL));
    REFUSED(strata_allreduce(NULL, in, out, 1, STRATA_INT32, STRATA_SUM));
    REFUSED(strata_broadcast(NULL, out, 1, STRATA_INT32, 0));
    REFUSED(strata_run(world, NULL));
    REFUSED(strata_post(world, NULL, &request));
    REFUSED(strata_post(world, &call, NULL));
    REFUSED(strata_prepare(world, &call, NULL));
    REFUSED(strata_start(NULL));
    REFUSED(strata_wait(NULL));
    REFUSED(strata_test(NULL, &done));
    CHECK_OK(strata_prepare(world, &call, &request));
    REFUSED(strata_test(request, NULL));
    REFUSED(strata_progress(NULL));
    REFUSED(strata_init(NULL, NULL));
    REFUSED(strata_init_hosted(NULL, NULL, &team));
    REFUSED(strata_team_dup(NULL, NULL, &team));
    REFUSED(strata_team_dup(world, NULL, NULL));
    REFUSED(strata_team_split(NULL, 0, 0, NULL, &team));
    REFUSED(strata_team_split_level(world, NULL, NULL, &team));
    REFUSED(strata_team_create(NULL, &self->rank, 1, 0, NULL, &team));
    REFUSED(strata_team_create(world, NULL, 1, 0, NULL, &team));
    REFUSED(strata_team_setting(NULL, "BANKS", value, sizeof value));
    REFUSED(strata_team_setting(world, NULL, value, sizeof value));
    REFUSED(strata_team_setting(world, "BANKS", NULL, sizeof value));
    CHECK_OK(strata_request_free(NULL));
    CHECK_OK(strata_team_free(NULL));
    CHECK_OK(strata_finalize(NULL));
    CHECK_EQUAL(strata_team_rank(NULL), -1);
    CHECK_EQUAL(strata_team_size(NULL), -1);
    CHECK_EQUAL(strata_team_nodes(NULL), -1);
    CHECK_EQUAL(strata_team_world_rank(NULL, 0), -1);
    CHECK(strcmp(strata_team_algorithm(NULL), "none") == 0);
    check_usable(self);
}

TEST(test_null_handles) { RUN_JOB(pass_null, .ranks = 2); }

static void misuse_teams(struct rank *self)
{
    strata_team *team, *world = self->world;
    int me = self->rank;
    REFUSED(strata_team_create(world, (const int[]){me}, 0, 0, NULL, &team));
    REFUSED(strata_team_create(world, (const int[]){me, me}, 2, 0, NULL, &team));
    REFUSED(strata_team_create(world, (const int[]){me, 2}, 2, 0, NULL, &team));
    REFUSED(strata_team_create(world, (const int[]){me, -1}, 2, 0, NULL, &team));
    REFUSED(strata_team_create(world, (const int[]){1 - me}, 1, 0, NULL, &team));
    REFUSED(strata_team_dup(world, &(strata_team_options){0}, &team));
    REFUSED(strata_team_free(world));
    CHECK_OK(strata_team_dup(world, NULL, &team));
    REFUSED(strata_finalize(team));
    CHECK_OK(strata_barrier(team));

    strata_host hosts[] = {self->host, self->host, self->host, self->host, self->host};
    hosts[0].size = 0;
    hosts[1].rank = -1;
    hosts[2].rank = self->ranks;
    hosts[3].ranks = 0;
    hosts[4].allgather = NULL;
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        REFUSED(strata_init_hosted(&hosts[i], NULL, &team));
    check_usable(self);
}

TEST(test_bad_teams_and_hosts) { RUN_JOB(misuse_teams, .ranks = 2); }

/* A program built with a later header passes a longer descriptor. */
static void pass_a_longer_call(struct rank *self)
{
    struct {
        strata_call call;
        uint64_t later_field;
    } longer = {STRATA_CALL(STRATA_BARRIER), 0};
    longer.call.size = sizeof longer;
    CHECK_OK(strata_run(self->world, &longer.call));
    longer.later_field = 1;
    REFUSED(strata_run(self->world, &longer.call));
    check_usable(self);
}

TEST(test_descriptors_can_grow) { RUN_JOB(pass_a_longer_call, .ranks = 2); }

TEST(test_a_later_library_takes_a_shorter_descriptor)
{
    struct {
        strata_call call;
        uint64_t later_field;
    } given = {STRATA_CALL(STRATA_BROADCAST, .count = 7), 1}, later = {.later_field = 2};
    assert_int_equal(sized_copy(&later, sizeof later, &given, FIRST_SIZE_strata_call, "call"),
                     STRATA_OK);
    assert_int_equal(later.call.count, 7);
    assert_int_equal(later.later_field, 0);
}

static void ask_too_much(struct rank *self)
{
    static const struct {
        strata_collective collective;
        strata_type type;
        strata_op op;
    } calls[] = {
        {STRATA_ALLREDUCE, STRATA_FLOAT32, STRATA_BIT_AND},
        {STRATA_REDUCE, STRATA_BYTE, STRATA_SUM},
        {STRATA_ALLREDUCE, STRATA_COMPLEX_FLOAT32, STRATA_MAX},
        {STRATA_REDUCE_SCATTER, STRATA_INT32, STRATA_MINLOC},
        {STRATA_ALLREDUCE, STRATA_INT32, STRATA_AVERAGE},
        {STRATA_SCAN, STRATA_FLOAT64, STRATA_AVERAGE},
        {STRATA_EXSCAN, STRATA_FLOAT64, STRATA_AVERAGE},
        {STRATA_ALLREDUCE, STRATA_OPAQUE(4), STRATA_SUM},
        {STRATA_ALLREDUCE, STRATA_OPAQUE(16385), OP_USER_COMMUTATIVE},
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        check_doing("unsupported call %zu", i);
        expect(self->world,
               STRATA_CALL(calls[i].collective, in, out, 1, calls[i].type,
                           reference_handle(calls[i].op)),
               STRATA_ERR_UNSUPPORTED);
    }
    check_usable(self);
}

static void post_what_cannot_fit(struct rank *self)
{
    static const size_t counts[JOB_MAX_RANKS];
    strata_request *request;
    strata_call call = STRATA_CALL(STRATA_ALLTOALLV, .type = STRATA_BYTE, .in_counts = counts,
                                   .out_counts = counts);
    CHECK_STATUS(strata_post(self->world, &call, &request), STRATA_ERR_UNSUPPORTED);
    CHECK_OK(strata_barrier(self->world));
}

TEST(test_unsupported_on_every_rank)
{
    RUN_JOB(post_what_cannot_fit, .ranks = 17,
            .settings =
                SETTINGS("ALLTOALL_ALGORITHM=bruck", "BUFFER_SIZE=256", "BUFFERS_PER_BANK=1"));
    RUN_JOB(ask_too_much, .ranks = 1);
    RUN_JOB(ask_too_much, .layout = "2+1");
}

static void exchange_despite_the_rule(struct rank *self)
{
    trial_once(&(struct shape){1, STRATA_ALLTOALL, STRATA_BYTE, .count = 3}, self->world);
    CHECK(strcmp(strata_team_algorithm(self->world), "direct") == 0);
}

TEST(test_a_tuning_rule_that_cannot_fit_is_passed_over)
{
    char setting[64];
    FILE *file = tmpfile();
    assert_non_null(file);
    fputs("[tuning]\nversion = 1\n[alltoall]\nalgorithm = bruck\n", file);
    assert_int_equal(fflush(file), 0);
    snprintf(setting, sizeof setting, "TUNING=/proc/self/fd/%d", fileno(file));
    RUN_JOB(exchange_despite_the_rule, .ranks = 17,
            .settings = SETTINGS(setting, "BUFFER_SIZE=256", "BUFFERS_PER_BANK=1"));
    fclose(file);
}

static void collect_into_too_little(struct rank *self)
{
    size_t counts[3];
    memset(out, 0, sizeof out);
    in[0] = 1;
    REFUSED(strata_collect(self->world, in, self->rank + 1, out, self->rank == 2 ? 5 : 6, counts,
                           STRATA_INT32));
    CHECK(counts[0] == 1 && counts[1] == 2 && counts[2] == 3);
    CHECK_EQUAL(out[0], 0);
    check_usable(self);
}

TEST(test_collect_without_room_on_one_rank) { RUN_JOB(collect_into_too_little, .layout = "2+1"); }

TEST_MAIN(cmocka_unit_test(test_bad_calls), cmocka_unit_test(test_null_handles),
          cmocka_unit_test(test_bad_teams_and_hosts), cmocka_unit_test(test_descriptors_can_grow),
          cmocka_unit_test(test_a_later_library_takes_a_shorter_descriptor),
          cmocka_unit_test(test_unsupported_on_every_rank),
          cmocka_unit_test(test_a_tuning_rule_that_cannot_fit_is_passed_over),
          cmocka_unit_test(test_collect_without_room_on_one_rank))
