/* A map from the host's handles to the preload library's objects. */
#ifndef PRELOAD_HANDLES_H
#define PRELOAD_HANDLES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed, it is empty. It has no lock. No ABI uses 0 as a handle. */
struct handles {
    struct handle_slot {
        uintptr_t handle;
        void *object;
    } * slots;
    size_t capacity, used;
};

static inline size_t handles_home(const struct handles *map, uintptr_t handle)
{
    return (size_t)(handle * UINT64_C(0x9e3779b97f4a7c15) >> 32) & (map->capacity - 1);
}

/* The handle's slot, or the empty one where it would go. */
static inline struct handle_slot *handles_slot(const struct handles *map, uintptr_t handle)
{
    size_t i = handles_home(map, handle);
    while (map->slots[i].handle != handle && map->slots[i].handle)
        i = (i + 1) & (map->capacity - 1);
    return &map->slots[i];
}

static inline void *handles_find(const struct handles *map, uintptr_t handle)
{
    return map->used ? handles_slot(map, handle)->object : NULL;
}

/* The handle must be absent. False if memory has run out. */
bool handles_add(struct handles *map, uintptr_t handle, void *object);

/* Returns the handle's object, or NULL if it was absent. */
void *handles_remove(struct handles *map, uintptr_t handle);

/* Gives each object to `release`, which must leave the map alone, and empties it. */
void handles_clear(struct handles *map, void (*release)(void *object));

#endif
