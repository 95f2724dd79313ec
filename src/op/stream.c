/* Large copies, and output that goes past the caches, which saves reading each line before it is
 * overwritten. */
#include "base/util.h"
#include "op/component.h"

#include <stdatomic.h>
#include <string.h>

enum { MOST_INPUTS = 64 };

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

void op_copy(void *to, const void *from, size_t bytes, unsigned mode)
{
    op_copy_fn *copy = op_table()->copy;
    if (!bytes || to == from)
        return;
    size_t head = copy ? bytes_before_line(to, bytes) : bytes;
    size_t tail = head + round_down(bytes - head, CACHE_LINE);
    memcpy(to, from, head);
    if (copy)
        copy((char *)to + head, (const char *)from + head, tail - head, mode);
    memcpy((char *)to + tail, (const char *)from + tail, bytes - tail);
    if (mode & OP_TO_MEMORY)
        fence_stores();
}

/* A user's function stores as it likes, so it works in a block that stays in the cache. */
static void fold_user_streaming(const struct op_reducer *reducer, char *out, const void *const *in,
                                size_t inputs, size_t bytes)
{
    _Alignas(CACHE_LINE) char block[OP_MAX_ELEMENT_BYTES];
    size_t most = round_down(sizeof block, reducer->element_bytes);
    const void *rest[MOST_INPUTS];
    for (size_t done = 0; done < bytes; done += most) {
        size_t piece = min_size(most, bytes - done);
        for (size_t i = 0; i < inputs; i++)
            rest[i] = (const char *)in[i] + done;
        op_fold_user(reducer, block, rest, inputs, piece / reducer->element_bytes);
        op_copy(out + done, block, piece, OP_TO_MEMORY);
    }
}

void op_fold_streaming(const struct op_reducer *reducer, void *out, const void *const *in,
                       size_t inputs, size_t count)
{
    size_t bytes = count * reducer->element_bytes, head = bytes_before_line(out, bytes);
    if (reducer->user && inputs <= MOST_INPUTS) {
        fold_user_streaming(reducer, out, in, inputs, bytes);
        return;
    }
    if (inputs > MOST_INPUTS || head % reducer->element_bytes || head == bytes) {
        op_fold(reducer, out, in, inputs, count);
        return;
    }
    const void *rest[MOST_INPUTS];
    for (size_t i = 0; i < inputs; i++)
        rest[i] = (const char *)in[i] + head;
    reducer->kernel.many(out, in, inputs, head, false);
    reducer->kernel.many((char *)out + head, rest, inputs, bytes - head, true);
    fence_stores();
}
