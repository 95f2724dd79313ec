/* What the coll and scoll components have in common: their parameters, and starting Strata. */
#ifndef EMBED_MCA_H
#define EMBED_MCA_H

#include "ompi_config.h"

#include "ompi/communicator/communicator.h"
#include "shared/comm.h"
#include "shared/report.h"

struct component_parameters {
    int priority;
    bool enable;
    int min_ranks;
};
extern struct component_parameters component_parameters;

int component_register(const mca_base_component_t *component);

/* Whether the parameters let the component serve a group of this size. */
bool component_wants(int ranks);

/* Collective over `world`. It uses only point-to-point messages, so it works inside MPI_Init. */
void component_start(ompi_communicator_t *world, bool threads);

/* The fields that both components' mca_base_component_t have alike. */
#define COMPONENT_IDENTITY                                                                         \
    .mca_component_name = "strata",                                                                \
    MCA_BASE_MAKE_VERSION(component, STRATA_VERSION_MAJOR, STRATA_VERSION_MINOR,                   \
                          STRATA_VERSION_PATCH)

#endif
