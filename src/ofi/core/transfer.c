/* How a transfer ends, and why. */
#include "ofi/core/endpoint.h"

void transfer_end(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int error)
{
    transfer->error = error;
    endpoint->ended++;
    atomic_store_explicit(&transfer->state, error ? OFI_FAILED : OFI_DONE, memory_order_release);
}

void transfer_attach(struct ofi_transfer *transfer, struct ofi_buffer *buffer)
{
    buffer->owner = transfer;
    LIST_INSERT_HEAD(&transfer->buffers, buffer, sibling);
}

struct ofi_transfer *transfer_detach(struct ofi_buffer *buffer)
{
    struct ofi_transfer *owner = buffer->owner;
    if (owner)
        LIST_REMOVE(buffer, sibling);
    buffer->owner = NULL;
    return owner;
}

enum ofi_failure_kind ofi_failure_kind(const struct ofi_transfer *transfer)
{
    switch (transfer->error) {
    case ERROR_WRONG_LENGTH: return OFI_WRONG_LENGTH;
    case ERROR_NEVER_SENT: return OFI_NEVER_SENT;
    default: return OFI_OTHER_FAILURE;
    }
}

const char *ofi_failure(const struct ofi_transfer *transfer)
{
    switch (transfer->error) {
    case 0: return "it has not failed";
    case ERROR_WRONG_LENGTH: return "the message has the wrong length";
    case ERROR_CANCELLED: return "it was cancelled";
    case FI_ECANCELED:
    case ERROR_LOST: return "the message was lost when the connection broke";
    case ERROR_NEVER_SENT: return "the message was never sent";
    case ERROR_NO_ENDPOINT: return "the endpoint did not open, for the cause in an earlier warning";
    case FI_ENOMEM: return "memory ran out, or the right to lock it (see ulimit -l)";
    default: return libfabric.strerror(transfer->error);
    }
}
