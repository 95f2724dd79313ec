/* The blocks of a v-call between local ranks.
 *
 * A sender shows a table with an entry for each block, and raises its flag. A short block follows
 * the table whole, and a long one is a stream. */
#include "ml/exec/vcall_stream.h"

/* ---- Showing the blocks ---- */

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

static void copy_short_blocks(const struct vcall *vcall, size_t eager, char *to)
{
    const struct block_list *sends = &vcall->blocks[SENDS][LOCAL];
    for (struct block *block = sends->at, *end = block + sends->count; block != end; block++) {
        if (block->bytes > eager)
            continue;
        if (block == sends->at || !vcall->same_block)
            place_export(block->place, block->bytes, to, false);
        block->moved = block->bytes;
        to += vcall->same_block ? 0 : vcall_padded(block->bytes);
    }
}

strata_status vcall_node_write(struct exec *exec, size_t before, size_t after, size_t *end)
{
    struct vcall *vcall = exec->vcall;
    const struct block_list *sends = &vcall->blocks[SENDS][LOCAL];
    size_t eager = table_eager_bytes(exec), short_bytes = measure_sends(exec, eager);
    size_t at = table_blocks_at((size_t)sends->count, short_bytes), streams_at = at + short_bytes;
    *end = before + (vcall->streams_left ? streams_lay_out(exec, NULL, streams_at) : streams_at);
    char *slot = vcall_slot_of(exec, exec->group->local_rank);
    struct table_room room;
    TRY(table_find_room(exec, slot, *end + after, &room));
    vcall->data = room.data;

    struct table *table = (struct table *)(vcall->data + before);
    copy_short_blocks(vcall, eager, (char *)table + at);
    sm_set_buffer(slot, room.buffer);
    table_begin(table, vcall->state->stamp, (size_t)sends->count);
    for (int i = 0; i < sends->count; i++) {
        const struct block *block = &sends->at[i];
        table->entries[i] = (struct entry){
            block->bytes, (uint32_t)at, table_key(exec->group->local_of[block->rank], block->edge)};
        at += vcall->same_block ? 0 : vcall_padded(block->moved);
    }
    if (vcall->streams_left)
        streams_lay_out(exec, table, streams_at);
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
            bytes = min_size(bytes, stream_chunk_bytes(exec));
        if (block_is_beyond_caches(to) && !from.datatype)
            place_import(place_at(to->place, to->moved), bytes, place_address(from), true);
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
        *moved |= streams_send(exec);
    if (vcall->owns_left) {
        copy_own_blocks(exec);
        *moved = true;
    }
    for (int i = vcall->first_receive; i < receives->count; i++) {
        struct block *block = &receives->at[i];
        int local = exec->group->local_of[block->rank];
        if (!block->length) {
            if (!table_poll(vcall_slot_of(exec, local), vcall->state->stamp, block->bytes))
                continue;
            TRY(open_block(exec, block, local, before));
        } else if (block_is_done(block) || !stream_receive(exec, i)) {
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
