/* What only real cards can show. It runs in bench/on-rdma, with STRATA_PROVIDER=verbs. */
#include "../ofi/net.h"

#include "ofi/core/endpoint.h"
#include "support/dice.h"
#include "support/trial.h"
#include "support/unit.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static long packets_sent(int card)
{
    char path[128];
    char line[32];
    snprintf(path, sizeof path, "/sys/class/infiniband/rxe%d/ports/1/hw_counters/sent_pkts", card);
    FILE *file = fopen(path, "r");
    CHECK(file && fgets(line, sizeof line, file));
    fclose(file);
    return strtol(line, NULL, 10);
}

static void open_beside_hooks(struct rank *self)
{
    unsigned char before[32];
    const void *code;
    memcpy(&code, &(__typeof__(&munmap)){munmap}, sizeof code);
    memcpy(before, code, sizeof before);
    struct ofi_endpoint *endpoint = net_open(self, false);
    struct message *send = net_send(endpoint, 0, 1, 1 << 20);
    net_finish(endpoint, net_receive(endpoint, 0, 1, 1 << 20));
    net_finish(endpoint, send);
    CHECK(memcmp(before, code, sizeof before) == 0);
    ofi_close(endpoint);
}

TEST(no_memory_hook_is_installed) { RUN_NET(open_beside_hooks, .ranks = 1); }

/* Neither card is nearer, so rank 0 sends on the first and rank 1 on the second. */
static void count_packets(struct rank *self)
{
    enum { SHORT_MESSAGES = 50, MTU = 4096 };
    struct ofi_endpoint *endpoint = net_open(self, false);
    CHECK(strcmp(ofi_describe(endpoint)->interface, self->rank ? "rxe1+rxe0" : "rxe0+rxe1") == 0);
    for (int round = 0; round < 3; round++) {
        int sender = round % 2;
        size_t bytes = round < 2 ? 8 : OFI_MAX_MESSAGE_BYTES;
        long sent[] = {-packets_sent(0), -packets_sent(1)};
        net_barrier(self, endpoint);
        for (int i = 0; i < (round < 2 ? SHORT_MESSAGES : 1); i++)
            net_finish(endpoint, (self->rank == sender ? net_send : net_receive)(
                                     endpoint, !self->rank, (uint64_t)round << 8 | i, bytes));
        net_barrier(self, endpoint);
        for (int card = 0; card < 2; card++)
            sent[card] += packets_sent(card);
        if (round < 2)
            CHECK(sent[sender] >= SHORT_MESSAGES && sent[!sender] < SHORT_MESSAGES);
        else
            CHECK(sent[0] >= (long)bytes / 2 / MTU && sent[1] >= (long)bytes / 2 / MTU);
        net_barrier(self, endpoint);
    }
    net_close(self, endpoint);
}

TEST(short_messages_take_one_rail_and_long_ones_all) { RUN_NET(count_packets, .ranks = 2); }

/* Rank 2 leads its node from the socket of rxe1. By turns, it would take rxe0. */
static void take_the_near_card(struct rank *self)
{
    enum { CALLS = 50 };
    setenv("HWLOC_XMLFILE", TWO_CARDS, 1);
    CHECK_OK(strata_init_hosted(&self->host, &self->options, &self->world));
    CHECK_OK(strata_barrier(self->world));
    rank_barrier(self); /* a card repeats a packet until a new connection has room for it */
    long before[] = {packets_sent(0), packets_sent(1)};
    rank_barrier(self);
    for (int i = 0; i < CALLS; i++)
        CHECK_OK(strata_broadcast(self->world, &i, 1, STRATA_INT32, 2));
    CHECK_OK(strata_barrier(self->world));
    long far = packets_sent(0) - before[0], near = packets_sent(1) - before[1];
    check_doing("counting %ld packets on rxe0 and %ld on rxe1", far, near);
    CHECK(far < CALLS && near >= CALLS);
    CHECK_OK(strata_finalize(self->world));
}

TEST(hwloc_tells_the_nearest_card)
{
    RUN_JOB(take_the_near_card, .layout = "4+1", .manual = true, .seconds = net_seconds);
}

static long locked_kilobytes(void)
{
    char line[128];
    FILE *file = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, file) && strncmp(line, "VmPin:", strlen("VmPin:")) != 0)
        continue;
    fclose(file);
    return strtol(line + strlen("VmPin:"), NULL, 10);
}

/* Ranks 1 and 2 find each other, and rank 3 never talks. */
static void open_lazily(struct rank *self)
{
    net_lazy = true;
    struct ofi_endpoint *endpoint = net_open(self, false);
    if (self->rank == 1 || self->rank == 2)
        net_finish(endpoint, (self->rank == 1 ? net_send : net_receive)(endpoint, 3 - self->rank, 1,
                                                                        1 << 20));
    net_barrier(self, endpoint);
    CHECK_EQUAL(endpoint->rails[0].ep != NULL, self->rank < 3);
    CHECK_EQUAL(locked_kilobytes() > 0, self->rank < 3);
    net_close(self, endpoint);
}

TEST(a_rank_that_never_talks_opens_no_endpoint) { RUN_NET(open_lazily, .ranks = 4); }

/* With no name for its network namespace, a rank must take itself for one of several hosts. */
static void miss_the_fabric(struct rank *self)
{
    static struct settings settings;
    struct ofi_interface_list list;
    struct ofi_address address;
    struct ofi_endpoint *endpoint;
    const char *filter = self->context;
    setenv("FI_PROVIDER", filter, 1);
    ofi_list_interfaces(&settings, &list);
    memset(list.bytes + offsetof(struct interface_list, stack), 0, sizeof(uint64_t));
    struct ofi_options options = {.settings = &settings, .ranks = 1, .interface_lists = &list};
    CHECK_OK(ofi_open(&options, &endpoint, &address));
    CHECK_OK(ofi_meet(endpoint, &address));
    CHECK_EQUAL(ofi_describe(endpoint)->tcp, strcmp(filter, "^shm") != 0);
    CHECK_EQUAL(ofi_describe(endpoint)->degraded != NULL, strcmp(filter, "^verbs") == 0);
    ofi_close(endpoint);
}

TEST(tcp_beside_a_fabric_is_degraded_unless_asked_for)
{
    static char filters[][8] = {"^shm", "^verbs", "net"};
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        RUN_NET(miss_the_fabric, .ranks = 1, .context = filters[i]);
}

/* Ranks stop each other now and then. At the end rank 3 dies, while ranks 0 and 1 have a long call
 * of their own in flight. */
static void soak(struct rank *self)
{
    enum { CALLS = 60, MOST_BYTES = 1 << 19 };
    strata_team *pair;
    CHECK_OK(strata_team_split(self->world, self->rank < 2 ? 0 : -1, 0, NULL, &pair));
    struct dice dice = dice_for(1, 0);
    for (uint64_t call = 0; call < CALLS; call++) {
        pid_t victim = rank_pid(dice_between(&dice, 1, self->ranks - 1));
        if (dice_one_in(&dice, 5) && self->rank == 0) {
            kill(victim, SIGSTOP);
            usleep(50000);
            kill(victim, SIGCONT);
        }
        struct shape shape = shape_draw(call, self->ranks, MOST_BYTES);
        trial_once(&shape, self->world);
    }
    rank_barrier(self);
    if (self->rank == 3)
        raise(SIGKILL);
    int *sums = check_calloc(MOST_BYTES, sizeof(int));
    char *blocks = check_calloc(8, MOST_BYTES);
    sums[MOST_BYTES - 1] = 21;
    strata_request *bystander = NULL;
    if (pair)
        CHECK_OK(
            strata_post(pair,
                        &STRATA_CALL(STRATA_ALLREDUCE, .in = sums, .out = sums, .count = MOST_BYTES,
                                     .type = STRATA_INT32, .op = STRATA_SUM),
                        &bystander));
    CHECK_STATUS(strata_alltoall(self->world, blocks, blocks + (size_t)4 * MOST_BYTES, MOST_BYTES,
                                 STRATA_BYTE),
                 STRATA_ERR_PEER_DIED);
    free(blocks);
    if (pair) {
        CHECK_OK(strata_request_free(bystander));
        CHECK_EQUAL(sums[MOST_BYTES - 1], 42);
        CHECK_OK(strata_barrier(pair));
    }
    free(sums);
}

TEST(collectives_survive_stops_and_another_teams_death)
{
    RUN_JOB(soak, .layout = "1+2+1", .dying = 1 << 3, .seconds = net_seconds);
}

int main(int argc, char **argv)
{
    net_provider = "verbs";
    net_seconds = 200;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_memory_hook_is_installed),
        cmocka_unit_test(short_messages_take_one_rail_and_long_ones_all),
        cmocka_unit_test(hwloc_tells_the_nearest_card),
        cmocka_unit_test(a_rank_that_never_talks_opens_no_endpoint),
        cmocka_unit_test(tcp_beside_a_fabric_is_degraded_unless_asked_for),
        cmocka_unit_test(collectives_survive_stops_and_another_teams_death),
    };
    return UNIT_RUN(tests, argc > 1 ? argv[1] : NULL);
}
