/* The endpoint's buffers. They are cut from slabs, which are registered once and never unmapped
 * while a domain is open, so a provider's cache of registrations cannot go stale. */
#include "ofi/core/endpoint.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { SMALLEST_PAYLOAD = 64, SLAB_BYTES = 128 << 10 };

_Static_assert(SMALLEST_PAYLOAD << (SIZE_CLASSES - 1) == OFI_MAX_MESSAGE_BYTES,
               "every size has a class");

/* It lies at the start of its own mapping. */
struct slab {
    SLIST_ENTRY(slab) link;
    size_t bytes;
    int size_class;
    struct fid_mr *regions[MAX_RAILS];
};

static int size_class_of(size_t bytes)
{
    return bytes <= SMALLEST_PAYLOAD ? 0 : 64 - __builtin_clzll((bytes - 1) / SMALLEST_PAYLOAD);
}

static bool register_on(struct ofi_endpoint *endpoint, struct slab *slab, int index)
{
    const struct rail *rail = &endpoint->rails[index];
    struct fid_mr *region = NULL;
    const struct fi_domain_attr *domain = endpoint->provider.rails[index]->domain_attr;
    uint64_t access = FI_SEND | FI_RECV | (endpoint->hooks ? 0 : FI_READ | FI_REMOTE_READ);
    /* Where the key is ours to choose, other jobs must not guess it. */
    uint64_t key = endpoint->next_key++ + (domain->mr_key_size < 8 ? 0 : endpoint->own.salt >> 1);
    if (fi_mr_reg(rail->domain, slab, slab->bytes, access, 0, key, 0, &region, NULL) != 0)
        return false;
    slab->regions[index] = region;
    return !(domain->mr_mode & FI_MR_ENDPOINT) ||
           (fi_mr_bind(region, &rail->ep->fid, 0) == 0 && fi_mr_enable(region) == 0);
}

static void deregister(struct slab *slab)
{
    for (int rail = 0; rail < MAX_RAILS; rail++)
        if (slab->regions[rail])
            fi_close(&slab->regions[rail]->fid);
}

/* A slab that could not be registered is kept for the next try, as a cache may know its address. */
static struct slab *new_slab(struct ofi_endpoint *endpoint, int size_class, size_t bytes)
{
    struct slab *slab = SLIST_FIRST(&endpoint->slabs);
    while (slab && !(slab->size_class < 0 && slab->bytes == bytes))
        slab = SLIST_NEXT(slab, link);
    if (!slab) {
        slab = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (slab == MAP_FAILED)
            return NULL;
        /* Otherwise a write after fork could move the pages from under the card. */
        if (!endpoint->provider.traits.over_ip)
            madvise(slab, bytes, MADV_DONTFORK);
        *slab = (struct slab){.bytes = bytes, .size_class = -1};
        SLIST_INSERT_HEAD(&endpoint->slabs, slab, link);
    }
    for (int rail = 0; endpoint->provider.registers && rail < endpoint->provider.rail_count; rail++)
        if (!slab->regions[rail] && !register_on(endpoint, slab, rail))
            return NULL;
    slab->size_class = size_class;
    return slab;
}

static bool add_slab(struct ofi_endpoint *endpoint, int size_class)
{
    size_t first = round_up(sizeof(struct slab), CACHE_LINE);
    size_t stride =
        round_up(sizeof(struct ofi_buffer), CACHE_LINE) + ((size_t)SMALLEST_PAYLOAD << size_class);
    size_t count = divide_up(SLAB_BYTES, stride);
    struct slab *slab = new_slab(endpoint, size_class, first + count * stride);
    for (size_t i = 0; slab && i < count; i++) {
        struct ofi_buffer *buffer = (void *)((char *)slab + first + i * stride);
        buffer->slab = slab;
        TAILQ_INSERT_TAIL(&endpoint->spare[size_class], buffer, link);
    }
    return slab != NULL;
}

static struct ofi_buffer *prepare(struct ofi_buffer *buffer, enum role role, size_t bytes)
{
    memset(&buffer->role, 0, offsetof(struct ofi_buffer, slab) - offsetof(struct ofi_buffer, role));
    buffer->role = role;
    buffer->data = buffer->payload;
    buffer->chunk = (struct chunk){.bytes = (uint32_t)bytes};
    return buffer;
}

struct ofi_buffer *pool_get(struct ofi_endpoint *endpoint, enum role role, size_t bytes)
{
    int size_class = size_class_of(bytes);
    struct buffers *spare = &endpoint->spare[size_class];
    if (UNLIKELY(TAILQ_EMPTY(spare)) && !add_slab(endpoint, size_class))
        return NULL;
    struct ofi_buffer *buffer = TAILQ_FIRST(spare);
    TAILQ_REMOVE(spare, buffer, link);
    return prepare(buffer, role, bytes);
}

struct ofi_buffer *pool_get_from_heap(enum role role, size_t bytes)
{
    struct ofi_buffer *buffer = malloc(sizeof *buffer + bytes);
    if (!buffer)
        return NULL;
    buffer->slab = NULL;
    return prepare(buffer, role, bytes);
}

void pool_put(struct ofi_endpoint *endpoint, struct ofi_buffer *buffer)
{
    if (buffer->slab)
        TAILQ_INSERT_HEAD(&endpoint->spare[buffer->slab->size_class], buffer, link);
    else
        free(buffer);
}

void *pool_descriptor(const struct ofi_buffer *buffer)
{
    struct fid_mr *region = buffer->slab ? buffer->slab->regions[buffer->rail] : NULL;
    return region ? fi_mr_desc(region) : NULL;
}

void pool_expose(const struct ofi_endpoint *endpoint, struct ofi_buffer *buffer)
{
    bool virtual = endpoint->provider.rails[buffer->rail]->domain_attr->mr_mode & FI_MR_VIRT_ADDR;
    buffer->chunk.address = (uintptr_t)buffer->payload - (virtual ? 0 : (uintptr_t)buffer->slab);
    buffer->chunk.key = fi_mr_key(buffer->slab->regions[buffer->rail]);
}

void pool_deregister(struct ofi_endpoint *endpoint)
{
    for (struct slab *slab = SLIST_FIRST(&endpoint->slabs); slab; slab = SLIST_NEXT(slab, link))
        deregister(slab);
}

void pool_unmap(struct ofi_endpoint *endpoint)
{
    for (struct slab *slab; (slab = SLIST_FIRST(&endpoint->slabs));) {
        SLIST_REMOVE_HEAD(&endpoint->slabs, link);
        munmap(slab, slab->bytes);
    }
}
