/* The ranks that this one talks to. The others cost it no memory. */
#include "ofi/core/endpoint.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

_Static_assert(sizeof(struct address) == sizeof(struct ofi_address), "an address fills its bytes");

struct address peer_address(const struct ofi_endpoint *endpoint, int rank)
{
    struct address address;
    memcpy(&address, &endpoint->addresses[rank], sizeof address);
    return address;
}

/* Where two hosts differ in their cards, only the first is likely to join them. */
int peer_insert(struct ofi_endpoint *endpoint, struct peer *peer, const struct address *address)
{
    int rails = address->rails == endpoint->provider.rail_count ? address->rails : 1;
    for (int rail = 0; rail < rails; rail++) {
        const void *name = address->names + (size_t)rail * address->name_bytes;
        int count = fi_av_insert(endpoint->rails[rail].av, name, 1, &peer->handles[rail], 0, NULL);
        if (count != 1)
            return count < 0 ? -count : FI_EADDRNOTAVAIL;
    }
    peer->address = *address;
    peer->rails = rails;
    return 0;
}

static int add(struct ofi_endpoint *endpoint, int rank, struct peer **added)
{
    struct peer *peer =
        calloc(1, sizeof *peer + (endpoint->hooks ? endpoint->hooks->connection_bytes : 0));
    if (!peer)
        return FI_ENOMEM;
    peer->rank = rank;
    peer->address = peer_address(endpoint, rank);
    int error = peer->address.rails ? peer_insert(endpoint, peer, &peer->address) : 0;
    if (error) {
        free(peer);
        return error;
    }
    TAILQ_INIT(&peer->queued);
    TAILQ_INIT(&peer->lent);
    TAILQ_INIT(&peer->uncut);
    table_insert(&endpoint->peers, &peer->entry, (uint64_t)rank);
    peer->resolved = peer->rails && !endpoint->lazy;
    if (!peer->resolved)
        LIST_INSERT_HEAD(&endpoint->unresolved, peer, in_unresolved);
    *added = peer;
    return 0;
}

int peer_get(struct ofi_endpoint *endpoint, int rank, struct peer **peer)
{
    *peer = peer_find(endpoint, rank);
    return LIKELY(*peer) ? 0 : add(endpoint, rank, peer);
}

void peer_note_resolved(struct peer *peer)
{
    if (peer->resolved || !peer->rails)
        return;
    LIST_REMOVE(peer, in_unresolved);
    peer->resolved = true;
    peer->refused_at = seconds_now();
    peer->retry_at = 0;
}

struct header peer_header(const struct ofi_endpoint *endpoint, const struct peer *peer,
                          enum packet_kind kind, uint64_t tag, size_t bytes)
{
    return (struct header){.salt = peer->address.salt,
                           .tag = tag,
                           .source = endpoint->rank,
                           .bytes = (uint32_t)bytes,
                           .kind = (uint16_t)kind};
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
