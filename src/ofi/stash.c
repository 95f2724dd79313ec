/* Gets matched messages past unmatched ones.
 *
 * The TCP providers keep at most a few messages that nobody has asked for, and then stop reading
 * that socket. Usually the receive is about to be posted, and the wait saves a copy. But teams
 * share the socket, so the receive may depend on a message further back. Hence, when nothing has
 * ended for a while, we peek at what blocks each peer and receive it into a parcel. Senders limit
 * how far they run ahead, and that bounds the stash. */
#include "ofi/endpoint.h"

#include "base/util.h"

enum { POLLS_PER_CHECK = 16, STASHED_PER_TRY = 16, CHEAP_BYTES = 16 << 10 };

static const double cheap_stall_seconds = 50e-6;
static const double stall_seconds = 0.001;
/* Steady traffic hides a stall, so all peers get a try this often anyway. */
static const double sweep_seconds = 0.1;

/* Learns the tag and length of a message that waits for its receive. These providers answer a peek
 * at once, so the loop only works through earlier completions. One of those may be a piece, whose
 * receive then goes on to take the very message. */
static const struct ofi_transfer *peek(struct ofi_endpoint *endpoint, const struct peer *peer)
{
    struct ofi_transfer *found = &endpoint->stall.peek;
    *found = (struct ofi_transfer){0};
    struct fi_msg_tagged any = {.addr = peer->address,
                                .ignore = endpoint->tag_mask | endpoint->more_bit,
                                .context = found->context};
    uint64_t pieces = endpoint->pieces;
    if (fi_trecvmsg(endpoint->ep, &any, FI_PEEK | FI_COMPLETION) != 0)
        return NULL;
    while (ofi_state(found) == OFI_PENDING && transfer_read_completions(endpoint))
        continue;
    return ofi_state(found) == OFI_DONE && endpoint->pieces == pieces ? found : NULL;
}

static bool stash_one(struct ofi_endpoint *endpoint, struct peer *peer, size_t most)
{
    /* A receive that is still queued may be the very one that the message waits for. */
    const struct ofi_transfer *found =
        TAILQ_EMPTY(&peer->queued[RECEIVES]) ? peek(endpoint, peer) : NULL;
    return found && found->bytes <= most && parcel_start(endpoint, peer, found, NULL);
}

void stash_relieve_stalls(struct ofi_endpoint *endpoint)
{
    if (LIKELY(++endpoint->stall.polls % POLLS_PER_CHECK))
        return;
    double now = seconds_now();
    if (endpoint->stall.moves != endpoint->ended + endpoint->pieces) {
        endpoint->stall.moves = endpoint->ended + endpoint->pieces;
        endpoint->stall.moved_at = now;
    }
    bool sweep = now - endpoint->stall.swept_at > sweep_seconds;
    double stalled = now - endpoint->stall.moved_at;
    if (!sweep && stalled < cheap_stall_seconds)
        return;
    size_t most = sweep || stalled > stall_seconds ? OFI_MAX_MESSAGE_BYTES : CHEAP_BYTES;
    if (sweep)
        endpoint->stall.swept_at = now;

    for (struct peer *peer = LIST_FIRST(&endpoint->known); peer; peer = LIST_NEXT(peer, known)) {
        if (sweep)
            tcp_check_reachable(endpoint, peer);
        else if (TAILQ_EMPTY(&peer->posted) && !peer->backlogged)
            continue;
        for (int count = 0; count < STASHED_PER_TRY && stash_one(endpoint, peer, most);)
            count++;
    }
}
