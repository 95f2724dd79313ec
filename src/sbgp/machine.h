/* A node's insides. This is the one place that asks hwloc. */
#ifndef SBGP_MACHINE_H
#define SBGP_MACHINE_H

#include "sbgp/locality.h"
#include "sbgp/location.h"

struct sbgp_machine;

/* Whether HWLOC_SYNTHETIC or HWLOC_XMLFILE is set. */
bool sbgp_machine_is_described(void);

/* Reads `borrowed` or, if that is NULL, the described machine or the real one. `interface` names
 * the network card, or is empty. sbgp_machine_close is due even after a failure. */
strata_status sbgp_machine_open(struct hwloc_topology *borrowed, const char *interface,
                                struct sbgp_machine **machine);

void sbgp_machine_close(struct sbgp_machine *machine);

/* Whether this process's binding means anything on it. */
bool sbgp_machine_is_real(const struct sbgp_machine *machine);

int sbgp_machine_cores(const struct sbgp_machine *machine);

/* Those above a CPU or, if the machine has no such CPU, above its first. */
struct sbgp_caches sbgp_machine_caches(const struct sbgp_machine *machine, int cpu);

/* Each of these fills in a record's objects, CPUs and flags: from this process's binding; for one
 * of `ranks` that are spread evenly; and for a rank that has its turn at a location. */
strata_status sbgp_machine_find_self(struct sbgp_machine *machine, struct sbgp_locality *record);
strata_status sbgp_machine_spread(struct sbgp_machine *machine, int index, int ranks,
                                  struct sbgp_locality *record);
strata_status sbgp_machine_place(struct sbgp_machine *machine, const struct sbgp_location *location,
                                 int turn, struct sbgp_locality *record);

/* Lists the RDMA cards that are local to a CPU of the rank that one of those has placed last. */
void sbgp_machine_near_cards(const struct sbgp_machine *machine, char names[SBGP_CARD_NAMES_BYTES]);

#endif
