#include "mca/mca.h"

#include "ompi/datatype/ompi_datatype.h"
#include "ompi/mca/coll/base/coll_base_functions.h"
#include "opal/mca/base/mca_base_var.h"
#include "opal/runtime/opal_progress.h"
#include "shared/pmpi.h"

/* The priority is above that of every component that Open MPI selects by default. */
struct component_parameters component_parameters = {.priority = 90, .enable = true, .min_ranks = 2};

int component_register(const mca_base_component_t *component)
{
    const struct {
        const char *name, *help;
        mca_base_var_type_t type;
        void *value;
    } rows[] = {
        {"priority", "Priority of Strata among the collective components", MCA_BASE_VAR_TYPE_INT,
         &component_parameters.priority},
        {"enable", "Whether Strata serves collectives", MCA_BASE_VAR_TYPE_BOOL,
         &component_parameters.enable},
        {"min_ranks", "Leave groups of fewer ranks to the other components", MCA_BASE_VAR_TYPE_INT,
         &component_parameters.min_ranks},
        {"min_bytes", "Leave calls with smaller blocks to the other components",
         MCA_BASE_VAR_TYPE_SIZE_T, &embed_job.min_bytes},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        int index = mca_base_component_var_register(
            component, rows[i].name, rows[i].help, rows[i].type, NULL, 0,
            MCA_BASE_VAR_FLAG_SETTABLE, OPAL_INFO_LVL_1, MCA_BASE_VAR_SCOPE_ALL_EQ, rows[i].value);
        if (index < 0)
            return index;
    }
    return OPAL_SUCCESS;
}

bool component_wants(int ranks)
{
    return component_parameters.enable && component_parameters.priority >= 0 && ranks > 1 &&
           ranks >= component_parameters.min_ranks;
}

/* Set-up calls Open MPI's base algorithms directly. Those in a communicator's table may build on
 * other entries of the table, and so come back here. */
static int allgather(const void *mine, void *all, size_t bytes, void *comm)
{
    if (bytes > INT_MAX)
        return OMPI_ERR_BAD_PARAM;
    return ompi_coll_base_allgather_intra_bruck(mine, (int)bytes, MPI_BYTE, all, (int)bytes,
                                                MPI_BYTE, comm, NULL);
}

static int allreduce(double *values, int count, MPI_Op op, void *comm)
{
    return ompi_coll_base_allreduce_intra_recursivedoubling(MPI_IN_PLACE, values, count, MPI_DOUBLE,
                                                            op, comm, NULL);
}

static void progress(void *context)
{
    (void)context;
    opal_progress();
}

/* Open MPI's own collective calls use datatypes with no record of how they were made, and asking
 * about one is a fatal error. */
static int get_envelope(MPI_Datatype type, int *integers, int *addresses, int *types, int *combiner)
{
    if (type->args || ompi_datatype_is_predefined(type))
        return PMPI_Type_get_envelope(type, integers, addresses, types, combiner);
    *integers = *addresses = *types = 0;
    *combiner = MPI_UNDEFINED;
    return MPI_SUCCESS;
}

void component_start(ompi_communicator_t *world, bool threads)
{
    struct embed_host host = {STRATA_HOST_INIT, .allreduce = allreduce, .threads = threads};
    host.strata.rank = ompi_comm_rank(world);
    host.strata.ranks = ompi_comm_size(world);
    host.strata.context = world;
    host.strata.allgather = allgather;
    host.strata.progress = progress;
    pmpi_load();
    pmpi.Type_get_envelope = get_envelope;
    embed_start(&host);
    /* Other components round differently, so no size may send a reduction to them. */
    if (embed_job.reproducible)
        embed_job.min_bytes = 0;
}
