/* The promises of ofi.h, between processes, on one real provider.
 *
 *   test_transfers [PROVIDER [TEST_PATTERN]] */
#include "net.h"

#include "base/util.h"
#include "ofi/endpoint.h"
#include "support/unit.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BIG = OFI_MAX_MESSAGE_BYTES, FLOOD = 8 /* so many BIG messages overfill any socket */ };

static bool plain_tcp;

static void all_sizes(struct rank *self)
{
    static const size_t sizes[] = {0, 1, 128, 129, 8999, 16384, 16385, 65536, 300001, BIG};
    struct ofi_endpoint *endpoint = net_open(self, false);
    int next = (self->rank + 1) % self->ranks;
    int previous = (self->rank + self->ranks - 1) % self->ranks;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct message *send = net_send(endpoint, next, UINT64_MAX - i, sizes[i]);
        net_finish(endpoint, net_receive(endpoint, previous, UINT64_MAX - i, sizes[i]));
        net_finish(endpoint, send);
    }
    net_close(self, endpoint);
}

TEST(every_size_goes_round_a_ring) { RUN_NET(all_sizes, .ranks = 3); }
static void dial_everyone(struct rank *self)
{
    static struct message *messages[JOB_MAX_RANKS][2];
    struct ofi_endpoint *endpoint = net_open(self, false);
    for (int peer = 0; peer < self->ranks; peer++) {
        messages[peer][0] = net_send(endpoint, peer, self->rank, 8);
        messages[peer][1] = net_receive(endpoint, peer, peer, 8);
    }
    for (int i = 0; i < 2 * self->ranks; i++)
        net_finish(endpoint, messages[i / 2][i % 2]);
    net_close(self, endpoint);
}

TEST(all_ranks_can_dial_each_other_at_once) { RUN_NET(dial_everyone, .ranks = 8); }
TEST(a_rank_can_send_to_itself) { RUN_NET(all_sizes, .ranks = 1); }

static void single_bits(struct rank *self)
{
    struct ofi_endpoint *endpoint = net_open(self, false);
    if (self->context)
        endpoint->tag_mask = *(uint64_t *)self->context;
    struct message *sends[64];
    for (int bit = 0; bit < 64; bit++) {
        /* Four spare bits cannot tell twenty apart. */
        uint64_t low = self->context && bit >= 48 ? 3 * (uint64_t)bit : 0;
        sends[bit] = net_send(endpoint, !self->rank, UINT64_C(1) << bit | low, 8);
    }
    for (int bit = 63; bit >= 0; bit--)
        net_finish(endpoint, net_receive(endpoint, !self->rank, sends[bit]->tag, 8));
    for (int bit = 0; bit < 64; bit++)
        net_finish(endpoint, sends[bit]);
    net_close(self, endpoint);
}

TEST(every_tag_bit_counts) { RUN_NET(single_bits, .ranks = 2); }
TEST(tags_fold_into_48_bits)
{
    RUN_NET(single_bits, .ranks = 2, .context = &(uint64_t){UINT64_MAX >> 16});
}

static void last_first(struct rank *self)
{
    static const size_t sizes[] = {8, 200, 5000, 70000, 1 << 20};
    enum { COUNT = 200 };
    struct ofi_endpoint *endpoint = net_open(self, false);
    struct message *sends[COUNT];
    for (int i = 0; i < COUNT; i++)
        sends[i] = net_send(endpoint, !self->rank, i, sizes[i % (i < 40 ? 5 : 3)]);
    for (int i = COUNT - 1; i >= 0; i--)
        net_finish(endpoint, net_receive(endpoint, !self->rank, i, sends[i]->bytes));
    for (int i = 0; i < COUNT; i++)
        net_finish(endpoint, sends[i]);
    net_close(self, endpoint);
}

TEST(a_matched_pair_passes_unmatched_messages) { RUN_NET(last_first, .ranks = 2); }

static void busy_while_blocked(struct rank *self)
{
    struct ofi_endpoint *endpoint = net_open(self, false);
    if (self->rank == 0) {
        struct message *first = net_send(endpoint, 1, 1, 100000);
        net_finish(endpoint, net_send(endpoint, 1, 2, 8));
        net_finish(endpoint, first);
    } else {
        struct message *second = net_receive(endpoint, 0, 2, 8);
        while (ofi_state(&second->transfer) == OFI_PENDING)
            net_exchange(endpoint, 1, 3);
        net_finish(endpoint, second);
        net_finish(endpoint, net_receive(endpoint, 0, 1, 100000));
    }
    net_close(self, endpoint);
}

TEST(other_traffic_does_not_hide_a_blocked_pair) { RUN_NET(busy_while_blocked, .ranks = 2); }

static void thousands(struct rank *self)
{
    enum { COUNT = 3000 };
    static struct message *messages[COUNT][2];
    struct ofi_endpoint *endpoint = net_open(self, false);
    for (int i = 0; i < COUNT; i++) {
        messages[i][0] = net_receive(endpoint, !self->rank, i, i % 300);
        messages[i][1] = net_send(endpoint, !self->rank, i, i % 300);
    }
    for (int i = 0; i < 2 * COUNT; i++)
        net_finish(endpoint, messages[i / 2][i % 2]);
    net_close(self, endpoint);
}

TEST(more_than_the_provider_takes_is_queued) { RUN_NET(thousands, .ranks = 2); }

/* Rank 0 fills the socket while rank 1 is not reading, and stops polling at the first send that is
 * not done. All the ones before it must then arrive. */
static void fill_then_leave(struct rank *self)
{
    enum { BYTES = 4000, MOST = 4000, POLLS = 200 };
    struct ofi_endpoint *endpoint = net_open(self, false);
    int *done = (int *)self->shared + 1;
    struct message *stuck = NULL;
    net_exchange(endpoint, !self->rank, MOST);
    net_barrier(self, endpoint);
    rank_barrier(self);
    while (self->rank == 0 && !stuck && *done < MOST) {
        stuck = net_send(endpoint, 1, *done, BYTES);
        for (int i = 0; i < POLLS && ofi_state(&stuck->transfer) == OFI_PENDING; i++)
            ofi_progress(endpoint);
        if (ofi_state(&stuck->transfer) == OFI_DONE) {
            free(stuck);
            stuck = NULL;
            ++*done;
        }
    }
    rank_barrier(self);
    CHECK(*done > 0 || !plain_tcp);
    for (int i = 0; self->rank == 1 && i < *done; i++)
        net_finish(endpoint, net_receive(endpoint, 0, i, BYTES));
    rank_barrier(self);
    if (self->rank == 1 && *done < MOST)
        net_finish(endpoint, net_receive(endpoint, 0, *done, BYTES));
    if (stuck)
        net_finish(endpoint, stuck);
    net_close(self, endpoint);
}

TEST(a_send_that_is_done_needs_no_further_call) { RUN_NET(fill_then_leave, .ranks = 2); }

/* Rank 1 polls after rank 0 has closed, and only then asks for what it sent. Rank 0 leaves a
 * message unread. */
static void send_then_close(struct rank *self)
{
    struct ofi_endpoint *endpoint = net_open(self, false);
    const size_t *sizes = self->context;
    net_exchange(endpoint, !self->rank, 100);
    net_barrier(self, endpoint);
    for (int i = 0; self->rank == 0 && sizes[i]; i++)
        net_finish(endpoint, net_send(endpoint, 1, i, sizes[i]));
    if (plain_tcp) {
        rank_barrier(self);
        if (self->rank == 1)
            net_finish(endpoint, net_send(endpoint, 0, 101, 8));
        rank_barrier(self);
    }
    if (self->rank == 0)
        ofi_close(endpoint);
    else
        net_poll_for(endpoint, 0.05);
    for (int i = 0; self->rank == 1 && sizes[i]; i++)
        net_finish(endpoint, net_receive(endpoint, 0, i, sizes[i]));
    if (self->rank == 1)
        ofi_close(endpoint);
}

TEST(messages_outlive_their_senders_endpoint)
{
    RUN_NET(send_then_close, .ranks = 2, .context = (size_t[]){8, 8, 0});
    RUN_NET(send_then_close, .ranks = 2, .context = (size_t[]){8, 1000, 8, 0});
}

static void wrong_length(struct rank *self)
{
    struct ofi_endpoint *endpoint = net_open(self, false);
    net_exchange(endpoint, !self->rank, 0);
    net_barrier(self, endpoint);
    struct message *message = self->rank ? net_receive(endpoint, 0, 1, 100)
                                         : net_send(endpoint, 1, 1, *(size_t *)self->context);
    enum ofi_state state = net_wait(endpoint, message);
    if (self->rank == 1) {
        CHECK_EQUAL(state, OFI_FAILED);
        CHECK(strstr(ofi_failure(&message->transfer), "wrong length"));
    }
    free(message);
    net_close(self, endpoint);
}

TEST(a_short_message_fails) { RUN_NET(wrong_length, .ranks = 2, .context = &(size_t){99}); }
TEST(a_long_message_fails) { RUN_NET(wrong_length, .ranks = 2, .context = &(size_t){101}); }

struct lane {
    struct ofi_endpoint *endpoint;
    int peer, index;
    pthread_t thread;
};

static void *run_lane(void *context)
{
    const struct lane *lane = context;
    for (uint64_t i = 0; i < 100; i++)
        net_exchange(lane->endpoint, lane->peer, i * 4 + lane->index);
    return NULL;
}

static void four_threads(struct rank *self)
{
    struct ofi_endpoint *endpoint = net_open(self, true);
    struct lane lanes[4];
    for (int i = 0; i < 4; i++) {
        lanes[i] = (struct lane){.endpoint = endpoint, .peer = !self->rank, .index = i};
        CHECK_EQUAL(pthread_create(&lanes[i].thread, NULL, run_lane, &lanes[i]), 0);
    }
    for (int i = 0; i < 4; i++)
        pthread_join(lanes[i].thread, NULL);
    net_close(self, endpoint);
}

TEST(threads_share_the_endpoint) { RUN_NET(four_threads, .ranks = 2); }

/* ---- Abandoning ---- */

/* Any later touch of the message then crashes, or shows under a sanitizer. */
static void abandon(struct ofi_endpoint *endpoint, struct message *message)
{
    check_doing("abandoning tag %#llx", (unsigned long long)message->tag);
    ofi_abandon(endpoint, &message->transfer);
    CHECK(ofi_state(&message->transfer) != OFI_PENDING);
    memset(message, 0xff, sizeof *message);
    free(message);
}

static void abandon_unmatched(struct rank *self)
{
    struct ofi_endpoint *endpoint = net_open(self, false);
    abandon(endpoint, net_receive(endpoint, !self->rank, 1, 64));
    net_barrier(self, endpoint);
    net_exchange(endpoint, !self->rank, 1);
    net_close(self, endpoint);
}

TEST(an_abandoned_receive_takes_no_message) { RUN_NET(abandon_unmatched, .ranks = 2); }

static void outlive_rank_2(struct rank *self)
{
    struct ofi_endpoint *endpoint = net_open(self, false);
    if (self->rank == 2)
        raise(SIGKILL);
    rank_barrier(self);
    struct message *lost = net_send(endpoint, 2, 1 + self->rank, 8);
    net_poll_for(endpoint, 0.05);
    net_exchange(endpoint, !self->rank, 0);
    CHECK(ofi_state(&lost->transfer) != OFI_DONE);
    rank_barrier(self);
    abandon(endpoint, lost);
    ofi_close(endpoint);
}

TEST(a_dead_peer_holds_up_nobody_else) { RUN_NET(outlive_rank_2, .ranks = 3, .dying = 1 << 2); }

/* Ranks 0 and 1 flood each other, and rank 1 stops polling half-way through a message. */
static void stick_half_way(struct rank *self, struct ofi_endpoint *endpoint,
                           struct message *flood[FLOOD], bool zero_sends)
{
    for (int i = 0; i < FLOOD && self->rank < 2; i++)
        flood[i] = (self->rank == 0) == zero_sends ? net_send(endpoint, !self->rank, i, BIG)
                   : self->rank == 0               ? net_receive(endpoint, 1, i, BIG)
                                                   : NULL;
    rank_barrier(self);
    if (self->rank == 0)
        net_poll_for(endpoint, 0.05);
}

struct stuck_case {
    bool sends, dials, dies; /* rank 0 sends, rank 0 dialled, rank 1 dies */
};

static void abandon_stuck(struct rank *self)
{
    const struct stuck_case *stuck = self->context;
    struct ofi_endpoint *endpoint = net_open(self, false);
    struct message *flood[FLOOD] = {0};
    if (self->rank < 2)
        net_finish(endpoint, (self->rank == 0) == stuck->dials
                                 ? net_send(endpoint, !self->rank, 100, 8)
                                 : net_receive(endpoint, !self->rank, 100, 8));
    if (self->rank != 1)
        net_exchange(endpoint, 2 - self->rank, 101);
    net_barrier(self, endpoint);
    rank_barrier(self);
    stick_half_way(self, endpoint, flood, stuck->sends);
    if (self->rank == 1 && stuck->dies)
        raise(SIGKILL);

    struct message *bystander = self->rank == 0 ? net_receive(endpoint, 2, 102, 8) : NULL;
    CHECK(self->rank != 0 || stuck->dies || ofi_state(&flood[FLOOD - 1]->transfer) == OFI_PENDING);
    for (int i = 0; i < FLOOD && self->rank == 0; i++)
        abandon(endpoint, flood[i]);
    rank_barrier(self);

    if (bystander && plain_tcp)
        net_finish(endpoint, bystander);
    else if (bystander)
        abandon(endpoint, bystander);
    if (self->rank == 2 && plain_tcp)
        net_finish(endpoint, net_send(endpoint, 0, 102, 8));
    for (int i = 0; i < FLOOD && self->rank == 1 && flood[i]; i++)
        abandon(endpoint, flood[i]);
    if (self->rank < 2 && plain_tcp && !stuck->dies) {
        net_exchange(endpoint, !self->rank, 103); /* over a new connection */
        atomic_fetch_add((atomic_int *)self->shared + 1, 1);
        while (atomic_load((atomic_int *)self->shared + 1) < 2)
            ofi_progress(endpoint);
    }
    rank_barrier(self);
    ofi_close(endpoint);
}

/* Rank 1 dies while rank 0's provider has read part of a message that nobody has asked for. */
static void die_unexpectedly(struct rank *self)
{
    struct ofi_endpoint *endpoint = net_open(self, false);
    if (self->rank < 2)
        net_exchange(endpoint, !self->rank, 100);
    net_barrier(self, endpoint);
    rank_barrier(self);
    if (self->rank == 1) {
        setsockopt(endpoint->peers[0]->connection.socket, SOL_SOCKET, SO_SNDBUF, &(int){65536},
                   sizeof(int));
        net_send(endpoint, 0, 0, BIG);
    }
    rank_barrier(self);
    if (self->rank == 1)
        raise(SIGKILL);
    rank_barrier(self);
    net_poll_for(endpoint, 0.01);
    struct message *cut = self->rank == 0 ? net_receive(endpoint, 1, 0, BIG) : NULL;
    for (int round = 0; round < 20; round++)
        net_exchange(endpoint, 2 - self->rank, 200 + round);
    rank_barrier(self);
    if (cut) {
        CHECK(ofi_state(&cut->transfer) != OFI_DONE);
        abandon(endpoint, cut);
    }
    ofi_close(endpoint);
}

TEST(death_in_an_unexpected_message)
{
    if (!plain_tcp)
        skip();
    RUN_NET(die_unexpectedly, .ranks = 3, .dying = 1 << 1);
}

#define RUN_STUCK(...)                                                                             \
    struct stuck_case stuck = {__VA_ARGS__};                                                       \
    RUN_NET(abandon_stuck, .ranks = 3, .context = &stuck, .dying = stuck.dies << 1)

TEST(stuck_send_on_a_dialled_socket) { RUN_STUCK(.sends = true, .dials = true); }
TEST(stuck_send_on_an_accepted_socket) { RUN_STUCK(.sends = true); }
TEST(stuck_receive) { RUN_STUCK(.sends = false); }
TEST(stuck_send_to_the_dead) { RUN_STUCK(.sends = true, .dies = true); }
TEST(stuck_receive_from_the_dead) { RUN_STUCK(.dials = true, .dies = true); }

int main(int argc, char **argv)
{
    struct ofi_endpoint *endpoint = NULL;
    struct ofi_address address;
    net_provider = argc > 1 ? argv[1] : "";
    if (net_open_alone(net_provider, "", &endpoint, &address) != STRATA_OK) {
        printf("%s\n", strata_last_error());
        return *net_provider && *net_provider != ':' ? 77 : 1;
    }
    printf("provider %s, libfabric %u.%u\n", ofi_describe(endpoint)->provider,
           FI_MAJOR(endpoint->provider.info->fabric_attr->prov_version) / 100,
           FI_MAJOR(endpoint->provider.info->fabric_attr->prov_version) % 100);
    fflush(stdout);
    plain_tcp = endpoint->provider.tcp;
    ofi_close(endpoint);

    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_size_goes_round_a_ring),
        cmocka_unit_test(all_ranks_can_dial_each_other_at_once),
        cmocka_unit_test(a_rank_can_send_to_itself),
        cmocka_unit_test(every_tag_bit_counts),
        cmocka_unit_test(tags_fold_into_48_bits),
        cmocka_unit_test(a_matched_pair_passes_unmatched_messages),
        cmocka_unit_test(other_traffic_does_not_hide_a_blocked_pair),
        cmocka_unit_test(more_than_the_provider_takes_is_queued),
        cmocka_unit_test(a_send_that_is_done_needs_no_further_call),
        cmocka_unit_test(messages_outlive_their_senders_endpoint),
        cmocka_unit_test(a_short_message_fails),
        cmocka_unit_test(a_long_message_fails),
        cmocka_unit_test(threads_share_the_endpoint),
        cmocka_unit_test(an_abandoned_receive_takes_no_message),
        cmocka_unit_test(a_dead_peer_holds_up_nobody_else),
        cmocka_unit_test(death_in_an_unexpected_message),
        cmocka_unit_test(stuck_send_on_a_dialled_socket),
        cmocka_unit_test(stuck_send_on_an_accepted_socket),
        cmocka_unit_test(stuck_receive),
        cmocka_unit_test(stuck_send_to_the_dead),
        cmocka_unit_test(stuck_receive_from_the_dead),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
