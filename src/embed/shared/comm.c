#include "shared/comm.h"

#include "shared/gpu.h"
#include "shared/pmpi.h"
#include "shared/report.h"

#include <search.h>
#include <stdlib.h>

struct embed_comm *embed_comm_create(uint64_t id)
{
    struct embed_comm *comm = malloc(sizeof *comm);
    if (comm)
        *comm = (struct embed_comm){.id = id, .references = 1};
    return comm;
}

static void free_team(struct embed_comm *comm)
{
    if (embed_job.world && comm->team != embed_job.world)
        strata_team_free(comm->team);
    comm->team = NULL;
}

void embed_comm_destroy(struct embed_comm *comm)
{
    free_team(comm);
    free(comm->neighbors);
    free(comm->vectors);
    free(comm);
}

/* ---- Members ------------------------------------------------------------------------------ */

struct members {
    int *world_ranks; /* NULL for all of them, in order */
    int count;
    enum embed_reason refused;
    int error;
};

/* Every member of a communicator that spans jobs sees a stranger in it, so none has to ask. That
 * matters because the other job may not have Strata. */
static void translate(struct members *members, MPI_Group group, MPI_Group everyone)
{
    int count = members->count;
    members->world_ranks = calloc(2 * (size_t)count, sizeof(int));
    if (!members->world_ranks) {
        members->error = embed_no_memory("the members of a communicator");
        return;
    }
    int *ranks = members->world_ranks + count;
    for (int i = 0; i < count; i++)
        ranks[i] = i;
    pmpi.Group_translate_ranks(group, count, ranks, everyone, members->world_ranks);
    for (int i = 0; i < count; i++)
        if (members->world_ranks[i] == MPI_UNDEFINED)
            members->refused = EMBED_OUTSIDE_WORLD;
}

static struct members members_of(MPI_Comm handle)
{
    struct members members = {0};
    MPI_Group group, everyone;
    int inter = 0, likeness = MPI_UNEQUAL;
    if (pmpi.Comm_test_inter(handle, &inter) || inter)
        return (struct members){.refused = inter ? EMBED_INTERCOMMUNICATOR : EMBED_BAD_ARGUMENT};
    pmpi.Comm_size(handle, &members.count);
    pmpi.Comm_group(handle, &group);
    pmpi.Comm_group(pmpi.world, &everyone);
    pmpi.Group_compare(group, everyone, &likeness);
    if (likeness != MPI_IDENT)
        translate(&members, group, everyone);
    pmpi.Group_free(&group);
    pmpi.Group_free(&everyone);
    return members;
}

/* ---- Ids ---------------------------------------------------------------------------------- */

/* Each way to make an id hashes its own mark, and none gives a predefined id. */
enum origin { CHILD = 1, GROUP, BROADCAST };

static uint64_t make_id(enum origin origin, uint64_t source, uint64_t serial)
{
    return embed_hash(embed_hash(embed_hash(0, origin), source), serial) | UINT64_C(1) << 63;
}

uint64_t embed_id_of_child(struct embed_comm *parent)
{
    return parent && parent->id ? make_id(CHILD, parent->id, parent->children++) : EMBED_NO_ID;
}

struct tally {
    uint64_t key, count;
};

static int compare_keys(const void *one, const void *other)
{
    uint64_t a = ((const struct tally *)one)->key, b = ((const struct tally *)other)->key;
    return (a > b) - (a < b);
}

uint64_t embed_id_of_members(uint64_t key, const int *world_ranks, int count)
{
    static void *tallies;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    for (int i = 0; i < count; i++)
        key = embed_hash(key, (uint64_t)(world_ranks ? world_ranks[i] : i));
    struct tally *fresh = calloc(1, sizeof *fresh), **found = NULL;
    embed_lock(&lock);
    if (fresh) {
        fresh->key = key;
        found = tsearch(fresh, &tallies, compare_keys);
    }
    /* Without memory the id is this rank's alone, and the first call reports a stall. */
    uint64_t serial = found ? (*found)->count++ : UINT64_MAX;
    if (!found || *found != fresh)
        free(fresh);
    embed_unlock(&lock);
    return make_id(GROUP, key, serial);
}

static uint64_t id_from_first_member(MPI_Comm handle)
{
    static _Atomic uint64_t serial;
    uint64_t id = make_id(BROADCAST, (uint64_t)strata_team_rank(embed_job.world), serial++);
    return pmpi.Bcast(&id, sizeof id, pmpi.byte, 0, handle) ? EMBED_NO_ID : id;
}

/* The id of an intracommunicator within the world: counted by `key`, or if that is NULL, sent. */
static uint64_t id_of(MPI_Comm made, const uint64_t *key)
{
    if (!embed_job.world)
        return EMBED_NO_ID;
    struct members members = members_of(made);
    uint64_t id = members.refused || members.error ? EMBED_NO_ID
                  : key ? embed_id_of_members(*key, members.world_ranks, members.count)
                        : id_from_first_member(made);
    free(members.world_ranks);
    return id;
}

uint64_t embed_id_of_group(uint64_t key, MPI_Comm made) { return id_of(made, &key); }
uint64_t embed_id_by_broadcast(MPI_Comm made) { return id_of(made, NULL); }

/* ---- Teams -------------------------------------------------------------------------------- */

/* The other members have been told nothing, so a failure here cannot send the calls to the host. */
static void derive(struct embed_comm *comm, strata_team *parent, const int *ranks, int count)
{
    strata_status status = STRATA_OK;
    embed_gpu_look_again();
    if (comm->id == EMBED_WORLD_ID)
        comm->team = embed_job.world;
    else
        status = strata_team_derive(parent, ranks, count, comm->id, NULL, &comm->team);
    if (status != STRATA_OK) {
        comm->error = embed_error(status);
    } else if (strata_team_degraded(comm->team)) {
        comm->refused = EMBED_DEGRADED;
        free_team(comm);
    }
    comm->rank = strata_team_rank(comm->team);
    comm->ranks = count;
}

void embed_comm_derive(struct embed_comm *comm, const int *world_ranks, int count)
{
    derive(comm, embed_job.world, world_ranks, count);
}

struct embed_comm *embed_comm_duplicate(struct embed_comm *parent)
{
    struct embed_comm *comm = embed_comm_create(embed_id_of_child(parent));
    if (comm)
        derive(comm, parent->team, NULL, parent->ranks);
    return comm;
}

static void try_for_team(struct embed_comm *comm, MPI_Comm handle, enum embed_mode mode)
{
    struct members members = members_of(handle);
    bool due = comm->id == EMBED_WORLD_ID || mode == EMBED_PERSISTENT ||
               comm->calls++ >= embed_job.team_after;
    comm->refused = members.refused;
    comm->error = members.error;
    if (due && !comm->refused && !comm->error) {
        if (!comm->id && mode != EMBED_NONBLOCKING)
            comm->id = id_from_first_member(handle);
        if (comm->id)
            embed_comm_derive(comm, members.world_ranks, members.count);
    }
    free(members.world_ranks);
}

int embed_comm_admit_slowly(struct embed_comm *comm, const struct embed_args *args,
                            enum embed_mode mode)
{
    if (embed_job.verify && embed_thread.verifying)
        return EMBED_FALL_BACK;
    enum embed_reason reason = embed_job_refuses(args->collective);
    if (reason)
        return embed_fall_back(args->collective, reason);
    if (!comm->team && !comm->refused && !comm->error)
        try_for_team(comm, args->comm, mode);
    if (comm->team || comm->error)
        return comm->error;
    return embed_fall_back(args->collective,
                           comm->refused ? comm->refused : EMBED_NEW_COMMUNICATOR);
}
