#include "ofi/provider.h"

#include "base/status.h"
#include "base/util.h"

#include <rdma/fi_errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Best first. Before 1.18 `tcp` has no RDM endpoint of its own, and `net` is the direct one. */
static const char *const rdma_providers[] = {"cxi", "efa", "opx", "psm2", "verbs"};
static const char *const ip_providers[] = {"net", "tcp", "sockets"};

static const char register_suffix[] = ":register";

struct query {
    const struct interface *interface;
    const char *device; /* the RDMA device that STRATA_INTERFACE names, or NULL */
    bool out_of_memory;
};

static bool is_over_ip(const char *name)
{
    size_t core = strcspn(name, ";");
    for (size_t i = 0; i < COUNT_OF(ip_providers); i++)
        if (strncmp(ip_providers[i], name, core) == 0 && !ip_providers[i][core])
            return true;
    return false;
}

static bool is_plain_tcp(const char *name)
{
    return strcmp(name, "net") == 0 || strcmp(name, "tcp") == 0;
}

static int tag_bits_of(const struct fi_info *info)
{
    uint64_t format = info->ep_attr->mem_tag_format;
    return format ? 64 - __builtin_clzll(format) : 64;
}

static struct fi_info *make_hints(const char *name, uint64_t caps, int mr_mode)
{
    struct fi_info *hints = libfabric.dupinfo(NULL);
    if (!hints)
        return NULL;
    hints->caps = caps;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode =
        mr_mode | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    if (is_over_ip(name)) /* or it would start a thread */
        hints->domain_attr->control_progress = hints->domain_attr->data_progress =
            FI_PROGRESS_MANUAL;
    hints->fabric_attr->prov_name = strdup(name);
    if (hints->fabric_attr->prov_name)
        return hints;
    libfabric.freeinfo(hints);
    return NULL;
}

/* A provider on its own beats the same one under a utility layer. */
static const struct fi_info *best_offer(const struct fi_info *offers, const char *name,
                                        const char *device)
{
    const struct fi_info *layered = NULL;
    for (const struct fi_info *offer = offers; offer; offer = offer->next) {
        /* ofi_rxd cuts a long message short without saying so. */
        if (strstr(offer->fabric_attr->prov_name, "ofi_rxd") ||
            offer->ep_attr->max_msg_size < OFI_MAX_MESSAGE_BYTES ||
            tag_bits_of(offer) < TAG_BITS_NEEDED ||
            (device && strncmp(offer->domain_attr->name, device, strlen(device)) != 0))
            continue;
        if (strcmp(offer->fabric_attr->prov_name, name) == 0)
            return offer;
        layered = layered ? layered : offer;
    }
    return layered;
}

static struct fi_info *ask(struct query *query, const char *name, uint64_t caps, int mr_mode)
{
    char text[INET6_ADDRSTRLEN];
    const char *source = is_over_ip(name) ? ip_text(&query->interface->ip, text) : NULL;
    struct fi_info *hints = make_hints(name, caps, mr_mode);
    struct fi_info *offers = NULL;
    int error = hints ? libfabric.getinfo(libfabric.version, source, NULL, source ? FI_SOURCE : 0,
                                          hints, &offers)
                      : -FI_ENOMEM;
    const struct fi_info *best = error ? NULL : best_offer(offers, name, query->device);
    struct fi_info *copy = best ? libfabric.dupinfo(best) : NULL;
    query->out_of_memory |= error == -FI_ENOMEM || (best && !copy);
    libfabric.freeinfo(offers);
    libfabric.freeinfo(hints);
    return copy;
}

/* A provider that can do without our registrations copies small messages, which is cheaper. */
static struct fi_info *find(struct query *query, const char *name)
{
    if (is_over_ip(name) && (query->device || query->interface->ip.family == AF_UNSPEC))
        return NULL;
    uint64_t caps = FI_TAGGED | (is_plain_tcp(name) ? FI_MSG | FI_DIRECTED_RECV : 0);
    struct fi_info *info = ask(query, name, caps, 0);
    return info || query->out_of_memory ? info : ask(query, name, caps, FI_MR_LOCAL);
}

static struct fi_info *find_first(struct query *query, const char *const *names, size_t count)
{
    struct fi_info *info = NULL;
    for (size_t i = 0; i < count && !info && !query->out_of_memory; i++)
        info = find(query, names[i]);
    return info;
}

static strata_status explain_none(const struct query *query, const char *name)
{
    if (query->out_of_memory)
        return FAIL_NO_MEMORY("a libfabric query");
    char live[256];
    interface_list(live, sizeof live);
    if (query->device)
        return FAIL(STRATA_ERR_NETWORK,
                    "STRATA_INTERFACE=%s names no interface or RDMA device that leads to the other "
                    "ranks; the live interfaces here are: %s",
                    query->device, live);
    if (query->interface->ip.family == AF_UNSPEC && (!*name || is_over_ip(name)))
        return FAIL(STRATA_ERR_NETWORK,
                    "no interface leads to the other ranks; the live interfaces here are: %s",
                    live);
    const char *filter = getenv("FI_PROVIDER");
    return FAIL(STRATA_ERR_NETWORK,
                "libfabric has no usable provider%s%s%s%s; `fi_info -t FI_EP_RDM -c FI_TAGGED` "
                "lists the candidates",
                *name ? " for STRATA_PROVIDER=" : "", name, filter ? " within FI_PROVIDER=" : "",
                filter ? filter : "");
}

static void describe(struct provider *chosen, const struct query *query, bool named)
{
    const struct interface *interface = query->interface;
    char address[INET6_ADDRSTRLEN];
    if (chosen->over_ip)
        (void)snprintf(chosen->interface, sizeof chosen->interface, "%s",
                       *interface->name ? interface->name : ip_text(&interface->ip, address));
    else
        (void)snprintf(chosen->interface, sizeof chosen->interface, "%s",
                       chosen->info->domain_attr->name);

    const char *why_provider = named             ? "STRATA_PROVIDER names it"
                               : chosen->over_ip ? "it is the fastest here over IP"
                                                 : "it is the best here with RDMA";
    const char *why_interface = chosen->over_ip ? interface->reason
                                : query->device ? "STRATA_INTERFACE names it"
                                                : "the provider lists it first";
    (void)snprintf(chosen->reason, sizeof chosen->reason,
                   "the provider because %s, the interface because %s", why_provider,
                   why_interface);
}

strata_status provider_choose(const struct settings *settings, const struct interface *interface,
                              bool allow_rdma, struct provider *chosen)
{
    TRY(library_load());
    char name[SETTING_TEXT_BYTES];
    memcpy(name, settings->provider, sizeof name);
    char *suffix = strrchr(name, ':');
    bool always_register = suffix && strcmp(suffix, register_suffix) == 0;
    if (always_register)
        *suffix = '\0';

    struct query query = {.interface = interface};
    if (*settings->interface && !interface->named)
        query.device = settings->interface;
    struct fi_info *info = NULL;
    if (*name)
        info = find(&query, name);
    else if (allow_rdma && !interface->named && (query.device || !interface->loopback))
        info = find_first(&query, rdma_providers, COUNT_OF(rdma_providers));
    if (!*name && !info)
        info = find_first(&query, ip_providers, COUNT_OF(ip_providers));
    if (!info)
        return explain_none(&query, name);

    *chosen = (struct provider){
        .info = info,
        .over_ip = is_over_ip(info->fabric_attr->prov_name),
        .tcp = is_plain_tcp(info->fabric_attr->prov_name),
        .registers = always_register || (info->domain_attr->mr_mode & FI_MR_LOCAL),
        .tag_bits = tag_bits_of(info),
    };
    /* ofi_rxm passes this on to the provider beneath it only as the endpoint's default. */
    if (!chosen->tcp)
        info->tx_attr->op_flags |= FI_TRANSMIT_COMPLETE;
    describe(chosen, &query, *name);
    return STRATA_OK;
}

strata_status ofi_preview(const struct settings *settings, char *text, size_t capacity)
{
    struct ofi_interface_list mine;
    ofi_list_interfaces(settings, &mine);
    memset(mine.bytes + offsetof(struct survey, stack), 0, sizeof(uint64_t));
    struct ofi_options options = {.settings = settings, .ranks = 1, .interface_lists = &mine};
    struct interface interface;
    interface_choose(&options, interface_probe, &interface);
    if (!interface.named)
        interface.reason = "it is this host's best link";
    if (interface.ip.family == AF_UNSPEC) {
        options.one_host = true;
        interface_choose(&options, interface_probe, &interface);
        interface.reason = "this host has no other";
    }

    struct provider provider;
    TRY(provider_choose(settings, &interface, true, &provider));
    (void)snprintf(text, capacity, "%s on %s: %s", provider.info->fabric_attr->prov_name,
                   provider.interface, provider.reason);
    libfabric.freeinfo(provider.info);
    return STRATA_OK;
}
