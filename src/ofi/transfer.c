/* The life of a transfer: queued while the provider refuses it, then posted, then ended. */
#include "ofi/endpoint.h"

#include "base/util.h"

#include <sched.h>

_Static_assert(sizeof(((struct ofi_transfer *)0)->context) >= sizeof(struct fi_context2),
               "a transfer has room for the provider's context");

enum { COMPLETION_BATCH = 16 };
/* Before giving up, since a rank may lose its core for the whole of its patience. */
enum { FEWEST_POLLS = 8 };

static const double longest_retry_pause = 0.02;
static const double abandon_patience = 0.7;
static const double sever_patience = 0.3;

static void lock(struct ofi_endpoint *endpoint)
{
    if (endpoint->threads)
        pthread_mutex_lock(&endpoint->lock);
}

static void unlock(struct ofi_endpoint *endpoint)
{
    if (endpoint->threads)
        pthread_mutex_unlock(&endpoint->lock);
}

/* The owner may reuse the transfer as soon as its state changes. */
void transfer_end(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int error)
{
    if (transfer->region)
        fi_close(&transfer->region->fid);
    transfer->region = NULL;
    transfer->error = error;
    bool stashed = transfer->kind == TRANSFER_STASH;
    endpoint->ended += transfer->kind <= TRANSFER_RECEIVE;
    atomic_store_explicit(&transfer->state, error ? OFI_FAILED : OFI_DONE, memory_order_release);
    if (stashed)
        stash_arrived(endpoint, transfer);
}

const char *ofi_failure(const struct ofi_transfer *transfer)
{
    switch (transfer->error) {
    case 0: return "it has not failed";
    case FI_ETRUNC:
    case ERROR_WRONG_LENGTH: return "the message has the wrong length";
    case ERROR_ABANDONED: return "it was abandoned";
    case ERROR_SEVERED: return "the connection was reset to end a stuck transfer";
    case ERROR_CLOSED: return "the endpoint was closed to end a stuck transfer";
    default: return libfabric.strerror(transfer->error);
    }
}

/* ---- Posting ---- */

/* Providers that need registrations cache them, and know when the memory is unmapped. */
static int register_buffer(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer)
{
    uint64_t access = transfer->kind == TRANSFER_SEND ? FI_SEND : FI_RECV;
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

/* fi_tinject is no use: it gives no sign of when the message has left the provider's queue. */
static int post_send(struct ofi_endpoint *endpoint, struct peer *peer, struct ofi_transfer *send,
                     const struct fi_msg_tagged *message)
{
    if (!endpoint->provider.tcp)
        return (int)-fi_tsendmsg(endpoint->ep, message, FI_COMPLETION | FI_TRANSMIT_COMPLETE);
    int error = tcp_prepare_send(endpoint, peer, send);
    if (error)
        return error;
    uint64_t level = send->acknowledged ? FI_TRANSMIT_COMPLETE : FI_INJECT_COMPLETE;
    error = (int)-fi_tsendmsg(endpoint->ep, message, FI_COMPLETION | level);
    if (error)
        tcp_settle_send(peer, send, error);
    return error;
}

static int post(struct ofi_endpoint *endpoint, struct peer *peer, struct ofi_transfer *transfer)
{
    int error = 0;
    if (endpoint->provider.registers && transfer->bytes && !transfer->region)
        error = register_buffer(endpoint, transfer);
    if (error)
        return error;

    struct iovec span = {transfer->data, transfer->bytes};
    void *descriptor = transfer->region ? fi_mr_desc(transfer->region) : NULL;
    struct fi_msg_tagged message = {.msg_iov = &span,
                                    .desc = &descriptor,
                                    .iov_count = 1,
                                    .addr = peer->address,
                                    .tag = transfer->tag,
                                    .context = transfer->context};
    if (transfer->kind == TRANSFER_SEND)
        return post_send(endpoint, peer, transfer, &message);
    if (!endpoint->provider.tcp)
        message.addr = FI_ADDR_UNSPEC;
    return (int)-fi_trecvmsg(endpoint->ep, &message, FI_COMPLETION);
}

static struct transfers *queue_of(struct peer *peer, const struct ofi_transfer *transfer)
{
    return &peer->queued[transfer->kind != TRANSFER_SEND];
}

static void look_again(struct ofi_endpoint *endpoint, struct peer *peer)
{
    peer->refused_at = peer->retry_at = seconds_now();
    if (!peer->backlogged)
        LIST_INSERT_HEAD(&endpoint->backlog, peer, backlog);
    peer->backlogged = true;
}

static void enqueue(struct ofi_endpoint *endpoint, struct peer *peer, struct ofi_transfer *transfer)
{
    TAILQ_INSERT_TAIL(queue_of(peer, transfer), transfer, link);
    if (!peer->backlogged)
        look_again(endpoint, peer);
}

static void stop_draining(struct ofi_endpoint *endpoint, struct peer *peer, int error)
{
    struct ofi_transfer *send = peer->draining;
    peer->draining = NULL;
    tcp_settle_send(peer, send, 0);
    transfer_end(endpoint, send, error);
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

void transfer_start(struct ofi_endpoint *endpoint, struct peer *peer, struct ofi_transfer *transfer)
{
    int error = TAILQ_EMPTY(queue_of(peer, transfer)) ? post(endpoint, peer, transfer) : FI_EAGAIN;
    if (error == FI_EAGAIN)
        enqueue(endpoint, peer, transfer);
    else
        accept_answer(endpoint, peer, transfer, error);
}

/* The low bits go as they are; those that the provider lacks are hashed into the spare ones. */
static uint64_t wire_tag(const struct ofi_endpoint *endpoint, int receiver, uint64_t tag)
{
    uint64_t lost = tag & ~endpoint->tag_mask;
    uint64_t folded = hash_word(0, lost >> TAG_BITS_NEEDED) << TAG_BITS_NEEDED;
    return (tag ^ folded ^ endpoint->cards[receiver].salt) & endpoint->tag_mask;
}

static void begin(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int kind, int rank,
                  uint64_t tag)
{
    atomic_store_explicit(&transfer->state, OFI_PENDING, memory_order_relaxed);
    transfer->peer = rank;
    transfer->kind = kind;
    transfer->error = 0;
    transfer->posted = transfer->acknowledged = false;
    transfer->region = NULL;
    transfer->tag = wire_tag(endpoint, kind == TRANSFER_SEND ? rank : endpoint->rank, tag);

    lock(endpoint);
    int error = !endpoint->ep ? ERROR_CLOSED : endpoint->peers[rank] ? 0 : peer_add(endpoint, rank);
    struct peer *peer = endpoint->peers[rank];
    if (error)
        transfer_end(endpoint, transfer, error);
    else if (kind == TRANSFER_SEND || LIST_EMPTY(&peer->stash) ||
             !stash_claim(endpoint, peer, transfer))
        transfer_start(endpoint, peer, transfer);
    unlock(endpoint);
}

void ofi_send(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int peer, uint64_t tag,
              const void *data, size_t bytes)
{
    transfer->data = (void *)data;
    transfer->bytes = bytes;
    begin(endpoint, transfer, TRANSFER_SEND, peer, tag);
}

void ofi_receive(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int peer,
                 uint64_t tag, void *data, size_t bytes)
{
    transfer->data = data;
    transfer->bytes = bytes;
    begin(endpoint, transfer, TRANSFER_RECEIVE, peer, tag);
}

/* ---- Progress ---- */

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

/* Each try at a dead peer opens a socket, so the pause grows with the time it has been refusing. */
static void retry_backlog(struct ofi_endpoint *endpoint)
{
    double now = seconds_now();
    for (struct peer *peer = LIST_FIRST(&endpoint->backlog), *next; peer; peer = next) {
        next = LIST_NEXT(peer, backlog);
        if (now < peer->retry_at)
            continue;
        if (peer->draining && tcp_drain(endpoint, peer))
            stop_draining(endpoint, peer, 0);
        bool moved = post_queued(endpoint, peer, &peer->queued[TRANSFER_RECEIVE]);
        if (post_queued(endpoint, peer, &peer->queued[TRANSFER_SEND]) || moved)
            peer->refused_at = now;
        double pause = (now - peer->refused_at) / 16;
        peer->retry_at = now + (pause < longest_retry_pause ? pause : longest_retry_pause);
        peer->backlogged = peer->draining || !TAILQ_EMPTY(&peer->queued[TRANSFER_SEND]) ||
                           !TAILQ_EMPTY(&peer->queued[TRANSFER_RECEIVE]);
        if (!peer->backlogged)
            LIST_REMOVE(peer, backlog);
    }
}

static void complete_posted(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int error)
{
    struct peer *peer = endpoint->peers[transfer->peer];
    TAILQ_REMOVE(&peer->posted, transfer, link);
    transfer->posted = false;
    if (transfer == peer->connection.unsure && !error && !transfer->error) {
        peer->draining = transfer;
        look_again(endpoint, peer);
        return;
    }
    if (transfer->kind == TRANSFER_SEND && endpoint->provider.tcp) {
        tcp_settle_send(peer, transfer, error);
        /* The peer may have reset the old connection, and be waiting on a new one. */
        if (error && !transfer->error && tcp_may_resend(transfer, error)) {
            enqueue(endpoint, peer, transfer);
            return;
        }
    }
    transfer_end(endpoint, transfer, error && transfer->error ? transfer->error : error);
}

static void complete(struct ofi_endpoint *endpoint, const struct fi_cq_tagged_entry *entry,
                     int error)
{
    struct ofi_transfer *transfer =
        (void *)((char *)entry->op_context - offsetof(struct ofi_transfer, context));
    if (transfer->kind == TRANSFER_GREETING) {
        tcp_greeted(endpoint, !error && entry->len == sizeof(struct greeting));
    } else if (transfer->kind == TRANSFER_PEEK) {
        transfer->tag = entry->tag;
        transfer->bytes = entry->len;
        transfer_end(endpoint, transfer, error);
    } else {
        if (!error && transfer->kind != TRANSFER_SEND && entry->len != transfer->bytes)
            error = ERROR_WRONG_LENGTH;
        complete_posted(endpoint, transfer, error);
    }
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

static void poll_once(struct ofi_endpoint *endpoint)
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
    lock(endpoint);
    uint64_t before = endpoint->ended;
    poll_once(endpoint);
    bool any = endpoint->ended != before;
    unlock(endpoint);
    return any;
}

/* ---- Abandoning ---- */

static bool ends_within(struct ofi_endpoint *endpoint, const struct ofi_transfer *transfer,
                        double seconds)
{
    double deadline = seconds_now() + seconds;
    for (int polls = 1;; polls++) {
        poll_once(endpoint);
        if (ofi_state(transfer) != OFI_PENDING)
            return true;
        if (polls >= FEWEST_POLLS && seconds_now() > deadline)
            return false;
        unlock(endpoint);
        sched_yield();
        lock(endpoint);
    }
}

static void fail_all(struct ofi_endpoint *endpoint, struct transfers *list, int error)
{
    for (struct ofi_transfer *first; (first = TAILQ_FIRST(list));) {
        TAILQ_REMOVE(list, first, link);
        transfer_end(endpoint, first, error);
    }
}

/* The one way that libfabric promises to let go of a buffer. */
void transfer_close_all(struct ofi_endpoint *endpoint)
{
    fi_close(&endpoint->ep->fid);
    endpoint->ep = NULL;
    for (struct peer *peer = LIST_FIRST(&endpoint->known); peer; peer = LIST_NEXT(peer, known)) {
        if (peer->draining)
            stop_draining(endpoint, peer, ERROR_CLOSED);
        fail_all(endpoint, &peer->posted, ERROR_CLOSED);
        fail_all(endpoint, &peer->queued[TRANSFER_SEND], ERROR_CLOSED);
        fail_all(endpoint, &peer->queued[TRANSFER_RECEIVE], ERROR_CLOSED);
    }
}

void transfer_condemn(struct ofi_endpoint *endpoint, struct peer *peer, int error)
{
    for (struct ofi_transfer *each = TAILQ_FIRST(&peer->posted); each;
         each = TAILQ_NEXT(each, link)) {
        each->error = each->error ? each->error : error;
        fi_cancel(&endpoint->ep->fid, each->context);
    }
}

/* What the peer had already sent is lost with the connection, so its receives must fail too. */
static bool sever(struct ofi_endpoint *endpoint, struct peer *peer)
{
    if (!endpoint->provider.tcp || !tcp_sever(endpoint, peer))
        return false;
    transfer_condemn(endpoint, peer, ERROR_SEVERED);
    return true;
}

static void abandon_posted(struct ofi_endpoint *endpoint, struct peer *peer,
                           struct ofi_transfer *transfer)
{
    transfer->error = ERROR_ABANDONED;
    fi_cancel(&endpoint->ep->fid, transfer->context);
    if (ends_within(endpoint, transfer, abandon_patience))
        return;
    if (!sever(endpoint, peer) || !ends_within(endpoint, transfer, sever_patience))
        transfer_close_all(endpoint);
}

void ofi_abandon(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer)
{
    lock(endpoint);
    if (ofi_state(transfer) == OFI_PENDING) {
        struct peer *peer = endpoint->peers[transfer->peer];
        if (transfer->posted) {
            abandon_posted(endpoint, peer, transfer);
        } else if (transfer == peer->draining) {
            stop_draining(endpoint, peer, ERROR_ABANDONED);
        } else {
            if (!stash_disown(peer, transfer))
                TAILQ_REMOVE(queue_of(peer, transfer), transfer, link);
            transfer_end(endpoint, transfer, ERROR_ABANDONED);
        }
        tcp_doubt_all(endpoint);
    }
    unlock(endpoint);
}
