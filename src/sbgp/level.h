/* The levels of a machine and of the network, and their names. */
#ifndef SBGP_LEVEL_H
#define SBGP_LEVEL_H

#include <strata.h>

/* Inside a node these are listed from the outside in, as on most machines. Where that is not so,
 * the objects' sizes decide. */
enum sbgp_level {
    SBGP_SOCKET,
    SBGP_DIE,
    SBGP_GROUP,
    SBGP_MEMCACHE,
    SBGP_NUMA,
    SBGP_L5,
    SBGP_L4,
    SBGP_L3,
    SBGP_L3I,
    SBGP_L2,
    SBGP_L2I,
    SBGP_L1,
    SBGP_L1I,
    SBGP_CORE,
    SBGP_PU,
    SBGP_HARDWARE_LEVELS,
    SBGP_NODE = SBGP_HARDWARE_LEVELS,
    SBGP_SWITCH,
    SBGP_RACK,
    SBGP_FLAT
};

const char *sbgp_level_name(enum sbgp_level level);

/* Takes hwloc's names too. Levels past `last` are unknown. */
strata_status sbgp_level_parse(const char *text, enum sbgp_level last, enum sbgp_level *level);

/* Reads a value of STRATA_LEVELS into a set, with bit 1 << level for each. */
strata_status sbgp_levels_parse(const char *text, unsigned *set);
strata_status sbgp_check_levels(const char *levels);

#endif
