/* This host's RDMA cards. */
#ifndef OFI_SELECT_CARDS_H
#define OFI_SELECT_CARDS_H

#include <stdbool.h>

/* Whether any has a link that is up. `sysfs` is "/sys" but in tests. */
bool cards_have_fabric(const char *sysfs);

/* Gives the index of one of `names` that is a word of `near`, or of any if none is. Ranks that have
 * several to choose from take turns. */
int cards_nearest(const char *const *names, int count, const char *near, int rank);

#endif
