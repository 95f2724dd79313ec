/* Symbolic memory: what each run of bytes holds. */
#ifndef ENGINE_MAP_H
#define ENGINE_MAP_H

#include <stddef.h>
#include <stdint.h>

enum content { CONTENT_HOLE, CONTENT_JUNK, CONTENT_INPUT, CONTENT_REDUCED, CONTENT_AVERAGED };

enum { OWNER_NOBODY = -1, OWNER_READ_ONLY = -2 };

struct segment {
    size_t start, end;
    /* A byte's address plus this is where it came from: for an input, its place among all ranks'
     * inputs, and for a reduction, its place in each of them. */
    size_t shift;
    uint64_t inputs; /* the sum of a hash of each rank that counts in a reduction */
    uint64_t form;   /* a hash of the expression, brackets and order included */
    enum content content;
    int owner; /* in the caller's buffers, the fragment that has touched it */
};

/* All zero is empty. */
struct map {
    struct segment *segments;
    int count, room;
};

/* The part of the segment or hole at `start` that lies before `end`. */
struct segment map_get(const struct map *map, size_t start, size_t end);
void map_set(struct map *map, struct segment segment);
void map_free(struct map *map);

#endif
