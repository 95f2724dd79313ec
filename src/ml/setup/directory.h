/* The directory: all that start-up learns of each rank of the job. It lies in the arena, so a
 * machine keeps it once, and it does not change once start-up is over. */
#ifndef ML_SETUP_DIRECTORY_H
#define ML_SETUP_DIRECTORY_H

#include "ml/setup/machine.h"
#include "ml/team/world.h"
#include "ml/watchdog/oob.h"

/* What a rank publishes for it, in two rounds. */
struct locality_record {
    struct sbgp_locality locality;
    struct ofi_interface_list interfaces;
    union ip_address tree_listener;
    int32_t seat;
};

struct address_record {
    struct ofi_address network;
    struct oob_address oob;
};

/* All are by world rank, but for the last two. */
struct directory {
    struct sbgp_locality *localities;
    struct ofi_interface_list *interface_lists;
    struct ofi_address *addresses;
    struct oob_address *oob_addresses;
    struct world_peer *peers;
    struct sbgp_tree_table *tree;
    char *mailboxes; /* by seat */
};

size_t directory_bytes(int ranks, int seats);

/* Seat 0 makes the arena and the empty directory, and the others attach. */
strata_status directory_open(struct directory *directory, struct context *context,
                             struct machine *machine);

/* With the localities gathered, seat 0 works out the peers' nodes and the world's tree. */
strata_status directory_complete(const struct directory *directory, struct context *context,
                                 struct machine *machine);

#endif
