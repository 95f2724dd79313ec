/* Gets matched messages past unmatched ones.
 *
 * The TCP providers keep at most a few messages that nobody has asked for, and then stop reading
 * that socket. Usually the receive is about to be posted, and the wait saves a copy. But teams
 * share the socket, so the receive may depend on a message further back. Hence, when nothing has
 * ended for a while, we peek at what blocks each peer and receive it into the heap. Senders limit
 * how far they run ahead, and that bounds the stash. */
#include "ofi/endpoint.h"

#include "base/util.h"

#include <stdlib.h>
#include <string.h>

enum { POLLS_PER_CHECK = 16, STASHED_PER_TRY = 16, CHEAP_BYTES = 16 << 10 };

static const double cheap_stall_seconds = 50e-6;
static const double stall_seconds = 0.001;
/* Steady traffic hides a stall, so all peers get a try this often anyway. */
static const double sweep_seconds = 0.1;

struct stashed {
    struct ofi_transfer transfer; /* first, so that a pointer to it is one to the whole */
    struct ofi_transfer *claimant;
    LIST_ENTRY(stashed) link;
    unsigned char data[];
};

static void discard(struct stashed *message)
{
    LIST_REMOVE(message, link);
    free(message);
}

static void deliver(struct ofi_endpoint *endpoint, struct stashed *message)
{
    struct ofi_transfer *receive = message->claimant;
    int error = message->transfer.error;
    if (!error && receive->bytes != message->transfer.bytes)
        error = ERROR_WRONG_LENGTH;
    if (!error && receive->bytes)
        memcpy(receive->data, message->data, receive->bytes);
    discard(message);
    transfer_end(endpoint, receive, error);
}

bool stash_claim(struct ofi_endpoint *endpoint, struct peer *peer, struct ofi_transfer *receive)
{
    struct stashed *message = LIST_FIRST(&peer->stash);
    while (message && (message->transfer.tag != receive->tag || message->claimant))
        message = LIST_NEXT(message, link);
    if (!message)
        return false;
    message->claimant = receive;
    if (ofi_state(&message->transfer) != OFI_PENDING)
        deliver(endpoint, message);
    return true;
}

void stash_arrived(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer)
{
    struct stashed *message = (struct stashed *)transfer;
    if (message->claimant)
        deliver(endpoint, message);
    else if (transfer->error)
        discard(message); /* its sender will send it again, or has given up */
}

bool stash_disown(struct peer *peer, const struct ofi_transfer *receive)
{
    struct stashed *message = LIST_FIRST(&peer->stash);
    while (message && message->claimant != receive)
        message = LIST_NEXT(message, link);
    if (message)
        message->claimant = NULL;
    return message != NULL;
}

void stash_free(struct peer *peer)
{
    for (struct stashed *message = LIST_FIRST(&peer->stash), *next; message; message = next) {
        next = LIST_NEXT(message, link);
        free(message);
    }
}

/* Learns the tag and length of a message that waits for its receive. These providers answer a peek
 * at once, so the loop only works through earlier completions. */
static const struct ofi_transfer *peek(struct ofi_endpoint *endpoint, const struct peer *peer)
{
    struct ofi_transfer *found = &endpoint->stall.peek;
    *found = (struct ofi_transfer){.kind = TRANSFER_PEEK};
    struct fi_msg_tagged any = {
        .addr = peer->address, .ignore = endpoint->tag_mask, .context = found->context};
    if (fi_trecvmsg(endpoint->ep, &any, FI_PEEK | FI_COMPLETION) != 0)
        return NULL;
    while (ofi_state(found) == OFI_PENDING && transfer_read_completions(endpoint))
        continue;
    return ofi_state(found) == OFI_DONE ? found : NULL;
}

static bool stash_one(struct ofi_endpoint *endpoint, struct peer *peer, size_t most)
{
    /* A receive that is still queued may be the very one that the message waits for. */
    const struct ofi_transfer *found =
        TAILQ_EMPTY(&peer->queued[TRANSFER_RECEIVE]) ? peek(endpoint, peer) : NULL;
    if (!found || found->bytes > most)
        return false;
    struct stashed *message = malloc(sizeof *message + found->bytes);
    if (!message)
        return false;
    message->claimant = NULL;
    message->transfer = (struct ofi_transfer){.peer = peer->rank,
                                              .kind = TRANSFER_STASH,
                                              .tag = found->tag,
                                              .data = message->data,
                                              .bytes = found->bytes};
    LIST_INSERT_HEAD(&peer->stash, message, link);
    transfer_start(endpoint, peer, &message->transfer);
    return true;
}

void stash_relieve_stalls(struct ofi_endpoint *endpoint)
{
    if (LIKELY(++endpoint->stall.polls % POLLS_PER_CHECK))
        return;
    double now = seconds_now();
    if (endpoint->stall.ended != endpoint->ended) {
        endpoint->stall.ended = endpoint->ended;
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
        else if (TAILQ_EMPTY(&peer->posted) && (peer->connection.confirmed || !peer->backlogged))
            continue;
        for (int count = 0; count < STASHED_PER_TRY && stash_one(endpoint, peer, most);)
            count++;
    }
}
