/* Ending a world. */
#ifndef ML_SETUP_SHUTDOWN_H
#define ML_SETUP_SHUTDOWN_H

#include "ml/team/world.h"

/* Frees a world in any state of set-up, with its teams. NULL is ignored. */
void world_destroy(struct world *world);

#endif
