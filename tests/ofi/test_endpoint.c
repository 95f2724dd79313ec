/* Opening an endpoint: what it leaves alone, how it fails, and whom it keeps out. */
#include "net.h"

#include "ofi/tcp/tcp.h"
#include "support/unit.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <ifaddrs.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static struct ofi_endpoint *endpoint;
static struct ofi_address address;

static int entries_in(const char *path)
{
    DIR *directory = opendir(path);
    CHECK(directory);
    int count = 0;
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

static void own_handler(int number) { (void)number; }

static void load_quietly(struct rank *self)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGSEGV, SIGBUS, SIGILL, SIGABRT};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        signal(signals[i], i % 2 ? own_handler : SIG_DFL);
    int threads = entries_in("/proc/self/task");
    CHECK(!dlopen("libfabric.so.1", RTLD_NOLOAD | RTLD_LAZY));

    int traps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
    traps = feenableexcept(traps) < 0 ? 0 : traps;
    endpoint = net_open(self, false);
    net_exchange(endpoint, 0, 1);
    CHECK_EQUAL(fegetexcept(), traps);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        CHECK(signal(signals[i], SIG_DFL) == (i % 2 ? own_handler : SIG_DFL));
    CHECK_EQUAL(entries_in("/proc/self/task"), threads);
    ofi_close(endpoint);
}

TEST(the_process_stays_as_it_was) { RUN_NET(load_quietly, .ranks = 1); }

static void expect_refusal(const char *provider, const char *interface, const char *words)
{
    assert_int_equal(net_open_alone(provider, interface, &endpoint, &address), STRATA_ERR_NETWORK);
    assert_null(endpoint);
    if (!strstr(strata_last_error(), words))
        fail_msg("\"%s\" is not in \"%s\"", words, strata_last_error());
}

TEST(bad_names_are_explained)
{
    expect_refusal("carrier-pigeon", "lo", "STRATA_PROVIDER=carrier-pigeon");
    expect_refusal("udp", "lo", "STRATA_PROVIDER=udp");
    expect_refusal("", "nosuch0", "STRATA_INTERFACE=nosuch0");
    expect_refusal("tcp", "nosuch0", "lo 127.0.0.1/8");
    expect_refusal("", "127.0.0.0/33", "STRATA_INTERFACE=127.0.0.0/33");
}

TEST(an_interface_is_named_or_given_by_subnet)
{
    static const char *const names[] = {"lo", "127.0.0.0/9"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_int_equal(net_open_alone("", names[i], &endpoint, &address), STRATA_OK);
        assert_string_equal(ofi_describe(endpoint)->interface, "lo");
        assert_non_null(strstr(ofi_describe(endpoint)->reason, "STRATA_INTERFACE names it"));
        assert_true(endpoint->provider.tcp && !endpoint->provider.registers);
        ofi_close(endpoint);
    }
}

static void talk_over_ipv6(struct rank *self)
{
    (void)self;
    CHECK_OK(net_open_alone("", "::1/128", &endpoint, &address));
    CHECK_EQUAL(ofi_describe(endpoint)->ip.family, AF_INET6);
    CHECK_OK(ofi_meet(endpoint, &address));
    net_exchange(endpoint, 0, 1);
    CHECK(connection_of(peer_find(endpoint, 0))->found);
    ofi_close(endpoint);
}

TEST(ipv6_works)
{
    char live[4096];
    interface_describe_live(live, sizeof live);
    if (!strstr(live, " ::1/128"))
        skip();
    RUN_NET(talk_over_ipv6, .ranks = 1);
}

TEST(the_preview_names_provider_interface_and_reasons)
{
    static const struct settings settings = {.provider = "tcp:register", .interface = "lo"};
    char text[256];
    assert_int_equal(ofi_preview(&settings, text, sizeof text), STRATA_OK);
    assert_memory_equal(text, "tcp", 3);
    assert_non_null(strstr(text, " on lo: the provider because STRATA_PROVIDER names it"));
}

/* Rank 1 is sent to, and rank 2 never talks. */
static void open_lazily(struct rank *self)
{
    net_lazy = true;
    endpoint = net_open(self, false);
    net_poll_for(endpoint, 0.02);
    CHECK_EQUAL(endpoint->rails[0].ep != NULL, self->rank == 0);
    net_barrier(self, endpoint);
    if (self->rank == 0)
        net_finish(endpoint, net_send(endpoint, 1, 1, 8));
    net_barrier(self, endpoint);
    CHECK_EQUAL(endpoint->rails[0].ep != NULL, self->rank < 2);
    CHECK_EQUAL(SLIST_EMPTY(&endpoint->slabs), self->rank == 2);
    if (self->rank == 1)
        net_finish(endpoint, net_receive(endpoint, 0, 1, 8));
    net_close(self, endpoint);
}

TEST(a_lazy_endpoint_opens_when_it_is_needed) { RUN_NET(open_lazily, .ranks = 3); }

static unsigned datagrams_to_lose; /* a bit for each, in turn */
__typeof__(sendto) __real_sendto, __wrap_sendto;

ssize_t __wrap_sendto(int socket, const void *data, size_t bytes, int flags,
                      __CONST_SOCKADDR_ARG to, socklen_t length)
{
    bool lost = datagrams_to_lose & 1;
    datagrams_to_lose >>= 1;
    return lost ? (ssize_t)bytes : __real_sendto(socket, data, bytes, flags, to, length);
}

/* The sender polls no more once its send is done, whichever datagrams were lost. */
static void lose_datagrams(struct rank *self)
{
    net_lazy = true;
    endpoint = net_open(self, false);
    datagrams_to_lose = self->rank ? *(unsigned *)self->context >> 3 * (self->rank - 1) & 7 : 0;
    if (self->rank)
        net_finish(endpoint,
                   (self->rank == 1 ? net_send : net_receive)(endpoint, 3 - self->rank, 1, 8));
    rank_barrier(self);
    ofi_close(endpoint);
}

TEST(lazy_ranks_meet_although_datagrams_are_lost)
{
    for (unsigned losses = 0; losses < 64; losses++)
        RUN_NET(lose_datagrams, .ranks = 3, .context = &losses);
}

static int port_of(const struct ofi_address *of)
{
    struct sockaddr_in listener;
    memcpy(&listener, of->bytes + offsetof(struct address, names), sizeof listener);
    return ntohs(listener.sin_port);
}

/* The range starts at a port that is ours already. Others may hold some of the rest. */
static void fill_the_range(struct rank *self)
{
    enum { PORTS = 8 };
    struct ofi_endpoint *opened[PORTS + 1];
    (void)self;
    CHECK_OK(net_open_alone("", "", &opened[0], &address));
    net_ports = (struct port_range){port_of(&address), port_of(&address) + PORTS - 1};
    int count = 1;
    strata_status status;
    while ((status = net_open_alone("", "", &opened[count], &address)) == STRATA_OK) {
        CHECK(port_of(&address) > net_ports.first && port_of(&address) <= net_ports.last);
        CHECK(++count <= PORTS);
    }
    CHECK_STATUS(status, STRATA_ERR_RESOURCE);
    CHECK_ERROR_SAYS("STRATA_PORTS=");
    CHECK(count > 1);
    while (count > 0)
        ofi_close(opened[--count]);
}

TEST(endpoints_listen_within_the_range_of_ports) { RUN_NET(fill_the_range, .ranks = 1); }

static void meet_a_stranger(struct rank *self)
{
    static struct settings settings;
    struct ofi_interface_list lists[2] = {0};
    struct ofi_address addresses[2];
    struct ofi_options options = {.settings = &settings,
                                  .rank = self->rank,
                                  .ranks = 2,
                                  .interface_lists = lists,
                                  .one_host = true};
    CHECK_OK(ofi_open(&options, &endpoint, &address));
    if (self->rank == 1)
        memcpy(address.bytes + offsetof(struct address, provider), "verbs", sizeof "verbs");
    self->host.allgather(&address, addresses, sizeof address, self->host.context);
    CHECK_STATUS(ofi_meet(endpoint, addresses), STRATA_ERR_NETWORK);
    CHECK_ERROR_SAYS("rank 1 chose verbs");
    ofi_close(endpoint);
}

TEST(different_providers_fail_on_every_rank) { RUN_NET(meet_a_stranger, .ranks = 2); }

/* ---- Failing each step in turn; the linker routes these calls here ---- */

static int calls_until_failure;

static bool fails_now(void)
{
    errno = ENOMEM;
    return calls_until_failure > 0 && --calls_until_failure == 0;
}

#define FALLIBLE(type, name, failure, parameters, arguments)                                       \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters { return fails_now() ? (failure) : __real_##name arguments; }

// NOLINTBEGIN(bugprone-macro-parentheses)
FALLIBLE(void *, calloc, NULL, (size_t count, size_t size), (count, size))
FALLIBLE(char *, strdup, NULL, (const char *text), (text))
FALLIBLE(int, getifaddrs, -1, (struct ifaddrs * *entries), (entries))
FALLIBLE(int, socket, -1, (int family, int type, int protocol), (family, type, protocol))
FALLIBLE(ssize_t, getrandom, -1, (void *data, size_t bytes, unsigned flags), (data, bytes, flags))
// NOLINTEND(bugprone-macro-parentheses)

static __typeof__(fi_dupinfo) *real_dupinfo;

static struct fi_info *fallible_dupinfo(const struct fi_info *info)
{
    return fails_now() ? NULL : real_dupinfo(info);
}

/* Says whether it opened. If so it must work, and if not it must say why. */
static bool judge_opening(strata_status status)
{
    if (status != STRATA_OK) {
        CHECK(!endpoint && *strata_last_error());
        return false;
    }
    CHECK_OK(ofi_meet(endpoint, &address));
    net_exchange(endpoint, 0, 1);
    ofi_close(endpoint);
    return true;
}

static void fail_each_call(struct rank *self)
{
    (void)self;
    CHECK_OK(library_load());
    real_dupinfo = libfabric.dupinfo;
    libfabric.dupinfo = fallible_dupinfo;
    int descriptors = entries_in("/proc/self/fd");
    int failures = 0;
    for (int call = 1, left = 0; left == 0; call++) {
        calls_until_failure = call;
        strata_status status = net_open_alone("", "lo", &endpoint, &address);
        left = calls_until_failure;
        calls_until_failure = 0;
        failures += !judge_opening(status);
        CHECK(status == STRATA_OK || left == 0);
        CHECK_EQUAL(entries_in("/proc/self/fd"), descriptors);
    }
    CHECK(failures >= 6);
}

TEST(each_call_of_set_up_can_fail) { RUN_NET(fail_each_call, .ranks = 1); }

static void run_out_of_descriptors(struct rank *self)
{
    (void)self;
    struct rlimit usual;
    CHECK_OK(library_load());
    CHECK_EQUAL(getrlimit(RLIMIT_NOFILE, &usual), 0);
    int descriptors = entries_in("/proc/self/fd");
    struct rlimit tight = {0, usual.rlim_max};
    for (bool opened = false; !opened; tight.rlim_cur++) {
        check_doing("opening with %d descriptors", (int)tight.rlim_cur);
        CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &tight), 0);
        strata_status status = net_open_alone("", "", &endpoint, &address);
        CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &usual), 0);
        if (status != STRATA_OK)
            CHECK_ERROR_SAYS("many open files");
        opened = judge_opening(status);
        CHECK_EQUAL(entries_in("/proc/self/fd"), descriptors);
    }
}

TEST(descriptors_can_run_out_at_any_step) { RUN_NET(run_out_of_descriptors, .ranks = 1); }

static void connect_without_descriptors(struct rank *self)
{
    endpoint = net_open(self, false);
    struct rlimit usual;
    CHECK_EQUAL(getrlimit(RLIMIT_NOFILE, &usual), 0);
    if (self->rank == 0) {
        CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max}), 0);
        struct message *messages[] = {net_send(endpoint, 1, 1, 8), net_receive(endpoint, 1, 1, 8)};
        for (size_t i = 0; i < 2; i++) {
            CHECK_EQUAL(net_wait(endpoint, messages[i]), OFI_FAILED);
            CHECK(strstr(ofi_failure(&messages[i]->transfer), "Too many open files"));
            free(messages[i]);
        }
        CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &usual), 0);
    }
    net_close(self, endpoint);
}

TEST(a_connection_without_a_descriptor_fails) { RUN_NET(connect_without_descriptors, .ranks = 2); }

/* ---- Strangers ---- */

static int send_stray_bytes(uint64_t seed, size_t bytes)
{
    unsigned char junk[4096];
    for (size_t i = 0; i < bytes; i++)
        junk[i] = seed % 4 == 0 ? 0 : seed % 4 == 1 ? 0xff : (unsigned char)hash_word(seed, i);
    if (seed % 4 == 3)
        junk[0] = 3; /* the provider's version byte, so that it reads on */
    int stray = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in port;
    memcpy(&port, peer_address(endpoint, endpoint->rank).names, sizeof port);
    CHECK_EQUAL(connect(stray, (struct sockaddr *)&port, sizeof port), 0);
    CHECK_EQUAL(send(stray, junk, bytes, MSG_NOSIGNAL), bytes);
    return stray;
}

static void suffer_stray_bytes(struct rank *self)
{
    static const size_t lengths[] = {0, 1, 31, 32, 40, 300, 4096};
    endpoint = net_open(self, false);
    for (uint64_t round = 0; round < 4 * COUNT_OF(lengths); round++) {
        struct message *receive = net_receive(endpoint, !self->rank, round, 64);
        int stray = send_stray_bytes(round, lengths[round / 4]);
        net_poll_for(endpoint, 0.001);
        net_finish(endpoint, net_send(endpoint, !self->rank, round, 64));
        net_finish(endpoint, receive);
        close(stray);
    }
    net_close(self, endpoint);
}

TEST(stray_bytes_do_no_harm) { RUN_NET(suffer_stray_bytes, .ranks = 2); }

/* Rank 2 plays another job, which has somehow got a connection to our rank 0. */
static void suffer_another_job(struct rank *self)
{
    static const char wrong[64] = "from another job";
    struct ofi_transfer intrusion;
    endpoint = net_open(self, false);
    if (self->rank != 1)
        net_exchange(endpoint, 2 - self->rank, 0);
    struct message *receive = self->rank == 0 ? net_receive(endpoint, 1, 5, sizeof wrong) : NULL;
    if (self->rank == 2) {
        peer_find(endpoint, 0)->address.salt++;
        ofi_send(endpoint, &intrusion, 0, 5, wrong, sizeof wrong);
        while (ofi_state(&intrusion) == OFI_PENDING)
            ofi_progress(endpoint);
    }
    net_barrier(self, endpoint);
    net_poll_for(endpoint, 0.02);
    if (self->rank < 2)
        net_finish(endpoint, receive ? receive : net_send(endpoint, 0, 5, sizeof wrong));
    net_close(self, endpoint);
}

TEST(another_jobs_message_matches_nothing) { RUN_NET(suffer_another_job, .ranks = 3); }

/* The first test needs a process that has not loaded libfabric. */
TEST_MAIN(cmocka_unit_test(the_process_stays_as_it_was), cmocka_unit_test(bad_names_are_explained),
          cmocka_unit_test(an_interface_is_named_or_given_by_subnet), cmocka_unit_test(ipv6_works),
          cmocka_unit_test(the_preview_names_provider_interface_and_reasons),
          cmocka_unit_test(a_lazy_endpoint_opens_when_it_is_needed),
          cmocka_unit_test(lazy_ranks_meet_although_datagrams_are_lost),
          cmocka_unit_test(endpoints_listen_within_the_range_of_ports),
          cmocka_unit_test(different_providers_fail_on_every_rank),
          cmocka_unit_test(each_call_of_set_up_can_fail),
          cmocka_unit_test(descriptors_can_run_out_at_any_step),
          cmocka_unit_test(a_connection_without_a_descriptor_fails),
          cmocka_unit_test(stray_bytes_do_no_harm),
          cmocka_unit_test(another_jobs_message_matches_nothing))
