/* What Linux says of this host's RDMA cards. `sysfs` is "/sys" but in tests. */
#ifndef OFI_SELECT_CARDS_H
#define OFI_SELECT_CARDS_H

#include <stdbool.h>

/* Whether any has a link that is up. */
bool cards_have_fabric(const char *sysfs);

/* Gives the index of a card that is local to the CPUs that this thread may run on: the same list of
 * CPUs by which hwloc places the card. Ranks that have several to choose from take turns. */
int cards_nearest(const char *sysfs, const char *const *names, int count, int rank);

#endif
