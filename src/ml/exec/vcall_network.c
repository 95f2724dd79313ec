/* The blocks of a v-call that go straight to a rank on another node.
 *
 * A short block goes in a head: its length, and its data. A middling one is sent bare in place of
 * the head, from and to the callers' buffers, and the length of the message tells the two apart.
 * A long block follows its head in chunks, two at a time. A chunk waits until the receiver has
 * posted its receive and sent a go-ahead; the first go-ahead covers two. So a rank never has to
 * hold, and copy again, much that it has not asked for. */
#include "ml/exec/vcall_parts.h"

enum {
    /* The few lengths that neither fit a head nor exceed it follow one unasked. They are not round.
     */
    HEAD_BYTES = OFI_EAGER_BYTES - CACHE_LINE,
    EAGER_BYTES = HEAD_BYTES - sizeof(uint64_t),
    CHUNKS_IN_FLIGHT = 2,
    /* A head, and for each chunk its data and its go-ahead. */
    TRANSFERS_EACH = 1 + 2 * CHUNKS_IN_FLIGHT,
    /* In each direction. All ranks take their blocks in an order that cannot deadlock. */
    BLOCKS_AT_ONCE = 32
};

/* One block on its way. */
struct rendezvous {
    struct block *block; /* NULL while it is idle */
    struct transfer *head, *chunks, *go_aheads;
    char *message; /* the head's */
    char *staging; /* a chunk for each in flight, if any block of the call may need them */
    size_t posted, ended;
    bool has_head;
};

/* Both ends must agree on it, and staging for all the blocks in flight must stay small. */
static size_t chunk_bytes(const struct group *group)
{
    return group->size <= 4 ? 512 << 10 : group->size <= 16 ? 256 << 10 : 64 << 10;
}

/* As much as a go-ahead allows, so the same staging holds it. */
static size_t most_unasked(const struct exec *exec)
{
    return CHUNKS_IN_FLIGHT * chunk_bytes(exec->group);
}

static bool is_bare(const struct exec *exec, size_t length)
{
    return length > HEAD_BYTES && length <= most_unasked(exec);
}

static size_t chunks_in(const struct exec *exec, const struct block *block)
{
    return block->length > EAGER_BYTES && !is_bare(exec, block->length)
               ? divide_up(block->length, chunk_bytes(exec->group))
               : 0;
}

/* What of a block may arrive before its receiver is in the call. */
static size_t unasked_bytes(const struct exec *exec, const struct block *block)
{
    return block->length <= most_unasked(exec) ? block->length : 0;
}

static bool needs_go_ahead(const struct exec *exec, const struct block *block, size_t chunk)
{
    return chunk < chunks_in(exec, block) &&
           (chunk ? chunk >= CHUNKS_IN_FLIGHT : !unasked_bytes(exec, block));
}

/* In place it is the receiver that stages, since a sender that did would await a go-ahead from a
 * receiver that awaits its own sender. */
static bool is_staged(const struct vcall *vcall, enum direction direction,
                      const struct block *block)
{
    return block->place.datatype || (vcall->in_place && direction == RECEIVES);
}

/* Where a bare block travels from, or to. */
static char *bare_data(const struct vcall *vcall, enum direction direction,
                       const struct rendezvous *rendezvous)
{
    const struct block *block = rendezvous->block;
    return is_staged(vcall, direction, block) ? rendezvous->staging : place_address(block->place);
}

/* ---- Setting out ---- */

struct room {
    int rendezvous;
    size_t staging;
};

static struct room needs_of(const struct exec *exec, enum direction direction)
{
    const struct vcall *vcall = exec->vcall;
    const struct block_list *list = &vcall->blocks[direction][REMOTE];
    struct room needs = {0, 0};
    for (const struct block *block = list->at; block != list->at + list->count; block++) {
        needs.rendezvous += block->bytes > vcall->leader_limit;
        if (block->bytes > EAGER_BYTES && is_staged(vcall, direction, block))
            needs.staging = max_size(needs.staging, block->bytes);
    }
    if (!vcall->neighborhood)
        needs.rendezvous = min_int(needs.rendezvous, BLOCKS_AT_ONCE);
    needs.staging = round_up(min_size(needs.staging, most_unasked(exec)), CACHE_LINE);
    return needs;
}

static size_t scratch_of(struct room needs)
{
    size_t count = (size_t)needs.rendezvous;
    return round_up(count * sizeof(struct rendezvous), CACHE_LINE) +
           count * (HEAD_BYTES + needs.staging);
}

static void set_out(struct rendezvous_queue *queue, struct room needs, char *scratch,
                    struct transfer *transfers)
{
    char *buffers = scratch + scratch_of(needs);
    queue->running = (struct rendezvous *)scratch;
    queue->room = needs.rendezvous;
    queue->started = 0;
    for (int i = 0; i < queue->room; i++, transfers += TRANSFERS_EACH) {
        buffers -= HEAD_BYTES + needs.staging;
        queue->running[i] = (struct rendezvous){.head = transfers,
                                                .chunks = transfers + 1,
                                                .go_aheads = transfers + 1 + CHUNKS_IN_FLIGHT,
                                                .message = buffers,
                                                .staging = buffers + HEAD_BYTES};
    }
}

strata_status vcall_network_open(struct exec *exec, int extra)
{
    struct vcall *vcall = exec->vcall;
    struct fragment_state *state = vcall->state;
    struct room receives = needs_of(exec, RECEIVES), sends = needs_of(exec, SENDS);
    int transfers = (receives.rendezvous + sends.rendezvous) * TRANSFERS_EACH + extra;
    TRY(fragment_room_fit(exec->workspace->rooms, scratch_of(receives) + scratch_of(sends),
                          transfers));
    for (int i = 0; i < transfers; i++)
        state->transfers[i].active = false;
    state->transfers_started = transfers;
    char *scratch = state->base[SPACE_SCRATCH];
    if (receives.rendezvous)
        set_out(&vcall->remote[RECEIVES], receives, scratch, state->transfers);
    if (sends.rendezvous)
        set_out(&vcall->remote[SENDS], sends, scratch + scratch_of(receives),
                state->transfers + (size_t)receives.rendezvous * TRANSFERS_EACH);
    vcall->remote[RECEIVES].left = receives.rendezvous ? vcall->blocks[RECEIVES][REMOTE].count : 0;
    vcall->remote[SENDS].left = sends.rendezvous ? vcall->blocks[SENDS][REMOTE].count : 0;
    return STRATA_OK;
}

/* ---- Chunks ---- */

struct chunk {
    struct place place;
    char *data; /* what travels */
    size_t bytes;
};

static struct chunk chunk_of(const struct exec *exec, enum direction direction,
                             const struct rendezvous *rendezvous, size_t index)
{
    const struct block *block = rendezvous->block;
    size_t size = chunk_bytes(exec->group);
    struct place place = place_at(block->place, index * size);
    return (struct chunk){place,
                          is_staged(exec->vcall, direction, block)
                              ? rendezvous->staging + index % CHUNKS_IN_FLIGHT * size
                              : place_address(place),
                          min_size(size, block->length - index * size)};
}

static bool was_never_sent(const struct transfer *transfer)
{
    return transfer_has_failed(transfer) && ofi_failure_kind(&transfer->ofi) == OFI_NEVER_SENT;
}

/* ---- Sending ---- */

static void expect_go_ahead(struct exec *exec, struct rendezvous *send, size_t chunk)
{
    const struct block *block = send->block;
    if (needs_go_ahead(exec, block, chunk))
        exec_receive(exec, &send->go_aheads[chunk % CHUNKS_IN_FLIGHT], block->rank,
                     vcall_tag(exec, block->rank, CHANNEL_GO_AHEAD, block->edge, chunk), NULL, 0);
}

static strata_status start_send(struct exec *exec, struct rendezvous *send)
{
    struct block *block = send->block;
    uint64_t length = block->length;
    char *message = send->message;
    size_t bytes = length;
    if (is_bare(exec, length)) {
        message = bare_data(exec->vcall, SENDS, send);
        if (block->place.datatype)
            place_read(block->place, length, message);
    } else {
        block->moved = length <= EAGER_BYTES ? length : 0;
        bytes = sizeof length + block->moved;
        memcpy(message, &length, sizeof length);
        if (block->moved)
            place_read(block->place, length, message + sizeof length);
    }
    exec_send(exec, send->head, block->rank,
              vcall_tag(exec, exec->group->rank, CHANNEL_HEAD, block->edge, 0), message, bytes);
    expect_go_ahead(exec, send, 0);
    return credit_count_send(exec, block->rank, unasked_bytes(exec, block));
}

static void send_chunk(struct exec *exec, struct rendezvous *send)
{
    const struct block *block = send->block;
    size_t index = send->posted++, turn = index % CHUNKS_IN_FLIGHT;
    struct chunk chunk = chunk_of(exec, SENDS, send, index);
    if (block->place.datatype)
        place_read(chunk.place, chunk.bytes, chunk.data);
    exec_send(exec, &send->chunks[turn], block->rank,
              vcall_tag(exec, exec->group->rank, CHANNEL_CHUNK, block->edge, index), chunk.data,
              chunk.bytes);
    expect_go_ahead(exec, send, index + CHUNKS_IN_FLIGHT);
}

static strata_status advance_send(struct exec *exec, struct rendezvous *send, bool *moved)
{
    struct block *block = send->block;
    if (is_bare(exec, block->length) && transfer_is_over(send->head))
        block->moved = block->length;
    for (size_t chunks = chunks_in(exec, block);; *moved = true) {
        struct transfer *go_ahead = &send->go_aheads[send->posted % CHUNKS_IN_FLIGHT];
        if (was_never_sent(go_ahead))
            return vcall_wrong_length(exec, exec->group->rank, block->rank, block->bytes, 0);
        if (send->ended < send->posted &&
            transfer_is_over(&send->chunks[send->ended % CHUNKS_IN_FLIGHT]))
            block->moved += chunk_of(exec, SENDS, send, send->ended++).bytes;
        else if (send->posted < min_size(chunks, send->ended + CHUNKS_IN_FLIGHT) &&
                 transfer_is_over(go_ahead))
            send_chunk(exec, send);
        else
            return STRATA_OK;
    }
}

/* ---- Receiving ---- */

static void start_receive(struct exec *exec, struct rendezvous *receive)
{
    const struct block *block = receive->block;
    uint64_t tag = vcall_tag(exec, block->rank, CHANNEL_HEAD, block->edge, 0);
    struct ofi_aside head = {receive->message, HEAD_BYTES, !exec->vcall->accepts_shorter};
    if (head.or_exact ? is_bare(exec, block->bytes) : block->bytes > HEAD_BYTES)
        exec_receive_at_most(exec, receive->head, block->rank, tag,
                             bare_data(exec->vcall, RECEIVES, receive),
                             min_size(block->bytes, most_unasked(exec)), head);
    else
        exec_receive_at_most(exec, receive->head, block->rank, tag, head.data, head.bytes,
                             NO_ASIDE);
}

static strata_status read_head(struct exec *exec, struct rendezvous *receive)
{
    struct block *block = receive->block;
    uint64_t length = ofi_received(&receive->head->ofi);
    if (!is_bare(exec, length))
        memcpy(&length, receive->message, sizeof length);
    receive->has_head = true;
    if (!block->length) /* a leader may have told it already */
        TRY(vcall_accept(exec, block, length));
    return credit_count_receive(exec, block->rank, unasked_bytes(exec, block));
}

/* In place, data may land only where this rank's own has been sent. */
static bool may_land(const struct vcall *vcall, const struct block *block, size_t bytes)
{
    ptrdiff_t index = block - vcall->blocks[RECEIVES][REMOTE].at;
    return !vcall->in_place || block->moved + bytes <= vcall->blocks[SENDS][REMOTE].at[index].moved;
}

static void receive_chunk(struct exec *exec, struct rendezvous *receive)
{
    const struct block *block = receive->block;
    size_t index = receive->posted++, turn = index % CHUNKS_IN_FLIGHT;
    struct chunk chunk = chunk_of(exec, RECEIVES, receive, index);
    exec_receive(exec, &receive->chunks[turn], block->rank,
                 vcall_tag(exec, block->rank, CHANNEL_CHUNK, block->edge, index), chunk.data,
                 chunk.bytes);
    if (needs_go_ahead(exec, block, index))
        exec_send(exec, &receive->go_aheads[turn], block->rank,
                  vcall_tag(exec, exec->group->rank, CHANNEL_GO_AHEAD, block->edge, index), NULL,
                  0);
}

static bool land_chunk(struct exec *exec, struct rendezvous *receive)
{
    struct chunk chunk = chunk_of(exec, RECEIVES, receive, receive->ended);
    if (!transfer_is_over(&receive->chunks[receive->ended % CHUNKS_IN_FLIGHT]) ||
        !may_land(exec->vcall, receive->block, chunk.bytes))
        return false;
    if (is_staged(exec->vcall, RECEIVES, receive->block))
        place_write(chunk.place, chunk.bytes, chunk.data);
    receive->block->moved += chunk.bytes;
    receive->ended++;
    return true;
}

static strata_status advance_receive(struct exec *exec, struct rendezvous *receive, bool *moved)
{
    struct block *block = receive->block;
    if (was_never_sent(receive->head))
        return vcall_accept(exec, block, 0);
    if (transfer_has_failed(receive->head) &&
        ofi_failure_kind(&receive->head->ofi) == OFI_WRONG_LENGTH)
        return vcall_wrong_length(exec, block->rank, exec->group->rank,
                                  ofi_received(&receive->head->ofi), block->bytes);
    if (!transfer_is_over(receive->head))
        return STRATA_OK;
    *moved |= !receive->has_head;
    if (!receive->has_head)
        TRY(read_head(exec, receive));
    size_t chunks = chunks_in(exec, block);
    if (!chunks && !block->moved && may_land(exec->vcall, block, block->length)) {
        char *data = is_bare(exec, block->length) ? bare_data(exec->vcall, RECEIVES, receive)
                                                  : receive->message + sizeof(uint64_t);
        place_copy(block->place, place_of(data, NULL), block->moved = block->length);
    }
    for (;; *moved = true) {
        if (receive->posted < min_size(chunks, receive->ended + CHUNKS_IN_FLIGHT) &&
            transfer_is_over(&receive->go_aheads[receive->posted % CHUNKS_IN_FLIGHT]))
            receive_chunk(exec, receive);
        else if (receive->ended == receive->posted || !land_chunk(exec, receive))
            return STRATA_OK;
    }
}

/* ---- Both ---- */

/* Blocks go by the distance from sender to receiver, or in place by the sum of the two ranks.
 * Either way both ends give a block the same place, so the first that is not done runs at both. */
static struct block *block_in_turn(const struct exec *exec, enum direction direction, int turn)
{
    const struct vcall *vcall = exec->vcall;
    const struct block_list *list = &vcall->blocks[direction][REMOTE];
    int self = exec->group->rank;
    /* In an alltoall, only some ranks may be in place. */
    bool by_sum = vcall->in_place || !vcall->prepared->buffers.has_gaps;
    int from = by_sum ? exec->group->size - self : self;
    int low = 0;
    for (int high = vcall->neighborhood ? 0 : list->count; low < high;) {
        int middle = (low + high) / 2;
        if (list->at[middle].rank < from)
            low = middle + 1;
        else
            high = middle;
    }
    bool backwards = direction == RECEIVES && !by_sum && !vcall->neighborhood;
    return &list->at[(backwards ? low + list->count - 1 - turn : low + turn) % list->count];
}

static strata_status start_next(struct exec *exec, enum direction direction,
                                struct rendezvous *rendezvous)
{
    struct rendezvous_queue *queue = &exec->vcall->remote[direction];
    while (queue->started < exec->vcall->blocks[direction][REMOTE].count) {
        struct block *block = block_in_turn(exec, direction, queue->started);
        if (direction == SENDS && !block_is_done(block) && !credit_allows(exec, block->rank))
            break;
        queue->started++;
        if (block_is_done(block)) { /* it went through leaders */
            queue->left--;
            continue;
        }
        rendezvous->block = block;
        rendezvous->posted = rendezvous->ended = 0;
        rendezvous->has_head = false;
        if (direction == SENDS)
            return start_send(exec, rendezvous);
        start_receive(exec, rendezvous);
        break;
    }
    return STRATA_OK;
}

static bool is_over(struct rendezvous *rendezvous)
{
    bool over = block_is_done(rendezvous->block);
    for (int i = 0; i < TRANSFERS_EACH; i++)
        over &= transfer_is_over(&rendezvous->head[i]);
    return over;
}

strata_status vcall_network_advance(struct exec *exec, enum direction direction, bool *moved)
{
    struct rendezvous_queue *queue = &exec->vcall->remote[direction];
    for (int i = 0; queue->left && i < queue->room; i++) {
        struct rendezvous *rendezvous = &queue->running[i];
        if (!rendezvous->block)
            TRY(start_next(exec, direction, rendezvous));
        if (!rendezvous->block)
            continue;
        TRY(direction == SENDS ? advance_send(exec, rendezvous, moved)
                               : advance_receive(exec, rendezvous, moved));
        if (is_over(rendezvous)) {
            rendezvous->block = NULL;
            queue->left--;
            *moved = true;
        }
    }
    return STRATA_OK;
}
