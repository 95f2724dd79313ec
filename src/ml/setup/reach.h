/* Start-up's test of the network, so that a wrong interface is an error there and not a hang later.
 */
#ifndef ML_SETUP_REACH_H
#define ML_SETUP_REACH_H

#include "ml/team/world.h"

/* The first ranks of the nodes form a ring, and each sends the next a message and a datagram. */
strata_status reach_neighbors(struct world *world, bool *udp_passes);

#endif
