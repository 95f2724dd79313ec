/* Opening and closing the endpoint. */
#include "base/log.h"
#include "base/random.h"
#include "base/status.h"
#include "ofi/select/process.h"
#include "ofi/tcp/tcp.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* For the rest of start-up: the watchdog, a team's memory and the first connections. */
enum { SPARE_DESCRIPTORS = 8 };

static void free_tables(struct ofi_endpoint *endpoint)
{
    for (struct peer *peer = peer_after(endpoint, NULL), *next; peer; peer = next) {
        next = peer_after(endpoint, peer);
        free(peer);
    }
    struct table *messages = &endpoint->messages;
    for (struct ofi_table_entry *entry = table_after(messages, NULL), *next; entry; entry = next) {
        next = table_after(messages, entry);
        pool_put(endpoint, message_at(entry));
    }
    table_close(&endpoint->peers);
    table_close(&endpoint->receives);
    table_close(messages);
}

void ofi_close(struct ofi_endpoint *endpoint)
{
    if (!endpoint)
        return;
    if (endpoint->enabled && endpoint->addresses)
        (endpoint->hooks ? endpoint->hooks->closing : cancel_await_quiet)(endpoint);
    rails_close(endpoint);
    if (endpoint->resolver >= 0)
        close(endpoint->resolver);
    free_tables(endpoint);
    pool_unmap(endpoint);
    provider_free(&endpoint->provider);
    free(endpoint);
}

static bool initialise(struct ofi_endpoint *endpoint, const struct ofi_options *options)
{
    endpoint->rank = options->rank;
    endpoint->ranks = options->ranks;
    endpoint->threads = options->threads;
    endpoint->lazy = options->lazy;
    endpoint->ports = options->settings->ports;
    endpoint->resolver = -1;
    endpoint->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    TAILQ_INIT(&endpoint->announcements);
    TAILQ_INIT(&endpoint->loss_probes);
    for (int i = 0; i < SIZE_CLASSES; i++)
        TAILQ_INIT(&endpoint->spare[i]);
    return table_open(&endpoint->peers) && table_open(&endpoint->receives) &&
           table_open(&endpoint->messages);
}

static strata_status open_on(const struct ofi_options *options, const struct interface *interface,
                             bool allow_rdma, struct ofi_endpoint *endpoint)
{
    struct address *mine = &endpoint->own;
    struct provider *provider = &endpoint->provider;
    if (!initialise(endpoint, options))
        return FAIL_NO_MEMORY("the network endpoint");
    TRY(provider_choose(options, interface, allow_rdma, provider));
    endpoint->hooks = provider->tcp ? &tcp_hooks : NULL;
    endpoint->packet_bytes = provider->tcp ? OFI_EAGER_BYTES : PACKET_BYTES;
    transport_of(endpoint)->one_subnet = !interface->routed;
    endpoint->description = (struct ofi_description){.provider = provider_name(provider),
                                                     .interface = provider->interface,
                                                     .reason = provider->reason,
                                                     .ip = interface->ip,
                                                     .tcp = provider->traits.over_ip};
    *mine = (struct address){.salt = random_word(),
                             .family = provider->traits.over_ip ? (uint8_t)interface->ip.family : 0,
                             .misses_rdma = provider->misses_rdma};
    (void)snprintf(mine->provider, sizeof mine->provider, "%s", provider_name(provider));
    TRY(rails_open_domains(endpoint));
    TRY(options->lazy ? STRATA_OK : rails_open(endpoint));
    TRY(options->lazy || options->any_lazy ? resolution_open(endpoint, interface->ip) : STRATA_OK);
    /* A provider that has no descriptor to dial with only ever says "try again". */
    return out_of_descriptors(SPARE_DESCRIPTORS)
               ? FAIL(STRATA_ERR_RESOURCE, "none are left for connections")
               : STRATA_OK;
}

static strata_status open_best(const struct ofi_options *options, struct ofi_endpoint **endpoint,
                               struct ofi_address *mine)
{
    struct interface interface;
    interface_choose(options, interface_probe, &interface);
    for (bool allow_rdma = true;; allow_rdma = false) {
        struct ofi_endpoint *fresh = calloc(1, sizeof *fresh + sizeof(struct transport));
        if (!fresh)
            return FAIL_NO_MEMORY("the network endpoint");
        strata_status status = open_on(options, &interface, allow_rdma, fresh);
        if (status == STRATA_OK) {
            memcpy(mine, &fresh->own, sizeof *mine);
            *endpoint = fresh;
            return STRATA_OK;
        }
        /* libfabric reports this in many ways, "no provider" among them. */
        if (out_of_descriptors(SPARE_DESCRIPTORS))
            status = FAIL(STRATA_ERR_RESOURCE,
                          "too many open files for the network (raise ulimit -n): %s",
                          strata_last_error());
        bool was_rdma = fresh->provider.traits.rdma;
        ofi_close(fresh);
        if (!was_rdma || *options->settings->provider || *options->settings->interface)
            return status;
        log_message(STRATA_LOG_WARNING, "%s; trying TCP instead", strata_last_error());
    }
}

strata_status ofi_open(const struct ofi_options *options, struct ofi_endpoint **endpoint,
                       struct ofi_address *mine)
{
    *endpoint = NULL;
    memset(mine, 0, sizeof *mine);
    struct process_state state;
    process_save(&state);
    strata_status status = open_best(options, endpoint, mine);
    process_restore(&state);
    return status;
}

strata_status ofi_open_now(struct ofi_endpoint *endpoint, struct ofi_address *mine)
{
    struct process_state state;
    process_save(&state);
    strata_status status = rails_open(endpoint);
    process_restore(&state);
    endpoint->lazy = false;
    memcpy(mine, &endpoint->own, sizeof *mine);
    return status;
}

/* Every rank compares with rank 0, and so reaches the same result. */
static strata_status check_fit(const struct address *first, const struct address *other, int rank)
{
    int most = sizeof first->provider;
    if (strncmp(first->provider, other->provider, sizeof first->provider) != 0)
        return FAIL(STRATA_ERR_NETWORK,
                    "rank 0 chose libfabric's %.*s provider but rank %d chose %.*s; set "
                    "STRATA_PROVIDER to one that all hosts have",
                    most, first->provider, rank, most, other->provider);
    if (first->family != other->family)
        return FAIL(STRATA_ERR_NETWORK,
                    "one of ranks 0 and %d uses IPv4 and the other IPv6; set STRATA_INTERFACE to a "
                    "subnet that all hosts are on",
                    rank);
    if ((first->rails && other->rails && first->name_bytes != other->name_bytes) ||
        (size_t)other->rails * other->name_bytes > sizeof other->names)
        return FAIL(STRATA_ERR_NETWORK, "ranks 0 and %d have different kinds of %.*s address", rank,
                    most, first->provider);
    return STRATA_OK;
}

strata_status ofi_meet(struct ofi_endpoint *endpoint, const struct ofi_address *addresses)
{
    endpoint->addresses = addresses;
    struct address first = peer_address(endpoint, 0);
    bool all_miss_rdma = true;
    for (int rank = 0; rank < endpoint->ranks; rank++) {
        struct address other = peer_address(endpoint, rank);
        TRY(check_fit(&first, &other, rank));
        all_miss_rdma &= other.misses_rdma;
    }
    if (all_miss_rdma)
        endpoint->description.degraded =
            "the hosts have an RDMA fabric, but libfabric gives Strata only TCP "
            "(STRATA_PROVIDER=tcp accepts that)";
    return STRATA_OK;
}

const struct ofi_description *ofi_describe(const struct ofi_endpoint *endpoint)
{
    return &endpoint->description;
}
