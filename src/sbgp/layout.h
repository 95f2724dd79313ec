/* Layouts such as "2x4", "8x2x64" and "3+2+1": nodes that take consecutive ranks. */
#ifndef SBGP_LAYOUT_H
#define SBGP_LAYOUT_H

#include <strata.h>

/* A run of like nodes. */
struct sbgp_layout_term {
    int first_rank, first_node;
    int ranks_per_node;
    int sockets; /* 0 if the term does not say */
};

struct sbgp_layout {
    int ranks, nodes;
    bool has_sockets;
    int term_count;
    struct sbgp_layout_term terms[];
};

/* Where a rank is among the ranks of its node. */
struct sbgp_seat {
    int node, index, ranks, sockets;
};

/* The layout is to be freed. */
strata_status sbgp_layout_parse(const char *text, struct sbgp_layout **layout);

struct sbgp_seat sbgp_layout_seat(const struct sbgp_layout *layout, int rank);

#endif
