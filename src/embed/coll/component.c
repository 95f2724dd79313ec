/* The life cycle of the coll component and its modules. */
#include "coll/coll.h"

#include "opal/runtime/opal_progress.h"

static bool started;

/* Every rank enables MPI_COMM_WORLD's module inside MPI_Init, and destroys it inside MPI_Finalize
 * while point-to-point messages still move. */
static void start(struct embed_comm *comm)
{
    ompi_communicator_t *world = comm->handle;
    component_start(world, ompi_mpi_thread_multiple);
    if (embed_job.reproducible && !ompi_mpi_thread_multiple) {
        /* Only now is it known that there will be founder threads. */
        embed_stop();
        component_start(world, true);
    }
    comm->team = embed_job.world;
    opal_progress_register(coll_progress);
    started = true;
}

static void stop(void)
{
    opal_progress_unregister(coll_progress);
    started = false;
    int error = embed_stop();
    if (error)
        OMPI_ERRHANDLER_INVOKE(MPI_COMM_WORLD, error, "MPI_Finalize");
}

static void module_construct(coll_module *module)
{
    module->comm = (struct embed_comm){0};
    module->founder = NULL;
    module->stalled_in_pass = 0;
}

static void module_destruct(coll_module *module)
{
    if (module->founder)
        coll_founder_join(module);
    embed_comm_release(&module->comm);
    if (module->comm.handle == MPI_COMM_WORLD)
        stop();
}

static OBJ_CLASS_INSTANCE(coll_module, mca_coll_base_module_t, module_construct, module_destruct);

/* For other communicators this runs inside the progress loop, perhaps for MPI_Comm_idup, so it
 * must not wait for anyone. */
static int module_enable(mca_coll_base_module_t *base, ompi_communicator_t *comm)
{
    coll_module *module = (coll_module *)base;
    module->comm.handle = comm;
    module->previous = *comm->c_coll;
    coll_set_handlers(module);
    if (comm == MPI_COMM_WORLD)
        start(&module->comm);
    return OMPI_SUCCESS;
}

static mca_coll_base_module_t *query(ompi_communicator_t *comm, int *priority)
{
    if ((!started && comm != MPI_COMM_WORLD) || OMPI_COMM_IS_INTER(comm) ||
        !component_wants(ompi_comm_size(comm)))
        return NULL;
    coll_module *module = OBJ_NEW(coll_module);
    if (!module) {
        /* The other members would wait for this one. */
        ompi_mpi_abort(comm, embed_no_memory("a module"));
        return NULL;
    }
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
