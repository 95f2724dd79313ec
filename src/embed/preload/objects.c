/* The functions that make and free communicators, and free ops and datatypes.
 *
 * A new communicator gets an id that its members work out alone, so its team needs no messages. */
#include "preload/comms.h"
#include "preload/job.h"
#include "preload/tables.h"
#include "shared/reducer.h"
#include "shared/report.h"

static struct embed_comm *record_of(MPI_Comm comm) { return job.running ? comms_find(comm) : NULL; }

static bool is_new(const MPI_Comm *made, int error)
{
    return job.running && !error && *made != pmpi.no_comm;
}

static int add(MPI_Comm made, uint64_t id, MPI_Comm parent)
{
    return comms_add(made, id) ? MPI_SUCCESS
                               : job_raise(parent, embed_no_memory("the record of a communicator"));
}

/* Follows a constructor that blocks, and so may broadcast an id where none could be derived. */
static int finish(const MPI_Comm *made, uint64_t id, int error)
{
    if (!is_new(made, error))
        return error;
    return add(*made, id == EMBED_NO_ID ? embed_id_by_broadcast(*made) : id, *made);
}

/* ---- Constructors that all members of the parent call ------------------------------------- */

#define CHILD(name, arguments, ...)                                                                \
    static int serve_##name(MPI_Comm parent, __VA_ARGS__)                                          \
    {                                                                                              \
        uint64_t id = embed_id_of_child(record_of(parent));                                        \
        return finish(made, id, HOST(name) arguments);                                             \
    }

CHILD(MPI_Comm_dup, (parent, made), MPI_Comm *made)
CHILD(MPI_Comm_dup_with_info, (parent, info, made), MPI_Info info, MPI_Comm *made)
CHILD(MPI_Comm_split, (parent, color, key, made), int color, int key, MPI_Comm *made)
CHILD(MPI_Comm_split_type, (parent, type, key, info, made), int type, int key, MPI_Info info,
      MPI_Comm *made)
CHILD(MPI_Comm_create, (parent, group, made), MPI_Group group, MPI_Comm *made)
CHILD(MPI_Cart_create, (parent, count, sizes, periodic, reorder, made), int count, const int *sizes,
      const int *periodic, int reorder, MPI_Comm *made)
CHILD(MPI_Cart_sub, (parent, kept, made), const int *kept, MPI_Comm *made)
CHILD(MPI_Graph_create, (parent, count, index, edges, reorder, made), int count, const int *index,
      const int *edges, int reorder, MPI_Comm *made)
CHILD(MPI_Dist_graph_create, (parent, count, from, degrees, to, weights, info, reorder, made),
      int count, const int *from, const int *degrees, const int *to, const int *weights,
      MPI_Info info, int reorder, MPI_Comm *made)
CHILD(MPI_Dist_graph_create_adjacent,
      (parent, sources, from, from_weights, destinations, to, to_weights, info, reorder, made),
      int sources, const int *from, const int *from_weights, int destinations, const int *to,
      const int *to_weights, MPI_Info info, int reorder, MPI_Comm *made)

/* The handle is known at once, though the communicator cannot be used yet. */
static int serve_MPI_Comm_idup(MPI_Comm parent, MPI_Comm *made, MPI_Request *request)
{
    uint64_t id = embed_id_of_child(record_of(parent));
    int error = HOST(MPI_Comm_idup)(parent, made, request);
    return is_new(made, error) ? add(*made, id, parent) : error;
}

static int serve_MPI_Comm_idup_with_info(MPI_Comm parent, MPI_Info info, MPI_Comm *made,
                                         MPI_Request *request)
{
    uint64_t id = embed_id_of_child(record_of(parent));
    int error = HOST_HAS(MPI_Comm_idup_with_info)
                    ? HOST(MPI_Comm_idup_with_info)(parent, info, made, request)
                    : HOST(MPI_Comm_idup)(parent, made, request);
    return is_new(made, error) ? add(*made, id, parent) : error;
}

/* ---- The other constructors --------------------------------------------------------------- */

static int serve_MPI_Comm_create_group(MPI_Comm parent, MPI_Group group, int tag, MPI_Comm *made)
{
    const struct embed_comm *record = record_of(parent);
    int error = HOST(MPI_Comm_create_group)(parent, group, tag, made);
    uint64_t id = EMBED_NO_ID;
    if (is_new(made, error) && record && record->id != EMBED_NO_ID)
        id = embed_id_of_group(embed_hash(record->id, (uint64_t)tag), *made);
    return finish(made, id, error);
}

static int serve_MPI_Intercomm_create(MPI_Comm local, int leader, MPI_Comm peers, int other_leader,
                                      int tag, MPI_Comm *made)
{
    int error = HOST(MPI_Intercomm_create)(local, leader, peers, other_leader, tag, made);
    return finish(made, EMBED_NO_ID, error);
}

static int serve_MPI_Intercomm_merge(MPI_Comm inter, int high, MPI_Comm *made)
{
    return finish(made, EMBED_NO_ID, HOST(MPI_Intercomm_merge)(inter, high, made));
}

/* ---- Freeing ------------------------------------------------------------------------------ */

/* The record goes last, as the callbacks of attributes may still make collective calls. By then
 * another thread may have been given the same handle. */
static int free_comm(MPI_Comm *comm, int (*host_free)(MPI_Comm *))
{
    struct embed_comm *record = comm ? record_of(*comm) : NULL;
    if (!record)
        return host_free(comm);
    MPI_Comm handle = *comm;
    embed_comm_hold(record);
    int error = host_free(comm);
    if (!error)
        comms_remove(handle, record);
    embed_comm_release(record);
    return error;
}

static int serve_MPI_Comm_free(MPI_Comm *comm) { return free_comm(comm, HOST(MPI_Comm_free)); }

static int serve_MPI_Comm_disconnect(MPI_Comm *comm)
{
    return free_comm(comm, HOST(MPI_Comm_disconnect));
}

static int serve_MPI_Op_free(MPI_Op *op)
{
    if (!job.running || !op || !embed_defer_op_free(*op))
        return HOST(MPI_Op_free)(op);
    *op = pmpi.no_op;
    return MPI_SUCCESS;
}

static int serve_MPI_Type_free(MPI_Datatype *type)
{
    if (!job.running || !type || !embed_defer_type_free(*type))
        return HOST(MPI_Type_free)(type);
    *type = pmpi.no_type;
    return MPI_SUCCESS;
}

entry_table object_entries = {OBJECT_ENTRIES(SERVED_BY)};
