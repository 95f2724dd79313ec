/* The life cycle of the scoll component and its modules. */
#include "scoll/scoll.h"

#define EACH_HANDLER(DO) DO(barrier) DO(broadcast) DO(collect) DO(reduce) DO(alltoall)

static bool started;

static void module_construct(scoll_module *module)
{
    module->previous = (mca_scoll_base_group_scoll_t){0};
    module->set = embed_comm_create(EMBED_NO_ID);
}

static bool retain(mca_scoll_base_module_t *module)
{
    if (module)
        OBJ_RETAIN(module);
    return module;
}

static void release(mca_scoll_base_module_t *module)
{
    if (module)
        OBJ_RELEASE(module);
}

static void module_destruct(scoll_module *module)
{
    embed_comm_release(module->set);
#define RELEASE(name) release(module->previous.scoll_##name##_module);
    EACH_HANDLER(RELEASE)
}

static OBJ_CLASS_INSTANCE(scoll_module, mca_scoll_base_module_t, module_construct, module_destruct);

static int module_enable(mca_scoll_base_module_t *base, oshmem_group_t *group)
{
    scoll_module *module = (scoll_module *)base;
    module->previous = group->g_scoll;
    scoll_set_handlers(base);
    /* A handler with nothing to fall back on is left to the components of higher priority. */
#define RETAIN(name)                                                                               \
    if (!retain(module->previous.scoll_##name##_module))                                           \
        base->scoll_##name = NULL;
    EACH_HANDLER(RETAIN)
    return OSHMEM_SUCCESS;
}

static mca_scoll_base_module_t *query(oshmem_group_t *group, int *priority)
{
    if (!started || !component_wants(group->proc_count))
        return NULL;
    scoll_module *module = OBJ_NEW(scoll_module);
    if (!module || !module->set) {
        embed_no_memory("a module");
        scoll_end_job(); /* the other members would wait for this one */
    }
    module->super.scoll_module_enable = module_enable;
    *priority = component_parameters.priority;
    return &module->super;
}

static int start(bool progress_threads, bool threads)
{
    (void)progress_threads;
    (void)threads; /* always true, whatever the program asked for */
    started = component_wants(ompi_comm_size(oshmem_comm_world));
    if (started)
        component_start(oshmem_comm_world, oshmem_mpi_thread_provided == SHMEM_THREAD_MULTIPLE);
    embed_job.verify = false; /* that is for MPI's calls */
    return OSHMEM_SUCCESS;
}

static int stop(void)
{
    if (started)
        embed_stop(); /* shmem_finalize's barrier has found any mismatch */
    started = false;
    return OSHMEM_SUCCESS;
}

static int register_parameters(void);

OSHMEM_MODULE_DECLSPEC const mca_scoll_base_component_t mca_scoll_strata_component = {
    .scoll_version = {MCA_SCOLL_BASE_VERSION_2_0_0, COMPONENT_IDENTITY, .mca_close_component = stop,
                      .mca_register_component_params = register_parameters},
    .scoll_init = start,
    .scoll_query = query,
};

static int register_parameters(void)
{
    return component_register(&mca_scoll_strata_component.scoll_version);
}
