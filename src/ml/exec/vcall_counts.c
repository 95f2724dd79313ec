/* Naming the wrong count in a v-call. */
#include "ml/exec/vcall_parts.h"

#include <inttypes.h>

static const char *name_of(const struct prepared *prepared)
{
    return strata_collective_name(prepared->identity.call.summary.collective);
}

strata_status vcall_name_counts(const struct exec *exec, const struct prepared *prepared,
                                int sender, int receiver, size_t sent, size_t expected)
{
    return FAIL(STRATA_ERR_MISMATCH,
                "mismatch in call %" PRIu64 ": in %s, rank %d sends %zu elements to rank %d, which "
                "expects %zu",
                exec->calls, name_of(prepared), sender, sent / prepared->element, receiver,
                expected / prepared->element);
}

strata_status vcall_wrong_length(const struct exec *exec, int sender, int receiver, size_t sent,
                                 size_t expected)
{
    return vcall_name_counts(exec, exec->vcall->prepared, sender, receiver, sent, expected);
}

strata_status vcall_accept_other(struct exec *exec, const struct block *block, size_t length)
{
    if (length == 0 || length > block->bytes || !exec->vcall->accepts_shorter)
        return vcall_wrong_length(exec, block->rank, exec->group->rank, length, block->bytes);
    exec->shorter_blocks++;
    return STRATA_OK;
}

strata_status vcall_check_leader(const struct exec *exec, const struct transfer *transfer)
{
    if (!transfer_has_failed(transfer) || ofi_failure_kind(&transfer->ofi) == OFI_OTHER_FAILURE)
        return STRATA_OK;
    bool excess = ofi_failure_kind(&transfer->ofi) == OFI_WRONG_LENGTH;
    return FAIL(STRATA_ERR_MISMATCH,
                "mismatch in call %" PRIu64 ": in %s, the node of rank %d %s the node of rank %d; "
                "STRATA_STRICT=1 names the counts",
                exec->calls, name_of(exec->vcall->prepared), transfer->rank,
                excess ? "sends more than is expected on" : "sends nothing of what is expected on",
                exec->group->rank);
}
