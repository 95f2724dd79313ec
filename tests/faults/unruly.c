/* The real executor over a transport that holds transfers back, starts them in any order, and can
 * refuse one for good. The linker puts it between the library and its real transport. */
#include "fault.h"
#include "ofi/ofi.h"
#include "support/dice.h"
#include "support/trial.h"
#include "support/unit.h"

#include <errno.h>

enum { MOST_HELD = 4096, CALLS = 60 };

static struct held {
    struct ofi_transfer *transfer;
    bool sends;
    uint64_t tag;
    void *data;
    size_t bytes;
    double until;
} held[MOST_HELD];
static int held_count;
static long overtakings;
static int refusal_countdown;
static struct dice dice;

__typeof__(ofi_send) __real_ofi_send, __wrap_ofi_send;
__typeof__(ofi_receive) __real_ofi_receive, __wrap_ofi_receive;
__typeof__(ofi_progress) __real_ofi_progress, __wrap_ofi_progress;
__typeof__(ofi_cancel) __real_ofi_cancel, __wrap_ofi_cancel;

static void hold(int peer, struct held transfer)
{
    *transfer.transfer =
        (struct ofi_transfer){.peer = peer, .tag = transfer.tag, .sends = transfer.sends};
    if (refusal_countdown > 0 && --refusal_countdown == 0) {
        transfer.transfer->error = EPERM;
        transfer.transfer->state = OFI_FAILED;
        return;
    }
    CHECK(held_count < MOST_HELD);
    transfer.until = seconds_now() + (dice_one_in(&dice, 50) ? 3e-3 : 0);
    held[held_count++] = transfer;
}

void __wrap_ofi_send(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int peer,
                     uint64_t tag, const void *data, size_t bytes)
{
    (void)endpoint;
    hold(peer, (struct held){transfer, true, tag, (void *)data, bytes, 0});
}

void __wrap_ofi_receive(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int peer,
                        uint64_t tag, void *data, size_t bytes)
{
    (void)endpoint;
    hold(peer, (struct held){transfer, false, tag, data, bytes, 0});
}

bool __wrap_ofi_progress(struct ofi_endpoint *endpoint)
{
    int index = (int)dice_below(&dice, (size_t)held_count);
    struct held next = held[index];
    if (held_count > 0 && seconds_now() >= next.until) {
        overtakings += index > 0;
        held[index] = held[--held_count];
        if (next.sends)
            __real_ofi_send(endpoint, next.transfer, next.transfer->peer, next.tag, next.data,
                            next.bytes);
        else
            __real_ofi_receive(endpoint, next.transfer, next.transfer->peer, next.tag, next.data,
                               next.bytes);
    }
    return __real_ofi_progress(endpoint);
}

void __wrap_ofi_cancel(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, double since)
{
    for (int i = 0; i < held_count; i++)
        if (held[i].transfer == transfer) {
            held[i] = held[--held_count];
            return;
        }
    __real_ofi_cancel(endpoint, transfer, since);
}

/* Two teams at once, in many fragments. Their numbers start just below the wrap. */
static void run_calls(struct rank *self)
{
    strata_team *other = dup_with(self->world, NULL);
    dice = dice_for((uint64_t)self->ranks, (uint64_t)self->rank);
    for (uint64_t call = 0; call < CALLS; call++) {
        uint64_t seed = (uint64_t)self->ranks * 1000 + call;
        struct shape posted = shape_draw_of(call % TRIAL_COLLECTIVES, seed, self->ranks, 20000);
        struct shape blocking = shape_draw(~seed, self->ranks, 20000);
        struct trial *trial = trial_open(&posted, other);
        strata_request *request;
        CHECK_OK(trial_post(trial, &request));
        trial_once(&blocking, self->world);
        CHECK_OK(strata_wait(request));
        CHECK_OK(strata_request_free(request));
        trial_check(trial);
        trial_close(trial);
        CHECK_EQUAL(held_count, 0);
    }
    CHECK(self->rank != 0 || overtakings > CALLS);
}

TEST(test_delays_and_reordering)
{
    RUN_JOB(run_calls, .layout = "3x1", .settings = SETTINGS("FRAGMENT=1K", "DEPTH=8"));
    RUN_JOB(run_calls, .layout = "2+1+2", .settings = SETTINGS("BUFFER_SIZE=1K", "BANKS=1"));
}

static void be_refused(struct rank *self)
{
    strata_team *team = dup_with(self->world, NULL);
    refusal_countdown = self->rank == 2 ? 7 : 0;
    strata_status status;
    do
        status = sum_ranks(team, 10000);
    while (status == STRATA_OK);
    CHECK_STATUS(status, STRATA_ERR_NETWORK);
    CHECK_ERROR_SAYS("a transfer with world rank ");
    CHECK_ERROR_SAYS(self->rank == 2 ? "not permitted" : "rank 2 on ");
    CHECK_EQUAL(held_count, 0);
    CHECK_OK(sum_ranks(self->world, 10000));
}

TEST(test_a_refusal_fails_one_team) { RUN_JOB(be_refused, .layout = "2+1"); }

TEST_MAIN(cmocka_unit_test(test_delays_and_reordering),
          cmocka_unit_test(test_a_refusal_fails_one_team))
