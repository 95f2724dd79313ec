#include "ofi/select/provider.h"

#include "base/status.h"
#include "base/util.h"
#include "ofi/select/cards.h"
#include "ofi/select/process.h"

#include <rdma/fi_errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Best first. Before 1.18 `tcp` has no RDM endpoint of its own, and `net` is the direct one. `psm3`
 * comes last because it also offers itself on plain Ethernet. */
static const struct provider_traits known[] = {
    {"cxi", .rdma = true, .has_rails = true},
    {"efa", .rdma = true, .has_rails = true, .needs_monitor = true},
    {"opx", .rdma = true},
    {"psm2", .rdma = true, .advice = " (beside an MPI that also uses psm2, set PSM2_MULTI_EP=1)"},
    {"verbs", .rdma = true, .has_rails = true, .offloads = true},
    {"net", .over_ip = true},
    {"tcp", .over_ip = true},
    {"sockets", .over_ip = true},
    {"psm3", .advice = " (beside an MPI that also uses psm3, set PSM3_MULTI_EP=1)"},
};

static const char register_suffix[] = ":register";

struct query {
    const struct interface *interface;
    const char *device; /* the RDMA device that STRATA_INTERFACE names, or NULL */
    bool out_of_memory;
    struct provider *chosen;
};

/* The name may go on to a utility layer, as in "verbs;ofi_rxm". */
static struct provider_traits traits_of(const char *name)
{
    size_t core = strcspn(name, ";");
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strncmp(known[i].name, name, core) == 0 && !known[i].name[core])
            return known[i];
    return (struct provider_traits){0};
}

static bool is_plain_tcp(const char *name)
{
    return strcmp(name, "net") == 0 || strcmp(name, "tcp") == 0;
}

/* ---- Choosing among one provider's offers ---- */

static const char *card_of(const struct fi_info *offer)
{
    const struct fi_device_attr *device = offer->nic ? offer->nic->device_attr : NULL;
    return device && device->name ? device->name : offer->domain_attr->name;
}

static size_t speed_of(const struct fi_info *offer)
{
    return offer->nic && offer->nic->link_attr ? offer->nic->link_attr->speed : 0;
}

static bool is_usable(const struct query *query, const struct fi_info *offer)
{
    /* ofi_rxd cuts a long message short without saying so. */
    return !strstr(offer->fabric_attr->prov_name, "ofi_rxd") &&
           offer->ep_attr->max_msg_size >= OFI_MAX_MESSAGE_BYTES &&
           (!query->device ||
            strncmp(offer->domain_attr->name, query->device, strlen(query->device)) == 0);
}

static bool is_named(const struct query *query, const struct fi_info *offer)
{
    const struct interface *interface = query->interface;
    if (query->device)
        return strcmp(card_of(offer), query->device) == 0;
    union ip_address ip = {0};
    if (offer->addr_format == FI_SOCKADDR_IN || offer->addr_format == FI_SOCKADDR_IN6)
        memcpy(&ip, offer->src_addr, min_size(offer->src_addrlen, sizeof ip));
    return interface->named &&
           (ip_same(&ip, &interface->ip) || strcmp(offer->domain_attr->name, interface->name) == 0);
}

/* What counts, most first: STRATA_INTERFACE names the card; the provider is on its own, not under a
 * utility layer; the link is not down; its speed, where the provider leaves the card to us. */
static uint64_t merit_of(const struct query *query, const struct fi_info *offer)
{
    const char *name = offer->fabric_attr->prov_name;
    bool down = offer->nic && offer->nic->link_attr && offer->nic->link_attr->state == FI_LINK_DOWN;
    return (uint64_t)is_named(query, offer) << 63 | (uint64_t)!strchr(name, ';') << 62 |
           (uint64_t)!down << 61 | (traits_of(name).has_rails ? speed_of(offer) : 0);
}

/* The first offer of the best card whose name comes after `after`. */
static const struct fi_info *next_card(const struct query *query, const struct fi_info *offers,
                                       const struct fi_info *best, const char *after)
{
    const struct fi_info *next = NULL;
    for (const struct fi_info *offer = offers; offer; offer = offer->next)
        if (is_usable(query, offer) && merit_of(query, offer) == merit_of(query, best) &&
            offer->addr_format == best->addr_format && strverscmp(card_of(offer), after) > 0 &&
            (!next || strverscmp(card_of(offer), card_of(next)) < 0))
            next = offer;
    return next;
}

static void add_rail(struct query *query, const struct fi_info *offer)
{
    struct provider *chosen = query->chosen;
    chosen->rails[chosen->rail_count] = libfabric.dupinfo(offer);
    query->out_of_memory |= !chosen->rails[chosen->rail_count++];
}

static void take_rails(struct query *query, const struct fi_info *offers)
{
    const struct fi_info *best = NULL;
    for (const struct fi_info *offer = offers; offer; offer = offer->next)
        if (is_usable(query, offer) && (!best || merit_of(query, offer) > merit_of(query, best)))
            best = offer;
    if (!best)
        return;
    if (!traits_of(best->fabric_attr->prov_name).has_rails) {
        add_rail(query, best);
        return;
    }
    size_t most = min_size(MAX_RAILS, RAIL_NAMES_BYTES / max_size(best->src_addrlen, 1));
    for (const struct fi_info *card = next_card(query, offers, best, "");
         card && (size_t)query->chosen->rail_count < most;
         card = next_card(query, offers, best, card_of(card)))
        add_rail(query, card);
}

/* ---- Choosing the provider ---- */

/* With FI_MR_LOCAL, a provider uses our registrations and makes none of its own for our buffers. */
static struct fi_info *make_hints(const char *name)
{
    struct fi_info *hints = libfabric.dupinfo(NULL);
    if (!hints)
        return NULL;
    hints->caps = FI_MSG | FI_SEND | FI_RECV | FI_RMA | FI_READ | FI_REMOTE_READ |
                  (is_plain_tcp(name) ? FI_TAGGED | FI_DIRECTED_RECV : 0);
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY |
                                  FI_MR_ENDPOINT | (traits_of(name).over_ip ? 0 : FI_MR_LOCAL);
    if (traits_of(name).over_ip) /* or it would start a thread */
        hints->domain_attr->control_progress = hints->domain_attr->data_progress =
            FI_PROGRESS_MANUAL;
    hints->fabric_attr->prov_name = strdup(name);
    if (hints->fabric_attr->prov_name)
        return hints;
    libfabric.freeinfo(hints);
    return NULL;
}

/* Does nothing once an earlier provider has been taken. */
static void try_provider(struct query *query, const char *name)
{
    bool over_ip = traits_of(name).over_ip;
    if (query->chosen->rail_count || query->out_of_memory ||
        (over_ip && (query->device || query->interface->ip.family == AF_UNSPEC)))
        return;
    char text[INET6_ADDRSTRLEN];
    const char *source = over_ip ? ip_text(&query->interface->ip, text) : NULL;
    struct fi_info *hints = make_hints(name);
    struct fi_info *offers = NULL;
    int error = hints ? libfabric.getinfo(libfabric.version, source, NULL, source ? FI_SOURCE : 0,
                                          hints, &offers)
                      : -FI_ENOMEM;
    query->out_of_memory = error == -FI_ENOMEM;
    if (!error)
        take_rails(query, offers);
    libfabric.freeinfo(offers);
    libfabric.freeinfo(hints);
}

/* The second pass serves an FI_PROVIDER that leaves only RDMA, on one host. */
static void try_known_providers(struct query *query, bool allow_rdma)
{
    const struct interface *interface = query->interface;
    bool rdma_first = allow_rdma && !interface->named && (query->device || !interface->loopback);
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i].rdma ? rdma_first : known[i].over_ip || allow_rdma)
            try_provider(query, known[i].name);
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i].rdma && allow_rdma && !rdma_first)
            try_provider(query, known[i].name);
}

static strata_status explain_none(const struct query *query, const char *name)
{
    if (query->out_of_memory)
        return FAIL_NO_MEMORY("a libfabric query");
    char live[256];
    interface_describe_live(live, sizeof live);
    if (query->device)
        return FAIL(STRATA_ERR_NETWORK,
                    "STRATA_INTERFACE=%s names no interface or RDMA device that leads to the other "
                    "ranks; the live interfaces here are: %s",
                    query->device, live);
    if (query->interface->ip.family == AF_UNSPEC && (!*name || traits_of(name).over_ip))
        return FAIL(STRATA_ERR_NETWORK,
                    "no interface leads to the other ranks; the live interfaces here are: %s",
                    live);
    const char *filter = getenv("FI_PROVIDER");
    return FAIL(STRATA_ERR_NETWORK,
                "libfabric has no usable provider%s%s%s%s; `fi_info -t FI_EP_RDM -c FI_RMA` "
                "lists the candidates",
                *name ? " for STRATA_PROVIDER=" : "", name, filter ? " within FI_PROVIDER=" : "",
                filter ? filter : "");
}

/* FI_PROVIDER lists the providers to use, or after a "^" those to leave out. */
static bool filter_asks_for(const char *name)
{
    const char *filter = getenv("FI_PROVIDER");
    return filter && *filter != '^' && strstr(filter, name) && !strstr(filter, "verbs");
}

static void complete(struct provider *chosen, const struct ofi_options *options,
                     bool always_register)
{
    const struct fi_info *first = chosen->rails[0];
    const char *cards[MAX_RAILS];
    chosen->traits = traits_of(provider_name(chosen));
    chosen->tcp = is_plain_tcp(provider_name(chosen));
    chosen->registers = always_register || !chosen->tcp;
    chosen->inject_bytes = chosen->traits.offloads ? first->tx_attr->inject_size : 0;
    for (int rail = 0; rail < chosen->rail_count; rail++) {
        cards[rail] = card_of(chosen->rails[rail]);
        /* ofi_rxm passes this on to the provider beneath it only as the endpoint's default. */
        if (!chosen->tcp)
            chosen->rails[rail]->tx_attr->op_flags |= FI_TRANSMIT_COMPLETE;
    }
    chosen->home = cards_nearest(cards, chosen->rail_count, options->near_cards, options->rank);
}

/* Names the nearest rail first. */
static void describe(struct provider *chosen, const struct query *query, bool named)
{
    const struct interface *interface = query->interface;
    bool over_ip = chosen->traits.over_ip;
    char address[INET6_ADDRSTRLEN];
    const char *ip_name = *interface->name ? interface->name : ip_text(&interface->ip, address);
    for (int i = 0; i < chosen->rail_count; i++) {
        const struct fi_info *rail = chosen->rails[(chosen->home + i) % chosen->rail_count];
        size_t used = strlen(chosen->interface);
        (void)snprintf(chosen->interface + used, sizeof chosen->interface - used, "%s%s",
                       i ? "+" : "", over_ip ? ip_name : rail->domain_attr->name);
    }

    const char *why_provider = named     ? "STRATA_PROVIDER names it"
                               : over_ip ? "it is the fastest here over IP"
                                         : "it is the best here with RDMA";
    const char *why_interface = over_ip                             ? interface->reason
                                : query->device || interface->named ? "STRATA_INTERFACE names it"
                                : chosen->traits.has_rails ? "no card here has a faster link"
                                                           : "the provider lists it first";
    (void)snprintf(chosen->reason, sizeof chosen->reason,
                   "the provider because %s, the interface because %s", why_provider,
                   why_interface);
}

strata_status provider_choose(const struct ofi_options *options, const struct interface *interface,
                              bool allow_rdma, struct provider *chosen)
{
    TRY(library_load());
    const struct settings *settings = options->settings;
    char name[SETTING_TEXT_BYTES];
    memcpy(name, settings->provider, sizeof name);
    char *suffix = strrchr(name, ':');
    bool always_register = suffix && strcmp(suffix, register_suffix) == 0;
    if (always_register)
        *suffix = '\0';

    struct query query = {.interface = interface, .chosen = chosen};
    if (*settings->interface && !interface->named)
        query.device = settings->interface;
    if (*name)
        try_provider(&query, name);
    else
        try_known_providers(&query, allow_rdma);
    if (!chosen->rail_count || query.out_of_memory)
        return explain_none(&query, name);

    complete(chosen, options, always_register);
    describe(chosen, &query, *name);
    chosen->misses_rdma = chosen->traits.over_ip && !*name && !interface->named &&
                          !interface->loopback && !filter_asks_for(chosen->traits.name) &&
                          cards_have_fabric("/sys");
    return STRATA_OK;
}

void provider_free(struct provider *provider)
{
    for (int rail = 0; rail < provider->rail_count; rail++)
        libfabric.freeinfo(provider->rails[rail]);
}

strata_status ofi_preview(const struct settings *settings, char *text, size_t capacity)
{
    struct ofi_interface_list mine;
    ofi_list_interfaces(settings, &mine);
    memset(mine.bytes + offsetof(struct interface_list, stack), 0, sizeof(uint64_t));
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

    struct provider provider = {0};
    struct process_state state;
    process_save(&state);
    strata_status status = provider_choose(&options, &interface, true, &provider);
    process_restore(&state);
    if (status == STRATA_OK)
        (void)snprintf(text, capacity, "%s on %s: %s", provider_name(&provider), provider.interface,
                       provider.reason);
    provider_free(&provider);
    return status;
}
