/* Output that goes past the caches, which saves reading each line before it is overwritten. */
#include "base/util.h"
#include "op/component.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>

/* A block is small, so that its loads overlap with the stores of the one before. */
enum { BLOCK_BYTES = 512, MOST_INPUTS = 64 };

/* On x86 a release does not order streaming stores. */
static void fence_stores(void)
{
#ifdef __x86_64__
    __builtin_ia32_sfence();
#endif
    atomic_signal_fence(memory_order_release);
}

static size_t bytes_before_line(const void *data, size_t bytes)
{
    return min_size(-(uintptr_t)data % CACHE_LINE, bytes);
}

void op_copy_streaming(void *to, const void *from, size_t bytes)
{
    op_copy_fn *stream = op_table()->stream;
    if (!bytes || to == from)
        return;
    size_t head = stream ? bytes_before_line(to, bytes) : bytes;
    size_t tail = head + round_down(bytes - head, CACHE_LINE);
    memcpy(to, from, head);
    if (stream)
        stream((char *)to + head, (const char *)from + head, tail - head);
    memcpy((char *)to + tail, (const char *)from + tail, bytes - tail);
    fence_stores();
}

static void fold_part(const struct op_reducer *reducer, void *out, const void *const *in,
                      size_t inputs, size_t offset, size_t bytes)
{
    const void *part[MOST_INPUTS];
    for (size_t i = 0; i < inputs; i++)
        part[i] = (const char *)in[i] + offset;
    if (inputs == 2)
        reducer->kernel.three(out, part[0], part[1], bytes);
    else
        reducer->kernel.many(out, part, inputs, bytes);
}

void op_fold_streaming(const struct op_reducer *reducer, void *out, const void *const *in,
                       size_t inputs, size_t count)
{
    op_copy_fn *stream = op_table()->stream;
    size_t bytes = count * reducer->element_bytes;
    size_t done = bytes_before_line(out, bytes);
    if (!stream || reducer->user || inputs > MOST_INPUTS || bytes < BLOCK_BYTES ||
        done % reducer->element_bytes) {
        op_fold(reducer, out, in, inputs, count);
        return;
    }
    alignas(CACHE_LINE) char block[BLOCK_BYTES];
    fold_part(reducer, out, in, inputs, 0, done);
    for (; bytes - done >= BLOCK_BYTES; done += BLOCK_BYTES) {
        fold_part(reducer, block, in, inputs, done, BLOCK_BYTES);
        stream((char *)out + done, block, BLOCK_BYTES);
    }
    fold_part(reducer, (char *)out + done, in, inputs, done, bytes - done);
    fence_stores();
}
