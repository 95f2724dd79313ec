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
    int count;
    int members[];
};

static void *found_team(void *argument)
{
    struct coll_founder *founder = argument;
    component_own_thread = true;
    strata_team *team = NULL;
    strata_status status = strata_team_create(embed_world(), founder->members, founder->count,
                                              founder->tag, NULL, &team);
    coll_release_held(founder->module, team, status);
    founder->finished = true;
    return NULL;
}

static bool list_members(struct coll_founder *founder, ompi_communicator_t *comm)
{
    for (int rank = 0; rank < founder->count; rank++) {
        int *member = &founder->members[rank];
        ompi_group_translate_ranks(comm->c_local_group, 1, &rank, MPI_COMM_WORLD->c_local_group,
                                   member);
        if (*member == MPI_UNDEFINED)
            return false;
    }
    return true;
}

/* The program's signals stay with the program's threads. */
static int spawn(struct coll_founder *founder)
{
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    int error = pthread_create(&founder->thread, NULL, found_team, founder);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    return error;
}

int coll_founder_start(coll_module *module)
{
    ompi_communicator_t *comm = module->comm.handle;
    int count = ompi_comm_size(comm);
    struct coll_founder *founder = calloc(1, sizeof *founder + (size_t)count * sizeof(int));
    if (!founder) {
        embed_say("out of memory");
        return MPI_ERR_NO_MEM;
    }
    founder->module = module;
    founder->count = count;
    /* The members agree on the context id. The top bit keeps clear of embed_comm_team's tags. */
    founder->tag = UINT64_C(1) << 63 | ompi_comm_get_cid(comm);
    if (!list_members(founder, comm)) {
        free(founder);
        module->comm.refused = EMBED_OUTSIDE_WORLD;
        return MPI_SUCCESS;
    }
    int error = spawn(founder);
    if (error) {
        free(founder);
        embed_say("cannot start a thread to make a team: %s", strerror(error));
        return MPI_ERR_OTHER;
    }
    module->founder = founder;
    return MPI_SUCCESS;
}

void coll_founder_join(coll_module *module)
{
    while (!module->founder->finished)
        opal_progress();
    pthread_join(module->founder->thread, NULL);
    free(module->founder);
    module->founder = NULL;
}
