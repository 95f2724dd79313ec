#include "net.h"

#include "ofi/tcp/tcp.h"
#include "support/unit.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { GUARD_BYTES = 16, GUARD = 0xa5 };

const char *net_provider = "", *net_interface = "";
bool net_is_tcp, net_is_eager, net_lazy;
double net_seconds = 30;
struct port_range net_ports;

static struct settings *settings_for(const char *provider, const char *interface)
{
    static struct settings settings;
    snprintf(settings.provider, sizeof settings.provider, "%s", provider);
    snprintf(settings.interface, sizeof settings.interface, "%s", interface);
    settings.ports = net_ports;
    return &settings;
}

strata_status net_open_alone(const char *provider, const char *interface,
                             struct ofi_endpoint **endpoint, struct ofi_address *address)
{
    struct ofi_interface_list list;
    struct ofi_options options = {.settings = settings_for(provider, interface),
                                  .ranks = 1,
                                  .interface_lists = &list,
                                  .one_host = true};
    ofi_list_interfaces(options.settings, &list);
    return ofi_open(&options, endpoint, address);
}

struct findings {
    bool opened, tcp, eager, rdma;
};

static void try_provider(struct rank *self)
{
    struct ofi_endpoint *endpoint = NULL;
    struct ofi_address address;
    if (net_open_alone(net_provider, net_interface, &endpoint, &address) != STRATA_OK) {
        printf("%s\n", strata_last_error());
    } else {
        const struct provider *provider = &endpoint->provider;
        uint32_t version = provider->rails[0]->fabric_attr->prov_version;
        printf("provider %s on %s, libfabric %u.%u\n", provider_name(provider), provider->interface,
               FI_MAJOR(version) / 100, FI_MAJOR(version) % 100);
        *(struct findings *)self->shared = (struct findings){
            true, provider->tcp, provider->tcp || provider->traits.offloads, provider->traits.rdma};
    }
    fflush(stdout);
    ofi_close(endpoint);
}

/* The trial is in a child, as a device that this process had opened would not survive a fork. */
void net_read_arguments(int argc, char **argv)
{
    struct findings found = {0};
    net_provider = argc > 1 ? argv[1] : "";
    net_lazy = getenv("NET_LAZY");
    net_interface = argc > 3 ? argv[3] : "";
    if (strcmp(net_provider, "verbs") != 0 && strcmp(net_provider, "psm3") != 0) {
        char line[256];
        ofi_preview(settings_for(net_provider, ""), line, sizeof line); /* loads it for all jobs */
    }
    struct job trial = {.ranks = 1, .manual = true, .shared = &found, .shared_bytes = sizeof found};
    if (!job_succeeds(&trial, try_provider))
        exit(1);
    if (!found.opened)
        exit(*net_provider && *net_provider != ':' ? 77 : 1);
    net_is_tcp = found.tcp;
    net_is_eager = found.eager;
    net_seconds = found.rdma ? 60 : 20; /* the cards are emulated */
}

static uint64_t environment_hash(void)
{
    uint64_t hash = 0;
    for (char **entry = environ; *entry; entry++)
        hash = hash_bytes(hash, *entry, strlen(*entry) + 1);
    return hash;
}

struct ofi_endpoint *net_open(const struct rank *self, bool threads)
{
    static struct ofi_interface_list lists[JOB_MAX_RANKS];
    static struct ofi_address addresses[JOB_MAX_RANKS];
    struct ofi_options options = {.settings = settings_for(net_provider, net_interface),
                                  .rank = self->rank,
                                  .ranks = self->ranks,
                                  .interface_lists = lists,
                                  .one_host = true,
                                  .lazy = net_lazy && self->rank > 0,
                                  .any_lazy = net_lazy,
                                  .threads = threads};
    struct ofi_interface_list list;
    struct ofi_address address;
    struct ofi_endpoint *endpoint = NULL;
    ofi_list_interfaces(options.settings, &list);
    CHECK_EQUAL(self->host.allgather(&list, lists, sizeof list, self->host.context), 0);
    uint64_t environment = environment_hash();
    CHECK_OK(ofi_open(&options, &endpoint, &address));
    CHECK(environment == environment_hash());
    CHECK_EQUAL(self->host.allgather(&address, addresses, sizeof address, self->host.context), 0);
    CHECK_OK(ofi_meet(endpoint, addresses));
    CHECK(!endpoint->provider.traits.over_ip ||
          strcmp(ofi_describe(endpoint)->interface, "lo") == 0);
    return endpoint;
}

static void poll_politely(struct ofi_endpoint *endpoint)
{
    if (!ofi_progress(endpoint))
        sched_yield();
}

void net_barrier(const struct rank *self, struct ofi_endpoint *endpoint)
{
    atomic_int *arrivals = self->shared;
    int all = (atomic_fetch_add(arrivals, 1) / self->ranks + 1) * self->ranks;
    while (atomic_load(arrivals) < all)
        poll_politely(endpoint);
}

void net_close(const struct rank *self, struct ofi_endpoint *endpoint)
{
    net_barrier(self, endpoint);
    ofi_close(endpoint);
}

void net_poll_for(struct ofi_endpoint *endpoint, double seconds)
{
    double end = seconds_now() + seconds;
    while (seconds_now() < end)
        poll_politely(endpoint);
}

/* Repeats every 251 bytes, so that no shift by a power of two goes unseen. */
static void fill(unsigned char *data, size_t bytes, uint64_t tag)
{
    size_t done = min_size(bytes, 251);
    for (size_t i = 0; i < done; i++)
        data[i] = (unsigned char)hash_word(tag, i);
    for (; done < bytes; done *= 2)
        memcpy(data + done, data, min_size(done, bytes - done));
}

static struct message *make_message(uint64_t tag, size_t bytes)
{
    struct message *message = check_calloc(1, sizeof *message + bytes + GUARD_BYTES);
    memset(&message->transfer, GUARD, sizeof message->transfer);
    memset(message->data + bytes, GUARD, GUARD_BYTES);
    message->tag = tag;
    message->bytes = bytes;
    return message;
}

struct message *net_send(struct ofi_endpoint *endpoint, int peer, uint64_t tag, size_t bytes)
{
    struct message *message = make_message(tag, bytes);
    fill(message->data, bytes, tag);
    ofi_send(endpoint, &message->transfer, peer, tag, message->data, bytes);
    return message;
}

struct message *net_receive(struct ofi_endpoint *endpoint, int peer, uint64_t tag, size_t bytes)
{
    struct message *message = make_message(tag, bytes);
    message->incoming = true;
    ofi_receive(endpoint, &message->transfer, peer, tag, message->data, bytes);
    return message;
}

enum ofi_state net_wait(struct ofi_endpoint *endpoint, const struct message *message)
{
    if (gettid() == getpid())
        check_doing("%s %zu bytes with tag %#llx", message->incoming ? "receiving" : "sending",
                    message->bytes, (unsigned long long)message->tag);
    while (ofi_state(&message->transfer) == OFI_PENDING)
        poll_politely(endpoint);
    for (size_t i = 0; i < GUARD_BYTES; i++)
        CHECK_EQUAL(message->data[message->bytes + i], GUARD);
    return ofi_state(&message->transfer);
}

void net_finish(struct ofi_endpoint *endpoint, struct message *message)
{
    if (net_wait(endpoint, message) != OFI_DONE)
        CHECK_FAIL("the transfer failed: %s", ofi_failure(&message->transfer));
    if (message->incoming) {
        unsigned char *wanted = check_calloc(1, message->bytes + 1);
        fill(wanted, message->bytes, message->tag);
        CHECK(memcmp(message->data, wanted, message->bytes) == 0);
        free(wanted);
    }
    free(message);
}

void net_exchange(struct ofi_endpoint *endpoint, int peer, uint64_t tag)
{
    struct message *receive = net_receive(endpoint, peer, tag, 8);
    net_finish(endpoint, net_send(endpoint, peer, tag, 8));
    net_finish(endpoint, receive);
}
