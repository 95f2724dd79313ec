/* Address resolution. A lazy rank has no endpoint at start-up, and so no address to publish.
 *
 * Two ranks of which one is lazy send each other their addresses by UDP before their first packet.
 * Each asks until it is answered. An answer, or a packet, shows that the other knows its address
 * too. So a rank that has sent its data owes no answer that might yet be lost. */
#include "ofi/core/endpoint.h"

#include "base/log.h"
#include "base/status.h"

/* The second bounds the time that a flood of stray datagrams can take from a rank. */
enum { POLLS_PER_CLOCK = 4, MOST_DATAGRAMS = 256 };

/* In seconds. */
static const double look_seconds = 100e-6, first_ask_pause = 0.005, longest_ask_pause = 1;

struct datagram {
    uint64_t salt; /* the receiver's */
    int32_t source;
    uint16_t asks, answers;
    struct address address;
};

strata_status resolution_open(struct ofi_endpoint *endpoint, union ip_address ip)
{
    if (ip.family == AF_UNSPEC)
        return STRATA_OK;
    endpoint->resolver = ip_open_port(&ip, SOCK_DGRAM, endpoint->ports, 0);
    endpoint->own.resolver = ip;
    return endpoint->resolver >= 0 ? STRATA_OK
                                   : ip_explain_port("UDP", endpoint->ports, "for addresses");
}

static void tell(const struct ofi_endpoint *endpoint, const struct peer *peer, bool answers)
{
    struct datagram datagram = {peer->address.salt, endpoint->rank, !peer->resolved, answers,
                                endpoint->own};
    /* One that cannot be sent is as good as lost. */
    (void)sendto(endpoint->resolver, &datagram, sizeof datagram, 0, &peer->address.resolver.any,
                 sizeof peer->address.resolver);
}

static void ask(const struct ofi_endpoint *endpoint, struct peer *peer, double now)
{
    tell(endpoint, peer, false);
    if (peer->ask_pause < longest_ask_pause)
        peer->ask_pause += first_ask_pause + peer->ask_pause / 4;
    peer->ask_at = now + peer->ask_pause;
}

static bool is_sound(const struct ofi_endpoint *endpoint, const struct datagram *datagram)
{
    const struct address *address = &datagram->address;
    return datagram->salt == endpoint->own.salt && datagram->source >= 0 &&
           datagram->source < endpoint->ranks && address->rails > 0 &&
           (size_t)address->rails * address->name_bytes <= sizeof address->names;
}

/* A rank that cannot answer now will be asked again. If its endpoint did not open, its own first
 * transfer tries once more, and fails with the cause. */
static void hear(struct ofi_endpoint *endpoint, const struct datagram *datagram)
{
    struct peer *peer;
    if ((!endpoint->enabled && (endpoint->failed_to_open || rails_open_late(endpoint) != 0)) ||
        peer_get(endpoint, datagram->source, &peer) != 0)
        return;
    int error = peer->rails ? 0 : peer_insert(endpoint, peer, &datagram->address);
    if (error) {
        log_message(STRATA_LOG_WARNING, "libfabric refuses the address of rank %d: %s", peer->rank,
                    libfabric.strerror(error));
        return;
    }
    if (datagram->answers)
        peer_note_resolved(peer);
    if (datagram->asks)
        tell(endpoint, peer, true);
}

void resolution_poll(struct ofi_endpoint *endpoint)
{
    double now = endpoint->resolver_polls++ % POLLS_PER_CLOCK ? 0 : seconds_now();
    if (now < endpoint->resolver_read_at + look_seconds || !endpoint->addresses)
        return;
    endpoint->resolver_read_at = now;
    for (int i = 0; i < MOST_DATAGRAMS; i++) {
        struct datagram datagram;
        ssize_t bytes = recv(endpoint->resolver, &datagram, sizeof datagram, MSG_TRUNC);
        if (bytes < 0)
            break;
        if (bytes == sizeof datagram && is_sound(endpoint, &datagram))
            hear(endpoint, &datagram);
    }
    for (struct peer *peer = LIST_FIRST(&endpoint->unresolved); peer;
         peer = LIST_NEXT(peer, in_unresolved))
        if (now >= peer->ask_at)
            ask(endpoint, peer, now);
}
