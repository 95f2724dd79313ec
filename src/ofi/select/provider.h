/* Which libfabric provider a rank uses, and on which network cards (rails). */
#ifndef OFI_SELECT_PROVIDER_H
#define OFI_SELECT_PROVIDER_H

#include "ofi/select/interface.h"
#include "ofi/select/library.h"

enum {
    MAX_RAILS = 8,
    RAIL_NAMES_BYTES = 256 /* for libfabric's addresses of all rails */
};

/* What Strata knows of a provider beyond what fi_getinfo says. */
struct provider_traits {
    const char *name;
    bool rdma;          /* it is preferred to TCP */
    bool over_ip;       /* it uses the chosen IP interface, not a card of its own */
    bool has_rails;     /* each card is a domain, and a process may open several */
    bool offloads;      /* the card alone delivers what was injected */
    bool needs_monitor; /* a domain does not open without a memory monitor */
    const char *advice; /* for when it fails to open */
};

struct provider {
    struct fi_info *rails[MAX_RAILS]; /* in the order of their names */
    int rail_count;
    int home; /* the nearest rail, which takes the short messages */
    struct provider_traits traits;
    bool tcp;            /* `net`, or `tcp` from 1.18: one plain socket for each peer */
    bool registers;      /* buffers must be registered */
    bool misses_rdma;    /* it is on TCP beside an RDMA fabric, and no setting asked for that */
    size_t inject_bytes; /* the longest packet that the card takes whole when it is posted */
    char interface[96];
    char reason[192];
};

/* provider_free is due even after a failure. */
strata_status provider_choose(const struct ofi_options *options, const struct interface *interface,
                              bool allow_rdma, struct provider *chosen);
void provider_free(struct provider *provider);

static inline const char *provider_name(const struct provider *provider)
{
    return provider->rails[0]->fabric_attr->prov_name;
}

#endif
