/* The life of a transfer: queued while the provider refuses it, then posted, then ended. */
#include "ofi/endpoint.h"

#include "base/util.h"

#include <string.h>

_Static_assert(sizeof(((struct ofi_transfer *)0)->context) >= sizeof(struct fi_context2),
               "a transfer has room for the provider's context");

enum { COMPLETION_BATCH = 16 };

static const double longest_retry_pause = 0.02;

/* The owner may reuse the transfer as soon as its state changes. */
void transfer_end(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int error)
{
    if (transfer->region)
        fi_close(&transfer->region->fid);
    transfer->region = NULL;
    transfer->error = error;
    bool in_parcel = transfer->in_parcel;
    endpoint->ended += !in_parcel;
    atomic_store_explicit(&transfer->state, error ? OFI_FAILED : OFI_DONE, memory_order_release);
    if (in_parcel)
        parcel_ended(endpoint, transfer);
}

enum ofi_failure_kind ofi_failure_kind(const struct ofi_transfer *transfer)
{
    switch (transfer->error) {
    case FI_ETRUNC:
    case ERROR_WRONG_LENGTH: return OFI_WRONG_LENGTH;
    case ERROR_NEVER_SENT: return OFI_NEVER_SENT;
    default: return OFI_OTHER_FAILURE;
    }
}

const char *ofi_failure(const struct ofi_transfer *transfer)
{
    switch (transfer->error) {
    case 0: return "it has not failed";
    case FI_ETRUNC:
    case ERROR_WRONG_LENGTH: return "the message has the wrong length, or part of it was lost";
    case ERROR_ABANDONED: return "it was abandoned";
    case FI_ECANCELED:
    case ERROR_LOST: return "the message was lost when the connection broke";
    case ERROR_NEVER_SENT: return "the message was never sent";
    case ERROR_CLOSED:
        return "the endpoint was closed to end a failed call; STRATA_BOUNCE_LIMIT=4M avoids that";
    default: return libfabric.strerror(transfer->error);
    }
}

/* ---- Posting ---- */

/* Providers that need registrations cache them, and know when the memory is unmapped. */
static int register_buffer(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer)
{
    uint64_t access = transfer->sends ? FI_SEND : FI_RECV;
    struct fid_mr *region = NULL;
    int result = fi_mr_reg(endpoint->domain, transfer->data, transfer->bytes, access, 0,
                           endpoint->next_key++, 0, &region, NULL);
    if (result != 0)
        return -result;
    transfer->region = region;
    if (endpoint->provider.info->domain_attr->mr_mode & FI_MR_ENDPOINT) {
        result = fi_mr_bind(region, &endpoint->ep->fid, 0);
        result = result ? result : fi_mr_enable(region);
    }
    return -result;
}

static int post_piece(struct ofi_endpoint *endpoint, const struct peer *peer,
                      struct ofi_transfer *transfer, uint64_t flags)
{
    struct iovec span = {transfer->moved ? transfer->data + transfer->moved : transfer->data,
                         transfer->piece};
    bool more = transfer->moved + transfer->piece < transfer->bytes;
    void *descriptor = transfer->region ? fi_mr_desc(transfer->region) : NULL;
    struct fi_msg_tagged message = {
        .msg_iov = &span,
        .desc = &descriptor,
        .iov_count = 1,
        .addr = transfer->sends || endpoint->provider.tcp ? peer->address : FI_ADDR_UNSPEC,
        .tag = transfer->wire_tag | (more ? endpoint->more_bit : 0),
        .ignore =
            transfer->sends || (transfer->in_parcel && !transfer->at_most) ? 0 : endpoint->more_bit,
        .context = transfer->context};
    /* fi_tinject is no use: it gives no sign of when the message has left the provider's queue. */
    return (int)-(transfer->sends ? fi_tsendmsg(endpoint->ep, &message, FI_COMPLETION | flags)
                                  : fi_trecvmsg(endpoint->ep, &message, FI_COMPLETION));
}

static int post(struct ofi_endpoint *endpoint, struct peer *peer, struct ofi_transfer *transfer)
{
    int error = 0;
    if (endpoint->provider.registers && transfer->bytes && !transfer->region)
        error = register_buffer(endpoint, transfer);
    if (error)
        return error;
    transfer->piece = transfer->bytes - transfer->moved;
    if (!transfer->sends || !endpoint->provider.tcp)
        return post_piece(endpoint, peer, transfer, FI_TRANSMIT_COMPLETE);

    error = tcp_prepare_send(endpoint, peer, transfer);
    if (error)
        return error;
    bool on_word = transfer->assured || transfer->oversized;
    error =
        post_piece(endpoint, peer, transfer, on_word ? FI_TRANSMIT_COMPLETE : FI_INJECT_COMPLETE);
    if (error)
        tcp_settle_send(peer, transfer, error);
    return error;
}

/* Takes any answer from post() but "try again". */
static void accept_answer(struct ofi_endpoint *endpoint, struct peer *peer,
                          struct ofi_transfer *transfer, int error)
{
    if (error) {
        transfer_end(endpoint, transfer, error);
        return;
    }
    transfer->posted = true;
    TAILQ_INSERT_TAIL(&peer->posted, transfer, link);
}

static bool post_queued(struct ofi_endpoint *endpoint, struct peer *peer, struct transfers *queue)
{
    bool moved = false;
    for (struct ofi_transfer *first; (first = TAILQ_FIRST(queue)); moved = true) {
        int error = post(endpoint, peer, first);
        if (error == FI_EAGAIN)
            break;
        TAILQ_REMOVE(queue, first, link);
        accept_answer(endpoint, peer, first, error);
    }
    return moved;
}

static void retry_soon(struct ofi_endpoint *endpoint, struct peer *peer)
{
    peer->refused_at = peer->retry_at = seconds_now();
    if (!peer->backlogged)
        LIST_INSERT_HEAD(&endpoint->backlog, peer, backlog);
    peer->backlogged = true;
}

void transfer_start(struct ofi_endpoint *endpoint, struct peer *peer, struct ofi_transfer *transfer)
{
    struct transfers *queue = &peer->queued[transfer->sends];
    int error = TAILQ_EMPTY(queue) ? post(endpoint, peer, transfer) : FI_EAGAIN;
    if (error != FI_EAGAIN) {
        accept_answer(endpoint, peer, transfer, error);
        return;
    }
    TAILQ_INSERT_TAIL(queue, transfer, link);
    if (!peer->backlogged)
        retry_soon(endpoint, peer);
}

/* The low bits go as they are; those that the provider lacks are hashed into the spare ones. */
static uint64_t wire_tag_of(const struct ofi_endpoint *endpoint, int receiver, uint64_t tag)
{
    uint64_t lost = tag & ~endpoint->tag_mask;
    uint64_t folded = hash_word(0, lost >> TAG_BITS_NEEDED) << TAG_BITS_NEEDED;
    return (tag ^ folded ^ endpoint->cards[receiver].salt) & endpoint->tag_mask;
}

static void describe(const struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, bool sends,
                     int peer, uint64_t tag, const void *data, size_t bytes)
{
    memset(transfer, 0, offsetof(struct ofi_transfer, link));
    transfer->peer = peer;
    transfer->tag = tag;
    transfer->sends = sends;
    transfer->wire_tag = wire_tag_of(endpoint, sends ? peer : endpoint->rank, tag);
    transfer->data = (char *)data;
    transfer->bytes = bytes;
}

static int find_peer(struct ofi_endpoint *endpoint, int rank)
{
    return !endpoint->ep ? ERROR_CLOSED : endpoint->peers[rank] ? 0 : peer_add(endpoint, rank);
}

/* With no memory for a parcel it goes on without one, so that a rank can still tell of its plight.
 */
static void start_whole(struct ofi_endpoint *endpoint, struct peer *peer,
                        struct ofi_transfer *transfer)
{
    bool bounces = transfer->assured || (!transfer->sends && !transfer->bytes) ||
                   (!endpoint->provider.tcp && transfer->bytes <= endpoint->bounce_limit);
    if (!transfer->sends && endpoint->provider.tcp && parcel_claim(endpoint, peer, transfer))
        return;
    if (!bounces || !parcel_start(endpoint, peer, transfer, transfer))
        transfer_start(endpoint, peer, transfer);
}

static void begin(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer)
{
    endpoint_lock(endpoint);
    int error = find_peer(endpoint, transfer->peer);
    if (error)
        transfer_end(endpoint, transfer, error);
    else
        start_whole(endpoint, endpoint->peers[transfer->peer], transfer);
    endpoint_unlock(endpoint);
}

void ofi_send(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int peer, uint64_t tag,
              const void *data, size_t bytes)
{
    describe(endpoint, transfer, true, peer, tag, data, bytes);
    begin(endpoint, transfer);
}

void ofi_receive(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int peer,
                 uint64_t tag, void *data, size_t bytes)
{
    describe(endpoint, transfer, false, peer, tag, data, bytes);
    begin(endpoint, transfer);
}

void ofi_receive_at_most(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int peer,
                         uint64_t tag, void *data, size_t bytes)
{
    describe(endpoint, transfer, false, peer, tag, data, bytes);
    transfer->at_most = true;
    begin(endpoint, transfer);
}

void ofi_send_assured(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int peer,
                      uint64_t tag, const void *data, size_t bytes)
{
    describe(endpoint, transfer, true, peer, tag, data, bytes);
    transfer->assured = true;
    begin(endpoint, transfer);
}

/* A tracer is an empty piece that promises more. It cannot overtake the message on a TCP stream.
 * Other providers' sends are done only once they have arrived. */
void ofi_send_loss_probe(struct ofi_endpoint *endpoint, int peer, uint64_t tag)
{
    struct ofi_transfer tracer;
    describe(endpoint, &tracer, true, peer, tag, NULL, 0);
    tracer.wire_tag |= endpoint->more_bit;
    endpoint_lock(endpoint);
    if (find_peer(endpoint, peer) == 0)
        parcel_start(endpoint, endpoint->peers[peer], &tracer, NULL);
    endpoint_unlock(endpoint);
}

/* ---- Progress ---- */

/* Each try at a dead peer opens a socket, so the pause grows with the time it has been refusing. */
static void retry_backlog(struct ofi_endpoint *endpoint)
{
    double now = seconds_now();
    for (struct peer *peer = LIST_FIRST(&endpoint->backlog), *next; peer; peer = next) {
        next = LIST_NEXT(peer, backlog);
        if (now < peer->retry_at)
            continue;
        bool moved = post_queued(endpoint, peer, &peer->queued[RECEIVES]);
        if (post_queued(endpoint, peer, &peer->queued[SENDS]) || moved)
            peer->refused_at = now;
        double pause = (now - peer->refused_at) / 16;
        peer->retry_at = now + (pause < longest_retry_pause ? pause : longest_retry_pause);
        peer->backlogged =
            !TAILQ_EMPTY(&peer->queued[SENDS]) || !TAILQ_EMPTY(&peer->queued[RECEIVES]);
        if (!peer->backlogged)
            LIST_REMOVE(peer, backlog);
    }
}

void transfer_received(struct ofi_endpoint *endpoint, struct peer *peer,
                       struct ofi_transfer *receive, size_t bytes, uint64_t wire_tag)
{
    bool more = !receive->in_parcel && (wire_tag & endpoint->more_bit);
    receive->moved += bytes;
    if (receive->in_parcel)
        receive->wire_tag = wire_tag;
    endpoint->pieces += more;
    if (more && bytes == 0)
        transfer_end(endpoint, receive, peer->connection.doubted ? ERROR_LOST : ERROR_NEVER_SENT);
    else if (more ? receive->moved == receive->bytes
                  : receive->moved < receive->bytes && !receive->at_most)
        transfer_end(endpoint, receive, ERROR_WRONG_LENGTH);
    else if (!more || receive->error)
        transfer_end(endpoint, receive, more ? receive->error : 0);
    else if (!parcel_claim(endpoint, peer, receive))
        transfer_start(endpoint, peer, receive);
}

static void complete_send(struct ofi_endpoint *endpoint, struct peer *peer,
                          struct ofi_transfer *send, int error)
{
    send->moved += error ? 0 : send->piece;
    bool unfinished = error || send->moved < send->bytes;
    if (endpoint->provider.tcp)
        tcp_settle_send(peer, send, error);
    if (!unfinished || send->error) {
        transfer_end(endpoint, send, unfinished ? send->error : 0);
    } else if (error && !(endpoint->provider.tcp && tcp_may_resend(send, error))) {
        transfer_end(endpoint, send, error);
    } else {
        TAILQ_INSERT_HEAD(&peer->queued[SENDS], send, link);
        retry_soon(endpoint, peer);
    }
}

static void complete(struct ofi_endpoint *endpoint, const struct fi_cq_tagged_entry *entry,
                     int error)
{
    struct ofi_transfer *transfer =
        (void *)((char *)entry->op_context - offsetof(struct ofi_transfer, context));
    if (UNLIKELY(transfer == &endpoint->greeting_receive)) {
        tcp_greeted(endpoint, !error && entry->len == sizeof(struct greeting));
        return;
    }
    if (UNLIKELY(transfer == &endpoint->stall.peek)) {
        transfer->wire_tag = entry->tag;
        transfer->bytes = entry->len;
        transfer->state = error ? OFI_FAILED : OFI_DONE;
        return;
    }
    struct peer *peer = endpoint->peers[transfer->peer];
    TAILQ_REMOVE(&peer->posted, transfer, link);
    transfer->posted = false;
    if (transfer->sends)
        complete_send(endpoint, peer, transfer, error);
    else if (error)
        transfer_end(endpoint, transfer, transfer->error ? transfer->error : error);
    else
        transfer_received(endpoint, peer, transfer, entry->len, entry->tag);
}

static bool read_error(struct ofi_endpoint *endpoint)
{
    struct fi_cq_err_entry failure = {0};
    if (fi_cq_readerr(endpoint->cq, &failure, 0) != 1)
        return false;
    struct fi_cq_tagged_entry entry = {.op_context = failure.op_context};
    if (failure.op_context)
        complete(endpoint, &entry, failure.err ? __builtin_abs(failure.err) : FI_EOTHER);
    return true;
}

bool transfer_read_completions(struct ofi_endpoint *endpoint)
{
    struct fi_cq_tagged_entry entries[COMPLETION_BATCH];
    for (bool any = false;; any = true) {
        ssize_t count = fi_cq_read(endpoint->cq, entries, COMPLETION_BATCH);
        for (ssize_t i = 0; i < count; i++)
            complete(endpoint, &entries[i], 0);
        if (count == -FI_EAVAIL ? !read_error(endpoint) : count < COMPLETION_BATCH)
            return any || count > 0;
    }
}

void transfer_poll(struct ofi_endpoint *endpoint)
{
    if (UNLIKELY(!endpoint->ep))
        return;
    transfer_read_completions(endpoint);
    if (UNLIKELY(!LIST_EMPTY(&endpoint->backlog)))
        retry_backlog(endpoint);
    if (endpoint->provider.tcp) {
        if (UNLIKELY(!endpoint->listening))
            tcp_listen(endpoint);
        stash_relieve_stalls(endpoint);
    }
}

bool ofi_progress(struct ofi_endpoint *endpoint)
{
    endpoint_lock(endpoint);
    uint64_t before = endpoint->ended;
    transfer_poll(endpoint);
    bool any = endpoint->ended != before;
    endpoint_unlock(endpoint);
    return any;
}
