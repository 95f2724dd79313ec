/* A long block between local ranks is a stream. It passes through a circular window in the sender's
 * buffer, which the sender fills as far as `written` and the receiver empties as far as `read`. So
 * a sender waits only if its block is longer than the window.
 *
 * Or the sender offers its own buffer (cma.h), and waits until the receiver has pulled the block.
 * A receiver that cannot declines, and the rest comes through the window. */
#ifndef ML_EXEC_VCALL_STREAM_H
#define ML_EXEC_VCALL_STREAM_H

#include "ml/exec/vcall_parts.h"

/* Lays out the streams of the long blocks from `at` in the table. With a NULL table it only returns
 * their end, and must be called so first. */
size_t streams_lay_out(struct exec *exec, struct table *table, size_t at);

/* Each moves on by a piece, and says whether it did. */
bool streams_send(struct exec *exec);
bool stream_receive(struct exec *exec, int index);

/* How much a rank copies before it looks at its other blocks. */
size_t stream_chunk_bytes(const struct exec *exec);

static inline bool block_is_beyond_caches(const struct block *block)
{
    return block->length >= STREAMING_BYTES;
}

#endif
