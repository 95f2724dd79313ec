#include "engine/map.h"

#include "base/util.h"
#include "common/tool.h"

#include <string.h>

static int first_ending_after(const struct map *map, size_t address)
{
    int low = 0;
    for (int high = map->count; low < high;) {
        int middle = (low + high) / 2;
        if (map->segments[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

struct segment map_get(const struct map *map, size_t start, size_t end)
{
    int index = first_ending_after(map, start);
    if (index == map->count)
        return (struct segment){.start = start, .end = end};
    struct segment found = map->segments[index];
    if (found.start > start)
        return (struct segment){.start = start, .end = min_size(end, found.start)};
    found.start = start;
    found.end = min_size(found.end, end);
    return found;
}

static bool alike(const struct segment *a, const struct segment *b)
{
    return a->shift == b->shift && a->inputs == b->inputs && a->form == b->form &&
           a->content == b->content && a->owner == b->owner;
}

void map_set(struct map *map, struct segment segment)
{
    /* The segments from `first` to `end` overlap or adjoin the new one. */
    int first = segment.start ? first_ending_after(map, segment.start - 1) : 0;
    int end = first;
    while (end < map->count && map->segments[end].start <= segment.end)
        end++;

    struct segment pieces[3];
    int count = 0;
    if (first < end && map->segments[first].start < segment.start) {
        pieces[0] = map->segments[first];
        pieces[0].end = segment.start;
        if (alike(&pieces[0], &segment))
            segment.start = pieces[0].start;
        else
            count++;
    }
    pieces[count++] = segment;
    if (first < end && map->segments[end - 1].end > segment.end) {
        pieces[count] = map->segments[end - 1];
        pieces[count].start = segment.end;
        if (alike(&pieces[count], &segment))
            pieces[count - 1].end = pieces[count].end;
        else
            count++;
    }

    int total = map->count - (end - first) + count;
    if (total > map->room) {
        map->room = total + total / 2;
        map->segments = resize(map->segments, (size_t)map->room, sizeof segment);
    }
    memmove(map->segments + first + count, map->segments + end,
            (size_t)(map->count - end) * sizeof segment);
    memcpy(map->segments + first, pieces, (size_t)count * sizeof segment);
    map->count = total;
}

void map_free(struct map *map)
{
    free(map->segments);
    *map = (struct map){0};
}
