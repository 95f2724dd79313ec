/* Which libfabric provider a rank uses. */
#ifndef OFI_PROVIDER_H
#define OFI_PROVIDER_H

#include "ofi/interface.h"
#include "ofi/library.h"

enum { TAG_BITS_NEEDED = 44 };

struct provider {
    struct fi_info *info; /* the caller frees it */
    bool over_ip;         /* it uses the chosen IP interface, not an RDMA device */
    bool tcp;             /* `net`, or `tcp` from 1.18: one plain socket for each peer */
    bool registers;       /* buffers must be registered */
    int tag_bits;
    char interface[96];
    char reason[192];
};

strata_status provider_choose(const struct settings *settings, const struct interface *interface,
                              bool allow_rdma, struct provider *chosen);

#endif
