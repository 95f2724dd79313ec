/* The promises of ofi.h, between processes, on one real provider.
 *
 *   test_transfers [PROVIDER [TEST_PATTERN [INTERFACE]]] */
#include "net.h"

#include "ofi/tcp/tcp.h"
#include "support/dice.h"
#include "support/unit.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { BIG = OFI_MAX_MESSAGE_BYTES };

static void all_sizes(struct rank *self)
{
    static const size_t sizes[] = {
        0, 1, 160, 161, 4096, 4097, 8192, 8193, 16384, 16385, 65536, CHUNK_BYTES + 1, BIG};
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
    struct message *sends[64];
    for (int bit = 0; bit < 64; bit++)
        sends[bit] = net_send(endpoint, !self->rank, UINT64_C(1) << bit, bit % 2 ? 8 : 20000);
    for (int bit = 63; bit >= 0; bit--)
        net_finish(endpoint,
                   net_receive(endpoint, !self->rank, sends[bit]->tag, sends[bit]->bytes));
    for (int bit = 0; bit < 64; bit++)
        net_finish(endpoint, sends[bit]);
    net_close(self, endpoint);
}

TEST(every_tag_bit_counts) { RUN_NET(single_bits, .ranks = 2); }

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
    CHECK(*done > 0 || !net_is_tcp);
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
    if (net_is_tcp) {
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
    RUN_NET(send_then_close, .ranks = 2, .context = (size_t[]){8, 20000, 8, 0});
}

/* The connection is none the worse for it. */
static void wrong_lengths(struct rank *self)
{
    static const size_t sizes[] = {0, 100, 101, 20000, 20001, 600000};
    struct ofi_endpoint *endpoint = net_open(self, false);
    for (size_t i = 0; i < COUNT_OF(sizes) * COUNT_OF(sizes); i++) {
        size_t sent = sizes[i / COUNT_OF(sizes)];
        size_t room = sizes[i % COUNT_OF(sizes)];
        struct message *send = net_send(endpoint, !self->rank, i, sent);
        struct message *receive = net_receive(endpoint, !self->rank, i, room);
        if (sent == room) {
            net_finish(endpoint, receive);
        } else {
            CHECK_EQUAL(net_wait(endpoint, receive), OFI_FAILED);
            CHECK_EQUAL(ofi_failure_kind(&receive->transfer), OFI_WRONG_LENGTH);
            free(receive);
        }
        net_finish(endpoint, send);
    }
    net_close(self, endpoint);
}

TEST(a_message_of_the_wrong_length_fails_only_its_receive) { RUN_NET(wrong_lengths, .ranks = 2); }

/* Rank 1 is outside the library until rank 0's sends are done. */
static void run_ahead(struct rank *self)
{
    enum { AHEAD = 64 };
    struct ofi_endpoint *endpoint = net_open(self, false);
    net_exchange(endpoint, !self->rank, AHEAD);
    net_barrier(self, endpoint);
    net_poll_for(endpoint, 0.01);
    rank_barrier(self);
    for (int i = 0; self->rank == 0 && i < AHEAD; i++)
        net_finish(endpoint, net_send(endpoint, 1, i, i % 4 ? 8 : OFI_EAGER_BYTES));
    rank_barrier(self);
    for (int i = 0; self->rank == 1 && i < AHEAD; i++)
        net_finish(endpoint, net_receive(endpoint, 0, i, i % 4 ? 8 : OFI_EAGER_BYTES));
    net_close(self, endpoint);
}

TEST(a_short_send_needs_nothing_from_its_receiver)
{
    if (!net_is_eager)
        skip();
    RUN_NET(run_ahead, .ranks = 2);
}

/* Both ranks draw the same messages, but post, poll and give up at moments of their own. */
static void shuffle(struct rank *self)
{
    enum { ROUNDS = 40, COUNT = 12 };
    struct ofi_endpoint *endpoint = net_open(self, false);
    struct dice own = dice_for(1, (uint64_t)self->rank);
    for (uint64_t round = 0; round < ROUNDS; round++) {
        struct message *messages[2 * COUNT] = {0};
        for (int posted = 0; posted < 2 * COUNT; posted++) {
            size_t i = dice_below(&own, 2 * COUNT);
            while (messages[i])
                i = (i + 1) % COUNT_OF(messages);
            uint64_t tag = round * COUNT + i / 2;
            struct dice both = dice_for(2, tag);
            size_t bytes = dice_below(&both, (size_t)2 << dice_below(&both, 20));
            messages[i] = (i % 2 ? net_send : net_receive)(endpoint, !self->rank, tag, bytes);
            for (size_t polls = dice_below(&own, 3); polls > 0; polls--)
                ofi_progress(endpoint);
            if (i % 2 == 0 && dice_one_in(&own, 20))
                ofi_cancel(endpoint, &messages[i]->transfer, seconds_now() + net_seconds);
        }
        for (size_t i = 0; i < COUNT_OF(messages); i++) {
            if (messages[i]->transfer.error == ERROR_CANCELLED)
                free(messages[i]);
            else
                net_finish(endpoint, messages[i]);
        }
    }
    net_barrier(self, endpoint);
    CHECK_EQUAL(endpoint->receives.count, 0);
    net_close(self, endpoint);
}

TEST(any_order_of_posting_polling_and_cancelling_works) { RUN_NET(shuffle, .ranks = 2); }

static void receive_less(struct rank *self)
{
    static const size_t sizes[] = {0, 8, 20000, 300000};
    static char room[300000];
    struct ofi_endpoint *endpoint = net_open(self, false);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct ofi_transfer receive;
        struct message *send = net_send(endpoint, !self->rank, i, sizes[i]);
        ofi_receive_at_most(endpoint, &receive, !self->rank, i, room, i < 2 ? 100 : sizeof room,
                            NO_ASIDE);
        while (ofi_state(&receive) == OFI_PENDING)
            ofi_progress(endpoint);
        CHECK_EQUAL(ofi_state(&receive), OFI_DONE);
        CHECK_EQUAL(ofi_received(&receive), sizes[i]);
        CHECK(memcmp(room, send->data, sizes[i]) == 0);
        net_finish(endpoint, send);
    }
    net_close(self, endpoint);
}

static void receive_aside(struct rank *self)
{
    static const size_t sizes[] = {8, 100, 101, 20000, 50000, 50001};
    static char room[50000], second[100];
    struct ofi_endpoint *endpoint = net_open(self, false);
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        struct ofi_transfer receive;
        struct ofi_aside aside = {second, sizeof second, i % 2};
        size_t bytes = sizes[i / 2];
        bool fits = bytes <= sizeof second;
        bool taken = fits || (aside.or_exact ? bytes == sizeof room : bytes <= sizeof room);
        memset(room, 0, sizeof room);
        struct message *send = net_send(endpoint, !self->rank, i, bytes);
        ofi_receive_at_most(endpoint, &receive, !self->rank, i, room, sizeof room, aside);
        while (ofi_state(&receive) == OFI_PENDING)
            ofi_progress(endpoint);
        CHECK_EQUAL(ofi_state(&receive), taken ? OFI_DONE : OFI_FAILED);
        CHECK_EQUAL(ofi_received(&receive), bytes);
        CHECK(!taken || memcmp(fits ? second : room, send->data, bytes) == 0);
        CHECK((taken && !fits) || memcmp(room, room + 1, sizeof room - 1) == 0);
        net_finish(endpoint, send);
    }
    net_close(self, endpoint);
}

TEST(a_short_message_can_land_aside) { RUN_NET(receive_aside, .ranks = 2); }

TEST(a_receive_can_accept_a_shorter_message) { RUN_NET(receive_less, .ranks = 2); }

/* The smallest buffer that Linux allows cuts these into hundreds of chunks. The second message is
 * asked for first, so the chunks of the first are unexpected. */
static void thin_chunks(struct rank *self)
{
    enum { BYTES = 300000 };
    struct ofi_endpoint *endpoint = net_open(self, false);
    net_exchange(endpoint, !self->rank, 0);
    net_barrier(self, endpoint);
    struct connection *connection = connection_of(peer_find(endpoint, !self->rank));
    while (!connection->found)
        ofi_progress(endpoint);
    CHECK(setsockopt(connection->socket, SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int)) == 0);
    connection->room = 0;
    struct message *sends[3];
    for (int i = 0; i < 3; i++)
        sends[i] = net_send(endpoint, !self->rank, 1 + i, BYTES);
    net_finish(endpoint, net_receive(endpoint, !self->rank, 2, BYTES));
    net_finish(endpoint, net_receive(endpoint, !self->rank, 1, BYTES));
    struct message *too_long = net_receive(endpoint, !self->rank, 3, BYTES + 1);
    CHECK_EQUAL(net_wait(endpoint, too_long), OFI_FAILED);
    free(too_long);
    for (int i = 0; i < 3; i++)
        net_finish(endpoint, sends[i]);
    CHECK(peer_find(endpoint, !self->rank)->chunks_cut > 100);
    net_close(self, endpoint);
}

TEST(a_message_goes_in_chunks_that_fit_the_socket)
{
    if (!net_is_tcp)
        skip();
    RUN_NET(thin_chunks, .ranks = 2);
}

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

int main(int argc, char **argv)
{
    net_read_arguments(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_size_goes_round_a_ring),
        cmocka_unit_test(all_ranks_can_dial_each_other_at_once),
        cmocka_unit_test(a_rank_can_send_to_itself),
        cmocka_unit_test(every_tag_bit_counts),
        cmocka_unit_test(a_matched_pair_passes_unmatched_messages),
        cmocka_unit_test(other_traffic_does_not_hide_a_blocked_pair),
        cmocka_unit_test(more_than_the_provider_takes_is_queued),
        cmocka_unit_test(a_send_that_is_done_needs_no_further_call),
        cmocka_unit_test(messages_outlive_their_senders_endpoint),
        cmocka_unit_test(a_message_of_the_wrong_length_fails_only_its_receive),
        cmocka_unit_test(a_short_send_needs_nothing_from_its_receiver),
        cmocka_unit_test(any_order_of_posting_polling_and_cancelling_works),
        cmocka_unit_test(a_receive_can_accept_a_shorter_message),
        cmocka_unit_test(a_short_message_can_land_aside),
        cmocka_unit_test(a_message_goes_in_chunks_that_fit_the_socket),
        cmocka_unit_test(threads_share_the_endpoint),
    };
    return UNIT_RUN(tests, argc > 2 ? argv[2] : NULL);
}
