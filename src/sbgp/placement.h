/* The placement file: ranks on nodes and locations, and nodes on switches and in racks. */
#ifndef SBGP_PLACEMENT_H
#define SBGP_PLACEMENT_H

#include "sbgp/location.h"

enum {
    SBGP_PLACEMENT_BYTES = 16 << 20,
    SBGP_PLACEMENT_NAMES = 1 << 19,
    SBGP_PLACE_NAME_BYTES = 80,
    SBGP_NETWORK_LEVELS = 6
};

/* A node, a switch or a rack. */
struct sbgp_place {
    char name[SBGP_PLACE_NAME_BYTES]; /* in lower case */
    enum sbgp_level level;
    bool defined; /* it has a line of its own; any other place is a host's name */
    int line;
    int ranks;  /* of a node */
    int uplink; /* the place that lists it, or -1 */
};

struct sbgp_assignment {
    int node;     /* a place; -1 if the file leaves ranks on their hosts */
    int index;    /* among the ranks of that node */
    int location; /* or -1 */
    int turn;     /* how many ranks come before it on the location's line */
};

struct sbgp_placement {
    char *path;
    struct sbgp_assignment *assignments; /* by rank; NULL without nodes and locations */
    struct sbgp_location *locations;
    struct sbgp_place *places; /* sorted by name, so an index does not depend on the file's order */
    int location_count, place_count;
    bool has_nodes, has_switches, has_racks;
    uint64_t hash; /* of the meaning; never 0 */
};

/* Reads `text` or, if that is NULL, the file. Either way *placement is to be freed. */
strata_status sbgp_placement_read(const char *path, const char *text, int ranks,
                                  struct sbgp_placement **placement);

void sbgp_placement_free(struct sbgp_placement *placement);

/* Finds the switch or rack that lists a node, or -1 in a file with neither. A host may be listed
 * without its domain. */
strata_status sbgp_placement_uplink(const struct sbgp_placement *placement, const char *node_name,
                                    int *uplink);

/* The nearest place of a level at or above `place`, or -1. */
int sbgp_place_above(const struct sbgp_placement *placement, int place, enum sbgp_level level);

#endif
