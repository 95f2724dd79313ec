#include "ml/exec/vcall_stream.h"

#include "bcol/basesmuma/basesmuma.h"

enum { MOST_PULL_BYTES = 1 << 20 };

enum answer { PULLING, DECLINED, FORBIDDEN };

struct stream {
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t written;
    ptrdiff_t window; /* from the stream */
    size_t window_bytes;
    struct cma_offer offer;
    _Atomic bool withdrawn; /* the sender's call has failed, so its buffer may hold anything */

    _Alignas(2 * CACHE_LINE) _Atomic uint64_t read;
    _Atomic int answer;
};

size_t stream_chunk_bytes(const struct exec *exec)
{
    const struct team_settings *settings = &exec->group->topology.settings;
    size_t bank = settings->buffer_size * (size_t)settings->buffers_per_bank;
    return round_down(min_size(bank, exec->context->job.caches.l2 / 4), CACHE_LINE);
}

/* ---- Copying ---- */

static void copy_piece(struct exec *exec, enum cma_way way, const struct block *block, char *window,
                       size_t bytes)
{
    bool timed =
        !block->place.datatype && block->length >= CMA_LEAST_BYTES && bytes >= CMA_LEAST_BYTES / 4;
    double start = timed ? seconds_now() : 0;
    if (way == CMA_COPY_IN)
        place_export(place_at(block->place, block->moved), bytes, window,
                     block_is_beyond_caches(block));
    else
        place_import(place_at(block->place, block->moved), bytes, window,
                     block_is_beyond_caches(block));
    if (timed)
        cma_note(&exec->context->cma, way, block->length, bytes, start);
}

/* How much may move at once, from the block's position up to `limit`. */
static size_t next_piece(const struct exec *exec, const struct block *block, size_t limit,
                         char **window)
{
    const struct stream *stream = block->stream;
    size_t at = block->moved % stream->window_bytes;
    *window = (char *)stream + stream->window + at;
    return min_size(min_size(limit - block->moved, stream->window_bytes - at),
                    stream_chunk_bytes(exec));
}

/* ---- Laying out ---- */

/* Where a rank only sends one block, or many read one, the cores share the two copies anyway. */
static bool offers_blocks(struct exec *exec)
{
    const struct vcall *vcall = exec->vcall;
    const struct block_list *sends = &vcall->blocks[SENDS][LOCAL];
    bool receives = vcall->blocks[RECEIVES][LOCAL].count;
    size_t longest = 0, all = 0;
    if (vcall->in_place || (!receives && sends->count + vcall->blocks[SENDS][OWN].count < 2) ||
        (vcall->same_block && sends->count > 1))
        return false;
    for (int i = 0; i < sends->count; i++) {
        size_t bytes = sends->at[i].place.datatype ? 0 : sends->at[i].bytes;
        longest = max_size(longest, bytes);
        all += bytes;
    }
    bool in_parallel = !receives && exec->context->spin_polls > 0;
    return cma_pays(&exec->context->cma, longest, all, in_parallel ? sends->count : 1);
}

static bool is_offered(const struct exec *exec, const struct block *block)
{
    return exec->vcall->offers && !block->place.datatype &&
           block->bytes >= exec->context->cma.least_bytes;
}

/* The windows of one call share what the ring's slots stand for. */
static size_t window_bytes(const struct exec *exec, const struct block *block)
{
    const struct vcall *vcall = exec->vcall;
    const struct team_settings *settings = &exec->group->topology.settings;
    size_t windows = vcall->same_block ? 1 : (size_t)vcall->streams_left;
    size_t room = round_down((size_t)exec->ring.slots * settings->buffer_size / windows,
                             _Alignof(struct stream));
    size_t most = is_offered(exec, block) ? 0 : room;
    most = max_size(most, 2 * settings->buffer_size);
    return min_size(round_up(block->bytes, _Alignof(struct stream)), most);
}

size_t streams_lay_out(struct exec *exec, struct table *table, size_t at)
{
    struct vcall *vcall = exec->vcall;
    const struct block_list *sends = &vcall->blocks[SENDS][LOCAL];
    size_t window = 0;
    if (!table)
        vcall->offers = offers_blocks(exec);
    at += table ? -((uintptr_t)table + at) % _Alignof(struct stream) : _Alignof(struct stream);
    for (int i = 0; i < sends->count; i++) {
        struct block *block = &sends->at[i];
        if (block->bytes <= table_eager_bytes(exec))
            continue;
        size_t bytes = window_bytes(exec, block);
        if (!window || !vcall->same_block) {
            window = at;
            at += bytes;
        }
        if (table) {
            block->stream = (struct stream *)((char *)table + at);
            *block->stream =
                (struct stream){.window = (ptrdiff_t)window - (ptrdiff_t)at, .window_bytes = bytes};
            if ((block->offered = is_offered(exec, block)))
                block->stream->offer = cma_offer(&exec->context->cma, place_address(block->place));
            table->entries[i].at = (uint32_t)at;
        }
        at += sizeof(struct stream);
    }
    return at;
}

/* ---- Sending ---- */

/* The blocks share a window. */
static bool fill_window(struct exec *exec, struct block *blocks, int count)
{
    size_t limit = blocks->length;
    for (int i = 0; i < count && blocks->length > blocks->stream->window_bytes; i++)
        limit = min_size(limit,
                         blocks->stream->window_bytes +
                             atomic_load_explicit(&blocks[i].stream->read, memory_order_acquire));
    if (!exec->vcall->blocks[RECEIVES][LOCAL].count)
        limit = min_size(limit, blocks->moved + sm_one_way_piece(blocks->length));
    char *window;
    size_t bytes = next_piece(exec, blocks, limit, &window);
    if (!bytes)
        return false;
    copy_piece(exec, CMA_COPY_IN, blocks, window, bytes);
    for (int i = 0; i < count; i++)
        atomic_store_explicit(&blocks[i].stream->written, blocks[i].moved += bytes,
                              memory_order_release);
    return true;
}

static bool follow_offer(struct exec *exec, struct block *block)
{
    size_t before = block->moved;
    int answer = atomic_load_explicit(&block->stream->answer, memory_order_acquire);
    block->moved = atomic_load_explicit(&block->stream->read, memory_order_acquire);
    block->offered = answer == PULLING;
    if (answer == FORBIDDEN)
        exec->context->cma.forbidden = true;
    return !block->offered || block->moved != before;
}

bool streams_send(struct exec *exec)
{
    struct vcall *vcall = exec->vcall;
    const struct block_list *sends = &vcall->blocks[SENDS][LOCAL];
    int together = vcall->same_block ? sends->count : 1;
    bool moved = false;
    for (struct block *block = sends->at; block != sends->at + sends->count; block += together) {
        if (block_is_done(block))
            continue;
        moved |= block->offered ? follow_offer(exec, block) : fill_window(exec, block, together);
        vcall->streams_left -= block_is_done(block) ? together : 0;
        vcall->local_left -= block_is_done(block) ? together : 0;
    }
    return moved;
}

void vcall_withdraw(struct exec *exec)
{
    const struct block_list *sends = &exec->vcall->blocks[SENDS][LOCAL];
    for (int i = 0; i < sends->count; i++)
        if (sends->at[i].offered)
            atomic_store(&sends->at[i].stream->withdrawn, true);
}

/* ---- Receiving ---- */

static bool pull(struct exec *exec, struct block *block)
{
    struct stream *stream = block->stream;
    struct cma *cma = &exec->context->cma;
    size_t bytes = min_size(block->length - block->moved, MOST_PULL_BYTES);
    enum answer answer = cma->policy == SINGLE_COPY_OFF                   ? FORBIDDEN
                         : block->place.datatype || exec->vcall->in_place ? DECLINED
                                                                          : PULLING;
    double start = seconds_now();
    if (answer == PULLING &&
        !cma_pull(&stream->offer, block->moved, place_address(block->place) + block->moved, bytes))
        answer = FORBIDDEN;
    atomic_thread_fence(memory_order_acquire);
    if (answer != PULLING || atomic_load(&stream->withdrawn)) {
        atomic_store_explicit(&stream->answer, answer ? answer : DECLINED, memory_order_release);
        return true;
    }
    cma_note(cma, CMA_PULL, block->length, bytes, start);
    atomic_store_explicit(&stream->read, block->moved += bytes, memory_order_release);
    return true;
}

bool stream_receive(struct exec *exec, int index)
{
    struct vcall *vcall = exec->vcall;
    struct block *block = &vcall->blocks[RECEIVES][LOCAL].at[index];
    struct stream *stream = block->stream;
    if (stream->offer.data &&
        atomic_load_explicit(&stream->answer, memory_order_relaxed) == PULLING)
        return pull(exec, block);
    size_t limit = atomic_load_explicit(&stream->written, memory_order_acquire);
    if (vcall->in_place)
        limit = min_size(limit, vcall->blocks[SENDS][LOCAL].at[index].moved);
    char *window;
    size_t bytes = limit > block->moved ? next_piece(exec, block, limit, &window) : 0;
    if (!bytes)
        return false;
    copy_piece(exec, CMA_COPY_OUT, block, window, bytes);
    atomic_store_explicit(&stream->read, block->moved += bytes, memory_order_release);
    return true;
}
