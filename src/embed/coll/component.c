/* The life cycle of the coll component and its modules. */
#include "coll/coll.h"

#include "opal/runtime/opal_progress.h"
#include "shared/request.h"

static bool started;

/* Every rank enables MPI_COMM_WORLD's module inside MPI_Init, and destroys it inside MPI_Finalize
 * while point-to-point messages still move. */
static void start(void)
{
    component_start(MPI_COMM_WORLD, ompi_mpi_thread_multiple);
    opal_progress_register(embed_requests_progress);
    started = true;
}

static void stop(void)
{
    opal_progress_unregister(embed_requests_progress);
    started = false;
    int error = embed_stop();
    if (error)
        OMPI_ERRHANDLER_INVOKE(MPI_COMM_WORLD, error, "MPI_Finalize");
}

static void module_construct(coll_module *module)
{
    module->comm = NULL;
    module->handle = NULL;
}

static void module_destruct(coll_module *module)
{
    embed_comm_release(module->comm);
    if (module->handle == MPI_COMM_WORLD)
        stop();
}

static OBJ_CLASS_INSTANCE(coll_module, mca_coll_base_module_t, module_construct, module_destruct);

/* For other communicators this runs inside the progress loop, perhaps for MPI_Comm_idup, so it
 * must not wait for anyone. */
static int module_enable(mca_coll_base_module_t *base, ompi_communicator_t *comm)
{
    coll_module *module = (coll_module *)base;
    module->handle = comm;
    module->previous = *comm->c_coll;
    coll_set_handlers(module);
    if (comm == MPI_COMM_WORLD) {
        module->comm->id = EMBED_WORLD_ID;
        start();
    }
    return OMPI_SUCCESS;
}

static enum embed_reason refusal(ompi_communicator_t *comm)
{
    if (OMPI_COMM_IS_INTER(comm))
        return EMBED_INTERCOMMUNICATOR;
    return component_wants(ompi_comm_size(comm)) ? 0 : EMBED_SMALL;
}

/* A communicator that Strata cannot serve gets a module only to have its calls counted. */
static mca_coll_base_module_t *query(ompi_communicator_t *comm, int *priority)
{
    enum embed_reason refused = refusal(comm);
    bool alone = refused == EMBED_SMALL && ompi_comm_size(comm) == 1;
    if ((!started && comm != MPI_COMM_WORLD) || !component_wants(INT_MAX) || alone ||
        (refused && !embed_stats_on))
        return NULL;
    struct embed_comm *record = embed_comm_create(EMBED_NO_ID);
    coll_module *module = record ? OBJ_NEW(coll_module) : NULL;
    if (!module) {
        /* The other members would wait for this one. */
        ompi_mpi_abort(comm, embed_no_memory("a module"));
        return NULL;
    }
    record->refused = refused;
    module->comm = record;
    module->super.coll_module_enable = module_enable;
    *priority = component_parameters.priority;
    return &module->super;
}

static int available(bool progress_threads, bool threads)
{
    (void)progress_threads;
    (void)threads;
    return component_parameters.enable ? OMPI_SUCCESS : OMPI_ERR_NOT_AVAILABLE;
}

static int register_parameters(void);

OMPI_MODULE_DECLSPEC const mca_coll_base_component_t mca_coll_strata_component = {
    .collm_version = {MCA_COLL_BASE_VERSION_2_0_0, COMPONENT_IDENTITY,
                      .mca_register_component_params = register_parameters},
    .collm_init_query = available,
    .collm_comm_query = query,
};

static int register_parameters(void)
{
    return component_register(&mca_coll_strata_component.collm_version);
}
