/* Giving up transfers, and what that does to the others.
 *
 *   test_cancel [PROVIDER [TEST_PATTERN [INTERFACE]]] */
#include "net.h"

#include "ofi/tcp/tcp.h"
#include "support/unit.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BIG = OFI_MAX_MESSAGE_BYTES, FLOOD = 12 /* so many BIG messages overfill any socket */ };

/* Any later touch of the message then crashes, or shows under a sanitizer. */
static void cancel(struct ofi_endpoint *endpoint, struct message *message)
{
    check_doing("cancelling tag %#llx", (unsigned long long)message->tag);
    ofi_cancel(endpoint, &message->transfer, seconds_now());
    CHECK(ofi_state(&message->transfer) != OFI_PENDING);
    memset(message, 0xff, sizeof *message);
    free(message);
}

static void close_together(const struct rank *self, struct ofi_endpoint *endpoint, int survivors)
{
    atomic_int *finished = (atomic_int *)self->shared + 1;
    for (++*finished; *finished < survivors;)
        net_poll_for(endpoint, 0.001);
    ofi_close(endpoint);
}

static void cancel_unmatched(struct rank *self)
{
    struct ofi_endpoint *endpoint = net_open(self, false);
    cancel(endpoint, net_receive(endpoint, !self->rank, 1, 64));
    net_barrier(self, endpoint);
    net_exchange(endpoint, !self->rank, 1);
    net_close(self, endpoint);
}

TEST(a_cancelled_receive_takes_no_message) { RUN_NET(cancel_unmatched, .ranks = 2); }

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
    cancel(endpoint, lost);
    net_exchange(endpoint, !self->rank, 3);
    close_together(self, endpoint, 2);
}

TEST(a_dead_peer_holds_up_nobody_else) { RUN_NET(outlive_rank_2, .ranks = 3, .dying = 1 << 2); }

/* ---- A flood that is stuck half-way, as rank 1 has stopped polling ---- */

struct stuck_case {
    bool sends, dials, dies; /* rank 0 sends, rank 0 dialled, rank 1 dies */
};

enum { FIRST_CONTACT = 100, BEFORE_FLOOD, AFTER_FLOOD, AFTERWARDS };

static void make_contact(struct rank *self, struct ofi_endpoint *endpoint, bool zero_dials)
{
    if (self->rank < 2)
        net_finish(endpoint, (self->rank == 0) == zero_dials
                                 ? net_send(endpoint, !self->rank, FIRST_CONTACT, 8)
                                 : net_receive(endpoint, !self->rank, FIRST_CONTACT, 8));
    if (self->rank != 1)
        net_exchange(endpoint, 2 - self->rank, FIRST_CONTACT);
    net_barrier(self, endpoint);
    net_poll_for(endpoint, 0.01);
    rank_barrier(self);
}

static void cancel_stuck(struct rank *self)
{
    const struct stuck_case *stuck = self->context;
    struct ofi_endpoint *endpoint = net_open(self, false);
    struct message *flood[FLOOD] = {0};
    make_contact(self, endpoint, stuck->dials);
    bool paired = self->rank < 2;
    struct message *before = paired ? net_send(endpoint, !self->rank, BEFORE_FLOOD, 1000) : NULL;
    for (int i = 0; i < FLOOD && paired; i++)
        flood[i] = (self->rank == 0) == stuck->sends ? net_send(endpoint, !self->rank, i, BIG)
                   : self->rank == 0                 ? net_receive(endpoint, 1, i, BIG)
                                                     : NULL;
    struct message *after = paired ? net_send(endpoint, !self->rank, AFTER_FLOOD, 1000) : NULL;
    rank_barrier(self);
    if (self->rank == 1 && stuck->dies)
        raise(SIGKILL);
    if (self->rank == 0) {
        net_poll_for(endpoint, 0.05);
        CHECK(stuck->dies || ofi_state(&flood[FLOOD - 1]->transfer) == OFI_PENDING);
        for (int i = 0; i < FLOOD; i++)
            cancel(endpoint, flood[i]);
    }
    rank_barrier(self);
    for (int i = 0; i < FLOOD && self->rank == 1 && flood[i]; i++)
        cancel(endpoint, flood[i]);

    if (self->rank != 1)
        net_exchange(endpoint, 2 - self->rank, AFTERWARDS);
    if (paired && !stuck->dies) {
        net_finish(endpoint, net_receive(endpoint, !self->rank, AFTER_FLOOD, 1000));
        net_finish(endpoint, net_receive(endpoint, !self->rank, BEFORE_FLOOD, 1000));
        net_finish(endpoint, before);
        net_finish(endpoint, after);
    } else if (paired) {
        cancel(endpoint, before);
        cancel(endpoint, after);
    }
    close_together(self, endpoint, self->ranks - stuck->dies);
}

#define RUN_STUCK(...)                                                                             \
    struct stuck_case stuck = {__VA_ARGS__};                                                       \
    RUN_NET(cancel_stuck, .ranks = 3, .context = &stuck, .dying = stuck.dies << 1)

TEST(stuck_send_on_a_dialled_socket) { RUN_STUCK(.sends = true, .dials = true); }
TEST(stuck_send_on_an_accepted_socket) { RUN_STUCK(.sends = true); }
TEST(stuck_receive) { RUN_STUCK(.sends = false); }
TEST(stuck_send_to_the_dead) { RUN_STUCK(.sends = true, .dies = true); }
TEST(stuck_receive_from_the_dead) { RUN_STUCK(.dials = true, .dies = true); }

/* Rank 1 dies with messages at every stage of their way, and rank 0 hears of them all, and of the
 * death, in one poll. */
static void die_while_unheard(struct rank *self)
{
    enum { COUNT = 200 };
    size_t bytes = *(size_t *)self->context;
    struct ofi_endpoint *endpoint = net_open(self, false);
    struct message *messages[COUNT];
    size_t count = min_size(COUNT, 2 * BIG / bytes);
    make_contact(self, endpoint, false);
    for (size_t i = 0; i < count && self->rank < 2; i++)
        messages[i] = (self->rank ? net_send : net_receive)(endpoint, !self->rank, 1000 + i, bytes);
    if (self->rank == 1) {
        net_poll_for(endpoint, 0.05);
        raise(SIGKILL);
    }
    rank_barrier(self);
    usleep(100000);
    net_poll_for(endpoint, 0.1);
    for (size_t i = 0; i < count && self->rank == 0; i++)
        cancel(endpoint, messages[i]);
    net_exchange(endpoint, 2 - self->rank, AFTERWARDS);
    close_together(self, endpoint, 2);
}

TEST(a_sender_can_die_before_it_is_heard)
{
    static size_t sizes[] = {BIG, OFI_EAGER_BYTES, 100000};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        RUN_NET(die_while_unheard, .ranks = 3, .context = &sizes[i], .dying = 1 << 1);
}

/* ---- TCP alone ---- */

/* As a dead link would: rank 1 lets the provider have more than its socket takes. */
static struct message *send_half(struct ofi_endpoint *endpoint, uint64_t tag)
{
    struct connection *connection = connection_of(peer_find(endpoint, 0));
    CHECK(setsockopt(connection->socket, SOL_SOCKET, SO_SNDBUF, &(int){65536}, sizeof(int)) == 0);
    connection->room = (size_t)2 * BIG;
    return net_send(endpoint, 0, tag, BIG);
}

/* Rank 1 dies while rank 0's provider has read part of a message that nobody has asked for. */
static void die_unexpectedly(struct rank *self)
{
    struct ofi_endpoint *endpoint = net_open(self, false);
    make_contact(self, endpoint, false);
    if (self->rank == 1) {
        send_half(endpoint, 0);
        raise(SIGKILL);
    }
    rank_barrier(self);
    net_poll_for(endpoint, 0.01);
    struct message *cut = self->rank == 0 ? net_receive(endpoint, 1, 0, BIG) : NULL;
    for (int round = 0; round < 20; round++)
        net_exchange(endpoint, 2 - self->rank, 200 + round);
    rank_barrier(self);
    if (cut) {
        CHECK(ofi_state(&cut->transfer) != OFI_DONE);
        cancel(endpoint, cut);
    }
    ofi_close(endpoint);
}

TEST(death_in_an_unexpected_message)
{
    if (!net_is_tcp)
        skip();
    RUN_NET(die_unexpectedly, .ranks = 3, .dying = 1 << 1);
}

/* The reset spares a receive whose message has not left yet. */
static void reset_half_way(struct rank *self)
{
    struct ofi_endpoint *endpoint = net_open(self, false);
    make_contact(self, endpoint, false);
    struct message *half = self->rank == 1 ? send_half(endpoint, 0) : NULL;
    struct message *later = self->rank == 0 ? net_receive(endpoint, 1, AFTERWARDS, 8) : NULL;
    rank_barrier(self);
    if (self->rank == 0) {
        half = net_receive(endpoint, 1, 0, BIG);
        net_poll_for(endpoint, 0.05);
        cancel(endpoint, half);
    }
    rank_barrier(self);
    if (self->rank == 1) {
        cancel(endpoint, half);
        later = net_send(endpoint, 0, AFTERWARDS, 8);
    }
    if (later)
        net_finish(endpoint, later);
    net_close(self, endpoint);
}

TEST(a_message_cut_in_two_costs_the_connection)
{
    if (!net_is_tcp)
        skip();
    RUN_NET(reset_half_way, .ranks = 3);
}

/* The message is in rank 0's socket when rank 0 resets it. */
static void lose(struct rank *self)
{
    struct ofi_endpoint *endpoint = net_open(self, false);
    make_contact(self, endpoint, false);
    if (self->rank == 1)
        net_finish(endpoint, net_send(endpoint, 0, 1, *(size_t *)self->context));
    rank_barrier(self);
    if (self->rank == 0) {
        CHECK(socket_reset(endpoint, peer_find(endpoint, 1)));
        struct message *lost = net_receive(endpoint, 1, 1, *(size_t *)self->context);
        rank_barrier(self);
        CHECK_EQUAL(net_wait(endpoint, lost), OFI_FAILED);
        CHECK_EQUAL(ofi_failure_kind(&lost->transfer), OFI_OTHER_FAILURE);
        CHECK(strstr(ofi_failure(&lost->transfer), "was lost when the connection broke"));
        free(lost);
    } else {
        rank_barrier(self);
        net_poll_for(endpoint, 0.01);
    }
    if (self->rank == 1)
        ofi_send_loss_probe(endpoint, 0, 1);
    net_close(self, endpoint);
}

TEST(a_loss_probe_tells_of_a_broken_connection)
{
    if (!net_is_tcp)
        skip();
    RUN_NET(lose, .ranks = 3, .context = &(size_t){8});
    RUN_NET(lose, .ranks = 3, .context = &(size_t){30000});
}

/* ---- Any provider ---- */

static ssize_t refuse_send(struct fid_ep *ep, const struct fi_msg_tagged *message, uint64_t flags)
{
    (void)ep, (void)message, (void)flags;
    return -FI_EIO;
}

static ssize_t refuse_read(struct fid_ep *ep, void *data, size_t bytes, void *descriptor,
                           fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
    (void)ep, (void)data, (void)bytes, (void)descriptor;
    (void)peer, (void)address, (void)key, (void)context;
    return -FI_EIO;
}

/* The provider refuses the chunk: on TCP its send by rank 0, and otherwise its fetch by rank 1. */
static void refuse_chunk(struct rank *self)
{
    enum { BYTES = 20000 };
    struct ofi_endpoint *endpoint = net_open(self, false);
    net_exchange(endpoint, !self->rank, 0);
    struct fid_ep *ep = endpoint->rails[0].ep;
    struct fid_ep usual = *ep;
    struct fi_ops_tagged tagged = *ep->tagged;
    struct fi_ops_rma rma = *ep->rma;
    tagged.sendmsg = refuse_send;
    rma.read = refuse_read;
    ep->tagged = &tagged;
    ep->rma = &rma;
    net_barrier(self, endpoint); /* or rank 1 might fetch the chunk while it still can */
    struct message *refused =
        (self->rank ? net_receive : net_send)(endpoint, !self->rank, 1, BYTES);
    if (self->rank == !net_is_tcp) {
        CHECK_EQUAL(net_wait(endpoint, refused), OFI_FAILED);
        CHECK_EQUAL(refused->transfer.error, FI_EIO);
    }
    net_barrier(self, endpoint);
    cancel(endpoint, refused);
    ep->tagged = usual.tagged;
    ep->rma = usual.rma;
    rank_barrier(self);
    net_finish(endpoint, (self->rank ? net_receive : net_send)(endpoint, !self->rank, 2, BIG));
    net_close(self, endpoint);
}

TEST(a_refused_chunk_fails_only_its_message) { RUN_NET(refuse_chunk, .ranks = 2); }

static void discard(struct rank *self)
{
    struct ofi_endpoint *endpoint = net_open(self, false);
    for (uint64_t tag = 1; tag <= 2; tag++) {
        struct message *unwanted = net_receive(endpoint, !self->rank, tag, 0);
        ofi_discard(endpoint, &unwanted->transfer);
        CHECK(ofi_state(&unwanted->transfer) != OFI_PENDING);
        free(unwanted);
    }
    net_barrier(self, endpoint);
    net_finish(endpoint, net_send(endpoint, !self->rank, 1, 0));
    net_exchange(endpoint, !self->rank, 3);
    CHECK_EQUAL(endpoint->messages.count, 1); /* 2 is left for the endpoint to free */
    net_close(self, endpoint);
}

TEST(a_discarded_receive_drops_its_message) { RUN_NET(discard, .ranks = 2); }

static void count_unexpected(struct rank *self)
{
    struct ofi_endpoint *endpoint = net_open(self, false);
    for (uint64_t tag = 1; tag <= 4; tag++)
        net_finish(endpoint, net_send(endpoint, !self->rank, tag, tag == 3 ? 20000 : 8));
    while (ofi_count_unexpected(endpoint, !self->rank, 0, UINT64_MAX) < 4)
        ofi_progress(endpoint);
    CHECK_EQUAL(ofi_count_unexpected(endpoint, !self->rank, 2, 3), 2);
    CHECK_EQUAL(ofi_count_unexpected(endpoint, self->rank, 2, 3), 0);
    net_close(self, endpoint);
}

TEST(unexpected_messages_are_counted_by_peer_and_tag) { RUN_NET(count_unexpected, .ranks = 2); }

/* Of three messages, 0 is never sent, 1 is late, and 2 has been received. */
static void probe(struct rank *self)
{
    struct ofi_endpoint *endpoint = net_open(self, false);
    net_exchange(endpoint, !self->rank, 2);
    struct message *lost = self->rank == 0 ? net_receive(endpoint, 1, 0, 8) : NULL;
    net_barrier(self, endpoint);
    if (self->rank == 0) /* a cancel must not make the connection look broken */
        cancel(endpoint, net_receive(endpoint, 1, 3, 8));
    if (self->rank == 1) {
        cancel(endpoint, net_receive(endpoint, 0, 3, 8));
        net_finish(endpoint, net_send(endpoint, 0, 1, 8));
        for (int tag = 2; tag >= 0; tag--)
            ofi_send_loss_probe(endpoint, 0, (uint64_t)tag);
    } else {
        CHECK_EQUAL(net_wait(endpoint, lost), OFI_FAILED);
        CHECK_EQUAL(ofi_failure_kind(&lost->transfer), OFI_NEVER_SENT);
        free(lost);
        net_finish(endpoint, net_receive(endpoint, 1, 1, 8));
        CHECK_EQUAL(endpoint->messages.count, 0);
    }
    net_close(self, endpoint);
}

TEST(a_loss_probe_fails_only_a_receive_whose_message_is_lost) { RUN_NET(probe, .ranks = 2); }

int main(int argc, char **argv)
{
    net_read_arguments(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cancelled_receive_takes_no_message),
        cmocka_unit_test(a_dead_peer_holds_up_nobody_else),
        cmocka_unit_test(stuck_send_on_a_dialled_socket),
        cmocka_unit_test(stuck_send_on_an_accepted_socket),
        cmocka_unit_test(stuck_receive),
        cmocka_unit_test(stuck_send_to_the_dead),
        cmocka_unit_test(stuck_receive_from_the_dead),
        cmocka_unit_test(a_sender_can_die_before_it_is_heard),
        cmocka_unit_test(death_in_an_unexpected_message),
        cmocka_unit_test(a_message_cut_in_two_costs_the_connection),
        cmocka_unit_test(a_loss_probe_tells_of_a_broken_connection),
        cmocka_unit_test(unexpected_messages_are_counted_by_peer_and_tag),
        cmocka_unit_test(a_refused_chunk_fails_only_its_message),
        cmocka_unit_test(a_discarded_receive_drops_its_message),
        cmocka_unit_test(a_loss_probe_fails_only_a_receive_whose_message_is_lost),
    };
    return UNIT_RUN(tests, argc > 2 ? argv[2] : NULL);
}
