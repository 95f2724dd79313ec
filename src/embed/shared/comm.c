#include "shared/comm.h"

#include "shared/gpu.h"
#include "shared/pmpi.h"
#include "shared/report.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Every member of a communicator that spans jobs sees a stranger in it, so none has to ask. That
 * matters because the other job may not have Strata. */
int *embed_comm_members(struct embed_comm *comm, int count)
{
    MPI_Group group, everyone;
    int *members = calloc(2 * (size_t)count, sizeof *members);
    if (!members) {
        comm->error = embed_no_memory("the members of a communicator");
        return NULL;
    }
    int *ranks = members + count;
    for (int i = 0; i < count; i++)
        ranks[i] = i;
    pmpi.Comm_group(comm->handle, &group);
    pmpi.Comm_group(pmpi.world, &everyone);
    pmpi.Group_translate_ranks(group, count, ranks, everyone, members);
    pmpi.Group_free(&group);
    pmpi.Group_free(&everyone);
    for (int i = 0; i < count; i++)
        if (members[i] == MPI_UNDEFINED) {
            comm->refused = EMBED_OUTSIDE_WORLD;
            free(members);
            return NULL;
        }
    return members;
}

/* After a death, a timeout or a broken link, the host would only wait for the missing member. */
static bool all_can_fall_back(strata_status status)
{
    return status == STRATA_ERR_RESOURCE || status == STRATA_ERR_SETTING ||
           status == STRATA_ERR_UNSUPPORTED;
}

void embed_comm_create(struct embed_comm *comm, const int *members, int count, uint64_t tag)
{
    static atomic_bool warned;
    strata_status status =
        strata_team_create(embed_job.world, members, count, tag, NULL, &comm->team);
    if (all_can_fall_back(status)) {
        comm->refused = EMBED_NO_TEAM;
        if (members[0] == strata_team_rank(embed_job.world) && !atomic_exchange(&warned, true))
            embed_say("leaving a group of %d ranks to the host: %s", count, strata_last_error());
    } else if (status != STRATA_OK) {
        comm->error = embed_error(status);
    }
}

/* The first member picks the tag, since its threads may be making several teams. */
static void vote_and_create(struct embed_comm *comm, const int *members, int count,
                            embed_max_fn *max, void *context)
{
    static _Atomic uint32_t teams_led;
    enum { TAG, GPU, VOTES };
    uint64_t votes[VOTES] = {[GPU] = embed_gpu_runtime() != NULL};
    if (members[0] == strata_team_rank(embed_job.world))
        votes[TAG] = (uint64_t)members[0] << 32 | ++teams_led;
    if (max(votes, VOTES, context))
        comm->refused = EMBED_NO_TEAM;
    else if (votes[GPU])
        comm->refused = EMBED_GPU;
    else
        embed_comm_create(comm, members, count, votes[TAG]);
}

static void make_team(struct embed_comm *comm, embed_max_fn *max, void *context)
{
    int inter = 0, count = 0;
    pmpi.Comm_test_inter(comm->handle, &inter);
    if (inter) {
        comm->refused = EMBED_INTERCOMMUNICATOR;
        return;
    }
    pmpi.Comm_size(comm->handle, &count);
    int *members = embed_comm_members(comm, count);
    if (members)
        vote_and_create(comm, members, count, max, context);
    free(members);
}

int embed_comm_team(struct embed_comm *comm, strata_collective collective, enum embed_need need,
                    embed_max_fn *max, void *context)
{
    if (!embed_job.world)
        return embed_fall_back(collective, embed_job.absent);
    if (embed_comm_is_new(comm)) {
        bool busy = comm->calls++ >= embed_job.team_after;
        if (need == TEAM_IF_MADE || (need == TEAM_IF_BUSY && !busy))
            return embed_fall_back(collective, EMBED_NEW_COMMUNICATOR);
        make_team(comm, max, context);
    }
    return comm->refused ? embed_fall_back(collective, comm->refused) : comm->error;
}

void embed_comm_release(struct embed_comm *comm)
{
    if (embed_job.world && comm->team != embed_job.world)
        strata_team_free(comm->team);
    comm->team = NULL;
}
