/* The blocks of a v-call between local ranks.
 *
 * A sender shows a table with an entry for each block, and raises its flag. A short block follows
 * the table whole. A long one is a stream: it passes through a circular window in the sender's
 * buffer, which the sender fills as far as `written` and the receiver empties as far as `read`.
 * So a sender waits only if a block is longer than its window.
 */
#include "ml/exec/vcall_parts.h"
#include "op/op.h"

enum { MOST_CHUNK_BYTES = 32 << 10, MOST_WINDOW_CHUNKS = 8 };

struct stream {
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t written;
    ptrdiff_t window; /* from the stream */
    size_t window_bytes;
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t read;
};

static size_t chunk_bytes(const struct exec *exec)
{
    size_t half = exec->group->topology.settings.buffer_size / 2;
    return min_size(round_down(half, CACHE_LINE), MOST_CHUNK_BYTES);
}

/* The windows of one call share half of what the ring's slots stand for. */
static size_t window_bytes(const struct exec *exec, int windows)
{
    size_t chunks = min_size((size_t)(exec->ring.slots / windows), MOST_WINDOW_CHUNKS);
    return max_size(chunks, 2) * chunk_bytes(exec);
}

/* ---- Copying ---- */

static bool is_beyond_caches(const struct block *block) { return block->length >= 8 << 20; }

static void copy_in(struct exec *exec, const struct block *block, char *to, size_t bytes)
{
    struct place from = place_at(block->place, block->moved);
    if (bytes >= SM_EXPORT_BYTES && !from.datatype)
        sm_export(&exec->exporter, to, place_address(from), bytes, is_beyond_caches(block));
    else
        place_read(from, bytes, to);
}

static void copy_out(const struct block *block, const char *from, size_t bytes)
{
    struct place to = place_at(block->place, block->moved);
    if (bytes >= 2 * FAR_COPY_BYTES && !to.datatype)
        op_copy(place_address(to), from, bytes,
                OP_FROM_AFAR | (is_beyond_caches(block) ? OP_TO_MEMORY : 0));
    else
        place_write(to, bytes, from);
}

/* ---- Showing the blocks ---- */

/* Lays out the streams from `at` in the table. With a NULL table it only returns their end. */
static size_t lay_out_streams(struct exec *exec, struct table *table, size_t at)
{
    struct vcall *vcall = exec->vcall;
    const struct block_list *sends = &vcall->blocks[SENDS][LOCAL];
    size_t most = window_bytes(exec, vcall->same_block ? 1 : vcall->streams_left);
    size_t window = 0;
    at += table ? -((uintptr_t)table + at) % _Alignof(struct stream) : _Alignof(struct stream);
    for (int i = 0; i < sends->count; i++) {
        struct block *block = &sends->at[i];
        size_t bytes = min_size(round_up(block->bytes, _Alignof(struct stream)), most);
        if (block->bytes <= table_eager_bytes(exec))
            continue;
        if (!window || !vcall->same_block) {
            window = at;
            at += bytes;
        }
        if (table) {
            block->stream = (struct stream *)((char *)table + at);
            *block->stream =
                (struct stream){.window = (ptrdiff_t)window - (ptrdiff_t)at, .window_bytes = bytes};
            table->entries[i].at = (uint32_t)at;
        }
        at += sizeof(struct stream);
    }
    return at;
}

/* Names the readers, counts the streams, and returns the bytes of the short blocks. */
static size_t measure_sends(struct exec *exec, size_t eager)
{
    struct vcall *vcall = exec->vcall;
    const struct block_list *sends = &vcall->blocks[SENDS][LOCAL];
    size_t bytes = 0;
    vcall->streams_left = 0;
    for (struct block *block = sends->at, *end = block + sends->count; block != end; block++) {
        sm_add_reader(&exec->ring, exec->group->local_of[block->rank]);
        exec->unreceived += block->length = block->bytes;
        block->moved = 0;
        if (block->bytes > eager)
            vcall->streams_left++;
        else
            bytes = (vcall->same_block ? 0 : bytes) + vcall_padded(block->bytes);
    }
    for (int local = 0; vcall->leader_limit && local < exec->group->local_size; local++)
        sm_add_reader(&exec->ring, local);
    return bytes;
}

strata_status vcall_node_write(struct exec *exec, size_t before, size_t after, size_t *end)
{
    struct vcall *vcall = exec->vcall;
    const struct block_list *sends = &vcall->blocks[SENDS][LOCAL];
    size_t eager = table_eager_bytes(exec);
    size_t at = table_bytes((size_t)sends->count);
    size_t streams_at = at + measure_sends(exec, eager);
    *end = before + (vcall->streams_left ? lay_out_streams(exec, NULL, streams_at) : streams_at);
    TRY(table_find_room(exec, vcall_slot_of(exec, exec->group->local_rank), *end + after,
                        &vcall->data));

    struct table *table = (struct table *)(vcall->data + before);
    table_begin(table, vcall->state->stamp, (size_t)sends->count);
    for (int i = 0; i < sends->count; i++) {
        struct block *block = &sends->at[i];
        table->entries[i] = (struct entry){
            block->bytes, (uint32_t)at, table_key(exec->group->local_of[block->rank], block->edge)};
        if (block->bytes > eager)
            continue;
        if (i == 0 || !vcall->same_block)
            copy_in(exec, block, (char *)table + at, block->bytes);
        block->moved = block->bytes;
        at += vcall->same_block ? 0 : vcall_padded(block->bytes);
    }
    if (vcall->streams_left)
        lay_out_streams(exec, table, streams_at);
    return STRATA_OK;
}

/* ---- This rank's blocks to itself ---- */

static strata_status match_own_blocks(struct exec *exec)
{
    const struct block_list *sends = &exec->vcall->blocks[SENDS][OWN];
    const struct block_list *receives = &exec->vcall->blocks[RECEIVES][OWN];
    int self = exec->group->rank;
    for (int i = 0; i < sends->count || i < receives->count; i++) {
        const struct block *send = &sends->at[i];
        struct block *receive = &receives->at[i];
        if (UNLIKELY(i == receives->count || (i < sends->count && send->edge < receive->edge)))
            return vcall_wrong_length(exec, self, self, send->bytes, 0);
        size_t length = i < sends->count && send->edge == receive->edge ? send->bytes : 0;
        exec->unreceived += length;
        TRY(vcall_accept(exec, receive, length));
        receive->moved = 0;
        if (length > 2 * FAR_COPY_BYTES && !place_is(receive->place, send->place)) {
            exec->vcall->local_left++;
            exec->vcall->owns_left++;
        } else {
            place_copy(receive->place, send->place, receive->moved = length);
        }
    }
    return STRATA_OK;
}

/* While peers wait for this rank's streams, it copies a little at a time. */
static __attribute__((noinline)) void copy_own_blocks(struct exec *exec)
{
    struct vcall *vcall = exec->vcall;
    for (int i = 0; i < vcall->blocks[RECEIVES][OWN].count; i++) {
        struct block *to = &vcall->blocks[RECEIVES][OWN].at[i];
        struct place from = place_at(vcall->blocks[SENDS][OWN].at[i].place, to->moved);
        size_t bytes = to->length - to->moved;
        if (!bytes)
            continue;
        if (vcall->local_left > vcall->owns_left)
            bytes = min_size(bytes, chunk_bytes(exec));
        if (is_beyond_caches(to) && !from.datatype)
            copy_out(to, place_address(from), bytes);
        else
            place_copy(place_at(to->place, to->moved), from, bytes);
        to->moved += bytes;
        vcall->local_left -= block_is_done(to);
        vcall->owns_left -= block_is_done(to);
    }
}

strata_status vcall_node_open(struct exec *exec)
{
    struct vcall *vcall = exec->vcall;
    const struct block_list *receives = &vcall->blocks[RECEIVES][LOCAL];
    for (int i = 0; i < receives->count; i++)
        receives->at[i].length = 0;
    vcall->first_receive = vcall->owns_left = 0;
    vcall->local_left = vcall->streams_left + receives->count;
    return match_own_blocks(exec);
}

/* ---- Streams ---- */

/* How much may move at once, from the block's position up to `limit`. */
static size_t next_piece(const struct exec *exec, const struct block *block, size_t limit,
                         char **window)
{
    const struct stream *stream = block->stream;
    size_t at = block->moved % stream->window_bytes;
    *window = (char *)stream + stream->window + at;
    return min_size(min_size(limit - block->moved, stream->window_bytes - at), chunk_bytes(exec));
}

/* The blocks share a window. */
static bool fill_window(struct exec *exec, struct block *blocks, int count)
{
    size_t limit = blocks->length;
    for (int i = 0; i < count && blocks->length > blocks->stream->window_bytes; i++)
        limit = min_size(limit,
                         blocks->stream->window_bytes +
                             atomic_load_explicit(&blocks[i].stream->read, memory_order_acquire));
    char *window;
    size_t bytes = next_piece(exec, blocks, limit, &window);
    if (!bytes)
        return false;
    copy_in(exec, blocks, window, bytes);
    for (int i = 0; i < count; i++)
        atomic_store_explicit(&blocks[i].stream->written, blocks[i].moved += bytes,
                              memory_order_release);
    if (block_is_done(blocks)) {
        exec->vcall->streams_left -= count;
        exec->vcall->local_left -= count;
    }
    return true;
}

static __attribute__((noinline)) void fill_windows(struct exec *exec, bool *moved)
{
    const struct block_list *sends = &exec->vcall->blocks[SENDS][LOCAL];
    int together = exec->vcall->same_block ? sends->count : 1;
    for (int i = 0; i < sends->count; i += together)
        if (!block_is_done(&sends->at[i]))
            *moved |= fill_window(exec, &sends->at[i], together);
}

static __attribute__((noinline)) bool empty_window(struct exec *exec, int index)
{
    struct vcall *vcall = exec->vcall;
    struct block *block = &vcall->blocks[RECEIVES][LOCAL].at[index];
    size_t limit = atomic_load_explicit(&block->stream->written, memory_order_acquire);
    if (vcall->in_place)
        limit = min_size(limit, vcall->blocks[SENDS][LOCAL].at[index].moved);
    char *window;
    size_t bytes = next_piece(exec, block, limit, &window);
    if (!bytes)
        return false;
    copy_out(block, window, bytes);
    atomic_store_explicit(&block->stream->read, block->moved += bytes, memory_order_release);
    return true;
}

/* ---- Receiving ---- */

static strata_status open_block(struct exec *exec, struct block *block, int local, size_t before)
{
    char *data;
    TRY(vcall_data_of(exec, local, &data));
    data += before;
    struct entry entry = table_find((const struct table *)data, exec->vcall->state->stamp,
                                    exec->group->local_rank, block->edge);
    TRY(vcall_accept(exec, block, entry.length));
    exec->ring.known_done[local] = exec->vcall->state->number;
    block->moved = 0;
    if (entry.length > table_eager_bytes(exec)) {
        block->stream = (struct stream *)(data + entry.at);
    } else {
        place_write(block->place, entry.length, data + entry.at);
        block->moved = entry.length;
    }
    return STRATA_OK;
}

strata_status vcall_node_advance(struct exec *exec, size_t before, bool *moved)
{
    struct vcall *vcall = exec->vcall;
    const struct block_list *receives = &vcall->blocks[RECEIVES][LOCAL];
    if (vcall->streams_left)
        fill_windows(exec, moved);
    if (vcall->owns_left) {
        copy_own_blocks(exec);
        *moved = true;
    }
    for (int i = vcall->first_receive; i < receives->count; i++) {
        struct block *block = &receives->at[i];
        int local = exec->group->local_of[block->rank];
        if (!block->length) {
            if (!vcall_has_published(exec, local, STAGE_BLOCKS))
                continue;
            TRY(open_block(exec, block, local, before));
        } else if (block_is_done(block) || !empty_window(exec, i)) {
            vcall->first_receive += i == vcall->first_receive && block_is_done(block);
            continue;
        }
        vcall->local_left -= block_is_done(block);
        *moved = true;
    }
    return STRATA_OK;
}

const struct block *vcall_node_awaited(const struct vcall *vcall, enum direction *direction)
{
    for (int side = RECEIVES; side >= SENDS; side--) {
        const struct block_list *list = &vcall->blocks[side][LOCAL];
        *direction = (enum direction)side;
        for (int i = 0; i < list->count; i++)
            if (!block_is_done(&list->at[i]))
                return &list->at[i];
    }
    return NULL;
}
