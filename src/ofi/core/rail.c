/* Opening and closing libfabric's objects on each network card. */
#include "ofi/core/endpoint.h"

#include "base/log.h"
#include "base/status.h"
#include "ofi/select/process.h"

#include <rdma/fi_cm.h>
#include <stdlib.h>

/* Address vectors grow, and some take memory for all that they are told to expect. */
enum { EXPECTED_PEERS = 256 };

static strata_status check(const struct provider *provider, const char *call, int result)
{
    if (result == 0)
        return STRATA_OK;
    bool exhausted = abs(result) == FI_ENOMEM || abs(result) == FI_EMFILE;
    const char *advice = abs(result) == FI_ENOMEM && provider->registers
                             ? " (is ulimit -l too low?)"
                             : provider->traits.advice;
    return FAIL(exhausted ? STRATA_ERR_RESOURCE : STRATA_ERR_NETWORK,
                "cannot open libfabric's %s provider on %s: %s: %s%s", provider_name(provider),
                provider->interface, call, libfabric.strerror(abs(result)), advice ? advice : "");
}

static strata_status open_domain(struct ofi_endpoint *endpoint, int index)
{
    const struct provider *provider = &endpoint->provider;
    struct rail *rail = &endpoint->rails[index];
    struct fi_info *info = provider->rails[index];
    struct fi_cq_attr cq = {.format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_NONE};
    struct fi_av_attr av = {.type = info->domain_attr->av_type,
                            .count = (size_t)min_int(endpoint->ranks, EXPECTED_PEERS)};
    if (av.type == FI_AV_UNSPEC)
        av.type = FI_AV_TABLE;
    TRY(check(provider, "fi_fabric", libfabric.fabric(info->fabric_attr, &rail->fabric, NULL)));
    TRY(check(provider, "fi_domain", fi_domain(rail->fabric, info, &rail->domain, NULL)));
    TRY(check(provider, "fi_cq_open", fi_cq_open(rail->domain, &cq, &rail->cq, NULL)));
    return check(provider, "fi_av_open", fi_av_open(rail->domain, &av, &rail->av, NULL));
}

strata_status rails_open_domains(struct ofi_endpoint *endpoint)
{
    strata_status status = STRATA_OK;
    monitor_before_domains(&endpoint->monitor, &endpoint->provider.traits);
    for (int rail = 0; rail < endpoint->provider.rail_count && status == STRATA_OK; rail++)
        status = open_domain(endpoint, rail);
    bool hooked = monitor_after_domains(&endpoint->monitor, &endpoint->provider.traits);
    if (status == STRATA_OK && hooked)
        return FAIL(STRATA_ERR_NETWORK,
                    "this libfabric's %s provider replaces the process's memory hooks; set "
                    "FI_MR_CACHE_MONITOR=disabled to use it",
                    provider_name(&endpoint->provider));
    return status;
}

/* Returns libfabric's result, and names the last call. Closing an endpoint that has no address
 * vector crashes `net`, so at worst it stays open. */
static int open_ep(struct rail *rail, struct fi_info *info, const char **call)
{
    struct fid_ep *ep = NULL;
    *call = "fi_endpoint";
    int result = fi_endpoint(rail->domain, info, &ep, NULL);
    if (result != 0)
        return result;
    *call = "fi_ep_bind";
    result = fi_ep_bind(ep, &rail->av->fid, 0);
    if (result == 0 || fi_ep_bind(ep, &rail->av->fid, 0) == 0)
        rail->ep = ep;
    if (result == 0)
        result = fi_ep_bind(ep, &rail->cq->fid, FI_TRANSMIT | FI_RECV);
    if (result != 0)
        return result;
    *call = "fi_enable";
    return fi_enable(ep);
}

static void close_ep(struct rail *rail)
{
    if (rail->ep && fi_close(&rail->ep->fid) != -FI_EBUSY)
        rail->ep = NULL;
}

/* Each rank starts at another port, so that few of a node's ranks collide. */
static strata_status open_in_range(struct ofi_endpoint *endpoint)
{
    struct port_range ports = endpoint->ports;
    struct fi_info *info = endpoint->provider.rails[0];
    int count = ports.last - ports.first + 1;
    for (int i = 0; i < count; i++) {
        const char *call;
        in_port_t port = htons((uint16_t)(ports.first + (endpoint->rank + i) % count));
        memcpy((char *)info->src_addr + offsetof(union ip_address, port), &port, sizeof port);
        int result = open_ep(&endpoint->rails[0], info, &call);
        if (result != -FI_EADDRINUSE)
            return check(&endpoint->provider, call, result);
        close_ep(&endpoint->rails[0]);
    }
    return FAIL(STRATA_ERR_RESOURCE, "STRATA_PORTS=%d-%d has no free port left on %s", ports.first,
                ports.last, endpoint->provider.interface);
}

static strata_status open_rail(struct ofi_endpoint *endpoint, int index)
{
    const struct provider *provider = &endpoint->provider;
    struct rail *rail = &endpoint->rails[index];
    struct address *own = &endpoint->own;
    if (endpoint->ports.first && provider->traits.over_ip) {
        TRY(open_in_range(endpoint));
    } else {
        const char *call;
        int result = open_ep(rail, provider->rails[index], &call);
        TRY(check(provider, call, result));
    }
    size_t used = (size_t)index * own->name_bytes, bytes = sizeof own->names - used;
    TRY(check(provider, "fi_getname", fi_getname(&rail->ep->fid, own->names + used, &bytes)));
    own->name_bytes = (uint8_t)bytes;
    own->rails++;
    return STRATA_OK;
}

/* It may be called again after a failure. */
strata_status rails_open(struct ofi_endpoint *endpoint)
{
    const struct provider *provider = &endpoint->provider;
    for (int rail = endpoint->own.rails; rail < provider->rail_count; rail++) {
        close_ep(&endpoint->rails[rail]);
        TRY(open_rail(endpoint, rail));
    }
    for (int rail = 0; rail < provider->rail_count; rail++)
        TRY(check(provider, "posting buffers", progress_post_packets(endpoint, rail)));
    endpoint->enabled = true;
    return STRATA_OK;
}

int rails_open_late(struct ofi_endpoint *endpoint)
{
    struct process_state state;
    process_save(&state);
    endpoint->failed_to_open = rails_open(endpoint) != STRATA_OK;
    process_restore(&state);
    if (!endpoint->failed_to_open)
        return 0;
    log_message(STRATA_LOG_WARNING, "%s", strata_last_error());
    return ERROR_NO_ENDPOINT;
}

void rails_close(struct ofi_endpoint *endpoint)
{
    for (int rail = 0; rail < MAX_RAILS; rail++)
        close_ep(&endpoint->rails[rail]);
    pool_deregister(endpoint);
    for (struct rail *rail = endpoint->rails; rail < endpoint->rails + MAX_RAILS; rail++) {
        close_ep(rail); /* `cxi` refuses while registrations are bound to it */
        if (rail->av)
            fi_close(&rail->av->fid);
        if (rail->cq)
            fi_close(&rail->cq->fid);
        if (rail->domain)
            fi_close(&rail->domain->fid);
        if (rail->fabric)
            fi_close(&rail->fabric->fid);
    }
    monitor_close(&endpoint->monitor);
}
