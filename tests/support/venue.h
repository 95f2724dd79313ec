/* Machines and rank maps for jobs, given or drawn. */
#ifndef SUPPORT_VENUE_H
#define SUPPORT_VENUE_H

#include "job.h"
#include "mix.h"

enum { VENUE_TEXT_BYTES = 8192 };

/* A job and the text that it points to. Do not copy it. */
struct venue {
    struct job job;
    char text[VENUE_TEXT_BYTES];
    struct setting_list settings;
};

/* Places rank r on the virtual node map[r]: "ABBA" puts ranks 0 and 3 on one node. */
void venue_map(struct venue *venue, const char *map);

/* Any of: one node, even or uneven nodes, a shuffled map with sockets, caches and unbound ranks. */
void venue_draw(struct venue *venue, uint64_t seed, int max_ranks);

#endif
