/* Transfers through the endpoint's own memory. The provider may keep such a buffer as long as it
 * likes, so the caller's transfer can come late or leave early. */
#include "ofi/endpoint.h"

#include <stdlib.h>
#include <string.h>

struct parcel {
    struct ofi_transfer transfer; /* first, so that a pointer to it is one to the whole */
    struct ofi_transfer *owner;
    TAILQ_ENTRY(parcel) link;
    char data[];
};

bool parcel_start(struct ofi_endpoint *endpoint, struct peer *peer,
                  const struct ofi_transfer *model, struct ofi_transfer *owner)
{
    struct parcel *parcel = malloc(sizeof *parcel + model->bytes);
    if (!parcel)
        return false;
    parcel->transfer = (struct ofi_transfer){.peer = peer->rank,
                                             .sends = model->sends,
                                             .in_parcel = true,
                                             .at_most = owner != NULL,
                                             .assured = model->assured,
                                             .wire_tag = model->wire_tag,
                                             .data = parcel->data,
                                             .bytes = model->bytes};
    parcel->owner = owner;
    if (model->sends && model->bytes)
        memcpy(parcel->data, model->data, model->bytes);
    TAILQ_INSERT_TAIL(&peer->parcels, parcel, link);
    transfer_start(endpoint, peer, &parcel->transfer);
    return true;
}

static void deliver(struct ofi_endpoint *endpoint, struct peer *peer, struct parcel *parcel)
{
    const struct ofi_transfer *carrier = &parcel->transfer;
    struct ofi_transfer *owner = parcel->owner;
    TAILQ_REMOVE(&peer->parcels, parcel, link);
    if (owner->sends || carrier->error) {
        transfer_end(endpoint, owner, carrier->error);
    } else if (carrier->moved > owner->bytes - owner->moved) {
        transfer_end(endpoint, owner, ERROR_WRONG_LENGTH);
    } else {
        if (carrier->moved)
            memcpy(owner->data + owner->moved, parcel->data, carrier->moved);
        transfer_received(endpoint, peer, owner, carrier->moved, carrier->wire_tag);
    }
    free(parcel);
}

bool parcel_claim(struct ofi_endpoint *endpoint, struct peer *peer, struct ofi_transfer *receive)
{
    struct parcel *parcel = TAILQ_FIRST(&peer->parcels);
    while (parcel && (parcel->owner || parcel->transfer.sends || parcel->transfer.at_most ||
                      parcel->transfer.error ||
                      (parcel->transfer.wire_tag & endpoint->tag_mask) != receive->wire_tag))
        parcel = TAILQ_NEXT(parcel, link);
    if (!parcel)
        return false;
    parcel->owner = receive;
    if (ofi_state(&parcel->transfer) != OFI_PENDING)
        deliver(endpoint, peer, parcel);
    return true;
}

void parcel_ended(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer)
{
    struct parcel *parcel = (struct parcel *)transfer;
    struct peer *peer = endpoint->peers[transfer->peer];
    bool is_tracer = transfer->bytes == 0 && (transfer->wire_tag & endpoint->more_bit);
    bool awaits_owner = endpoint->provider.tcp && !transfer->sends && !transfer->error &&
                        !is_tracer && !transfer->at_most;
    if (parcel->owner) {
        deliver(endpoint, peer, parcel);
    } else if (!awaits_owner) {
        TAILQ_REMOVE(&peer->parcels, parcel, link);
        free(parcel);
    }
}

struct ofi_transfer *parcel_disown(struct peer *peer, const struct ofi_transfer *owner)
{
    struct parcel *parcel = TAILQ_FIRST(&peer->parcels);
    while (parcel && parcel->owner != owner)
        parcel = TAILQ_NEXT(parcel, link);
    if (!parcel)
        return NULL;
    parcel->owner = NULL;
    return &parcel->transfer;
}

void parcel_free_all(struct peer *peer)
{
    for (struct parcel *parcel = TAILQ_FIRST(&peer->parcels), *next; parcel; parcel = next) {
        next = TAILQ_NEXT(parcel, link);
        free(parcel);
    }
}
