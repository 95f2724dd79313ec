/* The collectives: their names, their families, and what sets each apart within its family. */
#ifndef BASE_COLLECTIVE_H
#define BASE_COLLECTIVE_H

#include <strata.h>

/* Collectives that share their algorithms: gatherv is a gather, exscan a scan, collect an
 * allgather. */
enum family {
    FAMILY_BARRIER,
    FAMILY_BROADCAST,
    FAMILY_REDUCE,
    FAMILY_ALLREDUCE,
    FAMILY_SCAN,
    FAMILY_GATHER,
    FAMILY_SCATTER,
    FAMILY_ALLGATHER,
    FAMILY_ALLTOALL,
    FAMILY_REDUCE_SCATTER,
    FAMILIES
};

#ifndef COLLECTIVES /* tests/support/trial.h still has its own */
enum { COLLECTIVES = STRATA_NEIGHBOR_ALLTOALLW + 1 };
#endif

struct collective_traits {
    const char *name;
    enum family family;
    bool uneven;         /* it has count vectors, or each rank has a count of its own */
    bool neighborhood;   /* its blocks are for a list of neighbours, not for the team's ranks */
    bool per_peer_types; /* a w-form: each block has its own datatype */
};

extern const struct collective_traits collective_traits[COLLECTIVES];

static inline enum family family_of(strata_collective collective)
{
    return collective_traits[collective].family;
}

strata_collective family_collective(enum family family); /* the one that it is named after */
const char *family_name(enum family family);

strata_status collective_parse(const char *text, strata_collective *collective);

/* Takes the name of any collective in the family. */
strata_status family_parse(const char *text, enum family *family);

#endif
