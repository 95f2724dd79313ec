/* What the parts of a v-call share. Each `advance` sets *moved if it did anything. */
#ifndef ML_EXEC_VCALL_PARTS_H
#define ML_EXEC_VCALL_PARTS_H

#include "ml/exec/vcall.h"
#include "ml/exec/vcall_table.h"

/* The channels of a v-call's tags. */
enum { CHANNEL_HEAD, CHANNEL_LEADERS, CHANNEL_CHUNK, CHANNEL_GO_AHEAD, VCALL_CHANNELS };

static inline uint64_t vcall_tag(const struct exec *exec, int sender, int channel, int edge,
                                 size_t chunk)
{
    return exec_tag(exec, sender, exec->vcall->state->number + chunk,
                    edge * VCALL_CHANNELS + channel);
}

static inline bool block_is_done(const struct block *block)
{
    return block->length && block->moved == block->length;
}

static inline char *vcall_slot_of(const struct exec *exec, int local)
{
    return exec->vcall->state->base[SPACE_SLOT] + (size_t)local * exec->ring.row_bytes;
}

static inline bool vcall_has_published(const struct exec *exec, int local, int stage)
{
    return sm_published(vcall_slot_of(exec, local), exec->vcall->state->stamp, stage);
}

/* What a local rank shows, once it has published. */
static inline strata_status vcall_data_of(struct exec *exec, int local, char **data)
{
    return table_room_of(exec, vcall_slot_of(exec, local), data);
}

/* ---- vcall_counts.c ---- */

strata_status vcall_wrong_length(const struct exec *exec, int sender, int receiver, size_t sent,
                                 size_t expected);
strata_status vcall_accept_other(struct exec *exec, const struct block *block, size_t length);

/* A mismatch if a receive from another node's leader has failed because of the counts there. */
strata_status vcall_check_leader(const struct exec *exec, const struct transfer *transfer);

/* Takes note of the length that a block's sender gave. */
static inline strata_status vcall_accept(struct exec *exec, struct block *block, size_t length)
{
    if (UNLIKELY(length != block->bytes))
        TRY(vcall_accept_other(exec, block, length));
    block->length = length;
    exec->unreceived -= length;
    return STRATA_OK;
}

/* ---- vcall_node.c ---- */

/* Shows the node this rank's blocks. It leaves `before` and `after` bytes round them for the
 * leaders' part, and sets *end to the offset of the latter. The flag is not yet raised. */
strata_status vcall_node_write(struct exec *exec, size_t before, size_t after, size_t *end);

/* Follows the flag, so that peers need not wait for it. */
strata_status vcall_node_open(struct exec *exec);
strata_status vcall_node_advance(struct exec *exec, size_t before, bool *moved);

/* A local block that is not done, or NULL. */
const struct block *vcall_node_awaited(const struct vcall *vcall, enum direction *direction);

/* ---- vcall_network.c ---- */

/* Fits the workspace's first room, with `extra` transfers at the end for the leaders' part. */
strata_status vcall_network_open(struct exec *exec, int extra);
strata_status vcall_network_advance(struct exec *exec, enum direction direction, bool *moved);

/* ---- vcall_leaders.c ---- */

size_t leaders_index_bytes(const struct group *group);
size_t leaders_record_bytes(const struct exec *exec);
int leaders_transfers(const struct group *group);
void leaders_write(struct exec *exec, size_t records_at);
strata_status leaders_advance(struct exec *exec, bool *moved);

bool leaders_have_sent(const struct exec *exec);

/* The team rank that this part waits for on the node, or -1. */
int leaders_awaited(const struct exec *exec);

#endif
