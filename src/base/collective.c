#include "base/collective.h"

#include "base/status.h"
#include "base/text.h"
#include "base/util.h"

/* A family is named after its first collective. */
/* clang-format off */
#define COLLECTIVE_TABLE(ROW)                                                                      \
    /*  STRATA_              name                   FAMILY_         uneven neighborhood w-form */  \
    ROW(BARRIER,             "barrier",             BARRIER,        false, false,       false)     \
    ROW(BROADCAST,           "broadcast",           BROADCAST,      false, false,       false)     \
    ROW(REDUCE,              "reduce",              REDUCE,         false, false,       false)     \
    ROW(ALLREDUCE,           "allreduce",           ALLREDUCE,      false, false,       false)     \
    ROW(SCAN,                "scan",                SCAN,           false, false,       false)     \
    ROW(EXSCAN,              "exscan",              SCAN,           false, false,       false)     \
    ROW(GATHER,              "gather",              GATHER,         false, false,       false)     \
    ROW(GATHERV,             "gatherv",             GATHER,         true,  false,       false)     \
    ROW(SCATTER,             "scatter",             SCATTER,        false, false,       false)     \
    ROW(SCATTERV,            "scatterv",            SCATTER,        true,  false,       false)     \
    ROW(ALLGATHER,           "allgather",           ALLGATHER,      false, false,       false)     \
    ROW(ALLGATHERV,          "allgatherv",          ALLGATHER,      true,  false,       false)     \
    ROW(COLLECT,             "collect",             ALLGATHER,      true,  false,       false)     \
    ROW(ALLTOALL,            "alltoall",            ALLTOALL,       false, false,       false)     \
    ROW(ALLTOALLV,           "alltoallv",           ALLTOALL,       true,  false,       false)     \
    ROW(REDUCE_SCATTER,      "reduce_scatter",      REDUCE_SCATTER, false, false,       false)     \
    ROW(REDUCE_SCATTERV,     "reduce_scatterv",     REDUCE_SCATTER, true,  false,       false)     \
    ROW(ALLTOALLW,           "alltoallw",           ALLTOALL,       true,  false,       true)      \
    ROW(NEIGHBOR_ALLGATHER,  "neighbor_allgather",  ALLGATHER,      false, true,        false)     \
    ROW(NEIGHBOR_ALLGATHERV, "neighbor_allgatherv", ALLGATHER,      true,  true,        false)     \
    ROW(NEIGHBOR_ALLTOALL,   "neighbor_alltoall",   ALLTOALL,       false, true,        false)     \
    ROW(NEIGHBOR_ALLTOALLV,  "neighbor_alltoallv",  ALLTOALL,       true,  true,        false)     \
    ROW(NEIGHBOR_ALLTOALLW,  "neighbor_alltoallw",  ALLTOALL,       true,  true,        true)
/* clang-format on */

#define TRAITS(id, name, family, ...) [STRATA_##id] = {name, FAMILY_##family, __VA_ARGS__},
#define WORD(id, name, ...) {name, STRATA_##id},
#define CASE(id, ...) case STRATA_##id:

/* A row beyond COLLECTIVES does not compile here, and a collective without a row does not in the
 * switch below. */
const struct collective_traits collective_traits[COLLECTIVES] = {COLLECTIVE_TABLE(TRAITS)};

#pragma GCC diagnostic error "-Wswitch"

const char *strata_collective_name(strata_collective collective)
{
    switch (collective) {
        COLLECTIVE_TABLE(CASE)
        return collective_traits[collective].name;
    }
    return NULL;
}

strata_collective family_collective(enum family family)
{
    strata_collective collective = 0;
    while (collective + 1 < COLLECTIVES && family_of(collective) != family)
        collective++;
    return collective;
}

const char *family_name(enum family family)
{
    return collective_traits[family_collective(family)].name;
}

strata_status collective_parse(const char *text, strata_collective *collective)
{
    static const struct word words[] = {COLLECTIVE_TABLE(WORD){"bcast", STRATA_BROADCAST}};
    int value;
    TRY(text_choose(text, "collective", words, COUNT_OF(words), &value));
    *collective = (strata_collective)value;
    return STRATA_OK;
}

strata_status family_parse(const char *text, enum family *family)
{
    strata_collective collective;
    TRY(collective_parse(text, &collective));
    *family = family_of(collective);
    return STRATA_OK;
}
