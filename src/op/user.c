#include "op/user.h"

#include "base/status.h"
#include "base/util.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>

/* A handle is generation * USER_OPS + slot. Generations start at 1, which keeps handles apart from
 * the built-in ops, and step on each reuse, so that a freed handle is refused. */
enum { USER_OPS = 0x10000 };

/* Pages of this table cost nothing until they are used, and entries never move. */
static struct user_op {
    strata_op_fn *function;
    void *context;
    _Atomic strata_op handle; /* 0 while the slot is free */
    strata_op next_free;      /* the handle that the next free slot last had, or 0 */
    bool commutative;
} slots[USER_OPS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static strata_op first_free;
static uint32_t slots_used;

static strata_op take_handle(void)
{
    strata_op freed = first_free;
    if (!freed)
        return slots_used < USER_OPS ? USER_OPS + slots_used++ : 0;
    first_free = slots[freed % USER_OPS].next_free;
    strata_op next = freed + USER_OPS;
    return op_is_user(next) ? next : next + USER_OPS;
}

strata_status strata_op_create(strata_op_fn *function, void *context, bool commutative,
                               strata_op *op)
{
    if (!function || !op)
        return FAIL(STRATA_ERR_ARGUMENT, "strata_op_create: `%s` is NULL", op ? "function" : "op");
    pthread_mutex_lock(&lock);
    strata_op handle = take_handle();
    pthread_mutex_unlock(&lock);
    if (!handle)
        return FAIL(STRATA_ERR_RESOURCE, "a process can hold %d ops; free some", USER_OPS);

    struct user_op *slot = &slots[handle % USER_OPS];
    slot->function = function;
    slot->context = context;
    slot->commutative = commutative;
    atomic_store_explicit(&slot->handle, handle, memory_order_release);
    *op = handle;
    return STRATA_OK;
}

strata_status strata_op_free(strata_op op)
{
    struct user_op *slot = &slots[op % USER_OPS];
    strata_op expected = op;
    if (!op_is_user(op) || !atomic_compare_exchange_strong(&slot->handle, &expected, 0))
        return FAIL(STRATA_ERR_ARGUMENT, "op %u is not from strata_op_create, or is freed", op);
    pthread_mutex_lock(&lock);
    slot->next_free = first_free;
    first_free = op;
    pthread_mutex_unlock(&lock);
    return STRATA_OK;
}

bool op_user_find(strata_op op, struct op_reducer *reducer)
{
    struct user_op *slot = &slots[op % USER_OPS];
    if (atomic_load_explicit(&slot->handle, memory_order_acquire) != op)
        return false;
    reducer->user = slot->function;
    reducer->context = slot->context;
    reducer->commutative = slot->commutative;
    return true;
}

/* No type's alignment exceeds the lowest set bit of its size. */
static bool is_aligned(const void *data, size_t element_bytes)
{
    size_t alignment = min_size(element_bytes & -element_bytes, alignof(max_align_t));
    return ((uintptr_t)data & (alignment - 1)) == 0;
}

/* The user's function overwrites its right operand, so each input is copied first: to the two
 * scratch blocks in turn, and the last one straight to `out` where that is safe. */
static void fold_block(const struct op_reducer *reducer, char *out, const void *const *in,
                       size_t inputs, size_t offset, size_t count)
{
    alignas(CACHE_LINE) char scratch[2][OP_MAX_ELEMENT_BYTES];
    size_t bytes = count * reducer->element_bytes;
    const char *left = (const char *)in[0] + offset;
    if (!is_aligned(left, reducer->element_bytes))
        left = memcpy(scratch[0], left, bytes);
    for (size_t i = 1; i < inputs; i++) {
        bool direct = i + 1 == inputs && out != left && is_aligned(out, reducer->element_bytes);
        char *right = direct ? out : scratch[i % 2];
        if (right != (const char *)in[i] + offset)
            memcpy(right, (const char *)in[i] + offset, bytes);
        reducer->user(left, right, count, reducer->type, reducer->context);
        left = right;
    }
    if (left != out)
        memcpy(out, left, bytes);
}

void op_fold_user(const struct op_reducer *reducer, void *out, const void *const *in, size_t inputs,
                  size_t count)
{
    size_t block = OP_MAX_ELEMENT_BYTES / reducer->element_bytes;
    for (size_t done = 0; done < count; done += block) {
        size_t offset = done * reducer->element_bytes;
        fold_block(reducer, (char *)out + offset, in, inputs, offset,
                   min_size(block, count - done));
    }
}
