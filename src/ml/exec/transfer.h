/* A send or receive between two ranks of a team. */
#ifndef ML_EXEC_TRANSFER_H
#define ML_EXEC_TRANSFER_H

#include "base/util.h"
#include "bcol/plan.h"
#include "ofi/ofi.h"

struct transfer {
    struct ofi_transfer ofi;
    char *data;  /* of a receive that may be shorter */
    int rank;    /* the peer's, in the team */
    bool active; /* it has started, and its end has not been noted */
};

/* True once it has ended well, and of one that never started. The watchdog explains a failure. */
static inline bool transfer_is_over(struct transfer *transfer)
{
    if (transfer->active && ofi_state(&transfer->ofi) == OFI_DONE)
        transfer->active = false;
    return !transfer->active;
}

static inline bool transfer_has_failed(const struct transfer *transfer)
{
    return transfer->active && ofi_state(&transfer->ofi) == OFI_FAILED;
}

#endif
