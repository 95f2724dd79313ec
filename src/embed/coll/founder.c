/* A thread that makes a communicator's team. It calls Strata, and never Open MPI. */
#include "coll/coll.h"

#include "opal/runtime/opal_progress.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

struct coll_founder {
    pthread_t thread;
    atomic_bool finished;
    coll_module *module;
    uint64_t tag;
    int *members, count;
};

static void *found_team(void *argument)
{
    struct coll_founder *founder = argument;
    component_own_thread = true;
    strata_team *team = NULL;
    strata_status status = strata_team_create(embed_job.world, founder->members, founder->count,
                                              founder->tag, NULL, &team);
    coll_release_held(founder->module, team, status ? embed_error(status) : MPI_SUCCESS);
    founder->finished = true;
    return NULL;
}

/* The program's signals stay with the program's threads. */
static int spawn(struct coll_founder *founder)
{
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    int error = pthread_create(&founder->thread, NULL, found_team, founder);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    if (error)
        embed_say("cannot start a thread to make a team: %s", strerror(error));
    return error ? MPI_ERR_OTHER : MPI_SUCCESS;
}

void coll_founder_start(coll_module *module)
{
    ompi_communicator_t *comm = module->comm.handle;
    struct coll_founder *founder = calloc(1, sizeof *founder);
    if (!founder) {
        module->comm.error = embed_no_memory("making a team");
        return;
    }
    founder->module = module;
    /* The members agree on the context id. The top bit keeps clear of embed_comm_team's tags. */
    founder->tag = UINT64_C(1) << 63 | ompi_comm_get_cid(comm);
    founder->count = ompi_comm_size(comm);
    founder->members = embed_comm_members(&module->comm, founder->count);
    if (founder->members) {
        int error = spawn(founder);
        if (!error) {
            module->founder = founder;
            return;
        }
        module->comm.error = error;
    }
    free(founder->members);
    free(founder);
}

void coll_founder_join(coll_module *module)
{
    while (!module->founder->finished)
        opal_progress();
    pthread_join(module->founder->thread, NULL);
    free(module->founder->members);
    free(module->founder);
    module->founder = NULL;
}
