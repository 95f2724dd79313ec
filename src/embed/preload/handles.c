#include "preload/handles.h"

#include <stdlib.h>

static bool grow(struct handles *map)
{
    struct handles grown = {.capacity = map->capacity ? 2 * map->capacity : 64, .used = map->used};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].handle)
            *handles_slot(&grown, map->slots[i].handle) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

bool handles_add(struct handles *map, uintptr_t handle, void *object)
{
    if (2 * map->used >= map->capacity && !grow(map))
        return false;
    *handles_slot(map, handle) = (struct handle_slot){handle, object};
    map->used++;
    return true;
}

void *handles_remove(struct handles *map, uintptr_t handle)
{
    void *object = handles_find(map, handle);
    if (!object)
        return NULL;
    size_t mask = map->capacity - 1, i = (size_t)(handles_slot(map, handle) - map->slots);
    map->slots[i] = (struct handle_slot){0};
    map->used--;
    /* A search stops at the gap, so what follows it is placed again. */
    while (map->slots[i = (i + 1) & mask].handle) {
        struct handle_slot moved = map->slots[i];
        map->slots[i] = (struct handle_slot){0};
        *handles_slot(map, moved.handle) = moved;
    }
    return object;
}

void handles_clear(struct handles *map, void (*release)(void *object))
{
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].handle)
            release(map->slots[i].object);
    free(map->slots);
    *map = (struct handles){0};
}
