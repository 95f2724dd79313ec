/* Opening and closing the endpoint, and the addresses of its peers. */
#include "ofi/endpoint.h"

#include "base/log.h"
#include "base/random.h"
#include "base/status.h"
#include "base/util.h"

#include <errno.h>
#include <rdma/fi_cm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

_Static_assert(sizeof(struct card) == sizeof(struct ofi_address), "a card fills its bytes");

/* For the rest of start-up: the lifeline, a team's memory and the first connections. */
enum { SPARE_DESCRIPTORS = 8 };

static strata_status check(const struct provider *provider, const char *call, int result)
{
    if (result == 0)
        return STRATA_OK;
    bool exhausted = result == -FI_ENOMEM || result == -FI_EMFILE;
    return FAIL(exhausted ? STRATA_ERR_RESOURCE : STRATA_ERR_NETWORK,
                "cannot open libfabric's %s provider on %s: %s: %s",
                provider->info->fabric_attr->prov_name, provider->interface, call,
                libfabric.strerror(abs(result)));
}

/* Closing an endpoint that has no address vector crashes `net`, so at worst it stays open. */
static int bind_addresses(struct ofi_endpoint *endpoint)
{
    int result = fi_ep_bind(endpoint->ep, &endpoint->av->fid, 0);
    if (result != 0 && fi_ep_bind(endpoint->ep, &endpoint->av->fid, 0) != 0)
        endpoint->ep = NULL;
    return result;
}

static strata_status open_objects(struct ofi_endpoint *endpoint, struct card *card)
{
    const struct provider *provider = &endpoint->provider;
    struct fi_info *info = provider->info;
    struct fi_cq_attr cq = {.format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_NONE};
    struct fi_av_attr av = {.type = info->domain_attr->av_type, .count = (size_t)endpoint->ranks};
    if (av.type == FI_AV_UNSPEC)
        av.type = FI_AV_TABLE;
    size_t name_bytes = sizeof card->name;

    TRY(check(provider, "fi_fabric", libfabric.fabric(info->fabric_attr, &endpoint->fabric, NULL)));
    TRY(check(provider, "fi_domain", fi_domain(endpoint->fabric, info, &endpoint->domain, NULL)));
    TRY(check(provider, "fi_cq_open", fi_cq_open(endpoint->domain, &cq, &endpoint->cq, NULL)));
    TRY(check(provider, "fi_av_open", fi_av_open(endpoint->domain, &av, &endpoint->av, NULL)));
    TRY(check(provider, "fi_endpoint", fi_endpoint(endpoint->domain, info, &endpoint->ep, NULL)));
    TRY(check(provider, "fi_ep_bind", bind_addresses(endpoint)));
    TRY(check(provider, "fi_ep_bind",
              fi_ep_bind(endpoint->ep, &endpoint->cq->fid, FI_TRANSMIT | FI_RECV)));
    TRY(check(provider, "fi_enable", fi_enable(endpoint->ep)));
    TRY(check(provider, "fi_getname", fi_getname(&endpoint->ep->fid, card->name, &name_bytes)));
    card->name_bytes = (uint8_t)name_bytes;
    return STRATA_OK;
}

static void close_objects(struct ofi_endpoint *endpoint)
{
    if (endpoint->ep && endpoint->provider.tcp)
        socket_leave_all(endpoint);
    else if (endpoint->ep)
        abandon_await_receives(endpoint);
    if (endpoint->ep)
        abandon_all(endpoint);
    for (struct peer *peer = LIST_FIRST(&endpoint->known), *next; peer; peer = next) {
        next = LIST_NEXT(peer, known);
        parcel_free_all(peer);
        free(peer);
    }
    if (endpoint->av)
        fi_close(&endpoint->av->fid);
    if (endpoint->cq)
        fi_close(&endpoint->cq->fid);
    if (endpoint->domain)
        fi_close(&endpoint->domain->fid);
    if (endpoint->fabric)
        fi_close(&endpoint->fabric->fid);
    if (endpoint->provider.info)
        libfabric.freeinfo(endpoint->provider.info);
}

void ofi_close(struct ofi_endpoint *endpoint)
{
    if (!endpoint)
        return;
    close_objects(endpoint);
    free(endpoint->cards);
    free(endpoint->peers);
    free(endpoint);
}

/* Sets *rdma once the provider is known, even if it then fails to open. */
static strata_status open_on(const struct ofi_options *options, const struct interface *interface,
                             bool *rdma, struct ofi_endpoint *endpoint, struct card *card)
{
    endpoint->rank = options->rank;
    endpoint->ranks = options->ranks;
    endpoint->threads = options->threads;
    endpoint->one_subnet = !interface->routed;
    endpoint->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    endpoint->cards = calloc((size_t)options->ranks, sizeof(struct card));
    endpoint->peers = calloc((size_t)options->ranks, sizeof(struct peer *));
    bool allow_rdma = *rdma;
    *rdma = false;
    if (!endpoint->cards || !endpoint->peers)
        return FAIL_NO_MEMORY("network addresses");

    struct provider *provider = &endpoint->provider;
    TRY(provider_choose(options->settings, interface, allow_rdma, provider));
    *rdma = !provider->over_ip;
    endpoint->tag_mask = UINT64_MAX >> (64 - provider->tag_bits + 1);
    endpoint->more_bit = endpoint->tag_mask + 1;
    endpoint->bounce_limit = options->settings->bounce_limit;
    *card = (struct card){.salt = random_word(),
                          .tag_bits = (uint8_t)provider->tag_bits,
                          .family = provider->over_ip ? (uint8_t)interface->ip.family : 0};
    const char *name = provider->info->fabric_attr->prov_name;
    (void)snprintf(card->provider, sizeof card->provider, "%s", name);
    endpoint->description = (struct ofi_description){.provider = name,
                                                     .interface = provider->interface,
                                                     .reason = provider->reason,
                                                     .ip = interface->ip};
    return open_objects(endpoint, card);
}

bool out_of_descriptors(int wanted)
{
    int spare = eventfd(0, EFD_CLOEXEC);
    if (spare < 0)
        return errno == EMFILE || errno == ENFILE;
    bool out = wanted > 1 && out_of_descriptors(wanted - 1);
    close(spare);
    return out;
}

strata_status ofi_open(const struct ofi_options *options, struct ofi_endpoint **endpoint,
                       struct ofi_address *mine)
{
    *endpoint = NULL;
    memset(mine, 0, sizeof *mine);
    struct interface interface;
    interface_choose(options, interface_probe, &interface);

    for (bool rdma = true;; rdma = false) {
        struct card card;
        struct ofi_endpoint *fresh = calloc(1, sizeof *fresh);
        if (!fresh)
            return FAIL_NO_MEMORY("the network endpoint");
        strata_status status = open_on(options, &interface, &rdma, fresh, &card);
        /* A provider that has no descriptor to dial with only ever says "try again". */
        if (status == STRATA_OK && out_of_descriptors(SPARE_DESCRIPTORS))
            status = FAIL(STRATA_ERR_RESOURCE, "none are left for connections");
        if (status == STRATA_OK) {
            memcpy(mine, &card, sizeof card);
            *endpoint = fresh;
            return STRATA_OK;
        }
        /* libfabric reports this in many ways, "no provider" among them. */
        if (out_of_descriptors(SPARE_DESCRIPTORS))
            status = FAIL(STRATA_ERR_RESOURCE,
                          "too many open files for the network (raise ulimit -n): %s",
                          strata_last_error());
        ofi_close(fresh);
        if (!rdma || *options->settings->provider || *options->settings->interface)
            return status;
        log_message(STRATA_LOG_WARNING, "%s; trying TCP instead", strata_last_error());
    }
}

/* Every rank compares with rank 0, and so reaches the same verdict. */
static strata_status check_fit(const struct card *first, struct card *other, int rank)
{
    other->provider[sizeof other->provider - 1] = '\0';
    if (strcmp(first->provider, other->provider) != 0)
        return FAIL(STRATA_ERR_NETWORK,
                    "rank 0 chose libfabric's %s provider but rank %d chose %s; set "
                    "STRATA_PROVIDER to one that all hosts have",
                    first->provider, rank, other->provider);
    if (first->family != other->family)
        return FAIL(STRATA_ERR_NETWORK,
                    "one of ranks 0 and %d uses IPv4 and the other IPv6; set STRATA_INTERFACE to a "
                    "subnet that all hosts are on",
                    rank);
    if (first->tag_bits != other->tag_bits || other->name_bytes > sizeof other->name)
        return FAIL(STRATA_ERR_NETWORK, "ranks 0 and %d have incompatible versions of provider %s",
                    rank, first->provider);
    return STRATA_OK;
}

strata_status ofi_meet(struct ofi_endpoint *endpoint, const struct ofi_address *addresses)
{
    memcpy(endpoint->cards, addresses, (size_t)endpoint->ranks * sizeof *addresses);
    for (int rank = 0; rank < endpoint->ranks; rank++)
        TRY(check_fit(&endpoint->cards[0], &endpoint->cards[rank], rank));
    return STRATA_OK;
}

const struct ofi_description *ofi_describe(const struct ofi_endpoint *endpoint)
{
    return &endpoint->description;
}

int peer_add(struct ofi_endpoint *endpoint, int rank)
{
    struct peer *peer = calloc(1, sizeof *peer);
    if (!peer)
        return FI_ENOMEM;
    int inserted =
        fi_av_insert(endpoint->av, endpoint->cards[rank].name, 1, &peer->address, 0, NULL);
    if (inserted != 1) {
        free(peer);
        return inserted < 0 ? -inserted : FI_EADDRNOTAVAIL;
    }
    peer->rank = rank;
    peer->connection.socket = -1;
    TAILQ_INIT(&peer->posted);
    TAILQ_INIT(&peer->queued[RECEIVES]);
    TAILQ_INIT(&peer->queued[SENDS]);
    TAILQ_INIT(&peer->parcels);
    LIST_INSERT_HEAD(&endpoint->known, peer, known);
    endpoint->peers[rank] = peer;
    return 0;
}
