/* The handlers: sixteen collectives, each blocking, nonblocking and persistent. */
#include "coll/coll.h"

#include "ompi/datatype/ompi_datatype.h"
#include "shared/types.h"

#include <dlfcn.h>
#include <stdatomic.h>

/* Open MPI returns before it gets here from these calls if their count is 0. Another rank may give
 * a count and an empty datatype instead, and it has to stay out of the team as well. */
static inline bool moves_nothing(const struct embed_args *args)
{
    bool at_root = ompi_comm_rank(args->comm) == args->root;
    const struct embed_buffer *side = &args->recv;
    switch (args->collective) {
    case STRATA_BROADCAST:
    case STRATA_ALLGATHER: break;
    case STRATA_GATHER: side = at_root ? &args->recv : &args->send; break;
    case STRATA_SCATTER: side = at_root ? &args->send : &args->recv; break;
    case STRATA_ALLGATHERV: return side->type->super.size == 0;
    default: return false;
    }
    return side->count == 0 || side->type->super.size == 0;
}

static inline bool is_often_tiny(strata_collective collective)
{
    return collective == STRATA_BARRIER || collective == STRATA_BROADCAST ||
           collective == STRATA_REDUCE || collective == STRATA_ALLREDUCE;
}

/* The calls that are often tiny skip embed_run when their type is predefined. Both ways make
 * the same Strata call, and one that fails here may be made again, so ranks need not agree. */
static inline __attribute__((always_inline)) bool ran_directly(const coll_module *module,
                                                               const struct embed_args *args)
{
    if (!is_often_tiny(args->collective) || module->founder || !module->comm.team ||
        embed_stats_on || component_parameters.min_bytes || !coll_mpi_is_open())
        return false;
    strata_team *team = module->comm.team;
    if (args->collective == STRATA_BARRIER)
        return strata_barrier(team) == STRATA_OK;

    const struct embed_type *type = embed_type_find(args->recv.type);
    size_t count = (size_t)args->recv.count;
    void *out = (void *)args->recv.base;
    if (args->collective == STRATA_BROADCAST) {
        size_t bytes = count * type->plain_bytes;
        return bytes && strata_broadcast(team, out, bytes, STRATA_BYTE, args->root) == STRATA_OK;
    }
    const struct embed_op *op = embed_op_find(args->op);
    const void *in = args->send.base == MPI_IN_PLACE ? STRATA_IN_PLACE : args->send.base;
    strata_call call = STRATA_CALL(args->collective, .type = type->reduces_as, .op = op->op,
                                   .root = args->root, .in = in, .out = out, .count = count);
    return call.type && embed_op_takes(op, type) && strata_run(team, &call) == STRATA_OK;
}

static inline __attribute__((always_inline)) int run(coll_module *module,
                                                     const struct embed_args *args)
{
    if (moves_nothing(args) || ran_directly(module, args))
        return MPI_SUCCESS;
    int error = coll_find_team(module, args->collective, TEAM_IF_BUSY);
    return error ? error : embed_run(module->comm.team, args, component_parameters.min_bytes);
}

/* To make a communicator, Open MPI reduces and broadcasts single ints on the parent, from its
 * progress loop. Under MPI_Comm_idup those calls fall among the program's in a different order on
 * each rank, so a team cannot take them. The program's own come from MPI_Ibcast and the like. */
static bool makes_communicator(const struct embed_args *args, const void *caller)
{
    /* The place in MPI_Ibcast, MPI_Ireduce and MPI_Iallreduce, since dladdr is slow. */
    static _Atomic(const void *) known_entries[3];
    _Atomic(const void *) *known = args->collective == STRATA_BROADCAST   ? &known_entries[0]
                                   : args->collective == STRATA_REDUCE    ? &known_entries[1]
                                   : args->collective == STRATA_ALLREDUCE ? &known_entries[2]
                                                                          : NULL;
    if (!known || (size_t)args->recv.count * args->recv.type->super.size != sizeof(int) ||
        *known == caller)
        return false;
    Dl_info symbol;
    if (!dladdr(caller, &symbol) || !symbol.dli_sname || !strstr(symbol.dli_sname, "MPI_I"))
        return true;
    *known = caller;
    return false;
}

static int post(coll_module *module, const struct embed_args *args, MPI_Request *request,
                const void *caller)
{
    if (args->collective == STRATA_BROADCAST && moves_nothing(args)) {
        *request = &ompi_request_empty;
        return MPI_SUCCESS;
    }
    return makes_communicator(args, caller) ? EMBED_FALL_BACK : coll_post(module, args, request);
}

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names */

/* A group of parameters is a macro that gives each as DO(type, name). */
#define DECLARE(type, name) type name,
#define PASS(type, name) name,
#define NOTHING(DO)
#define IN(DO)         DO(const void *, in)
#define OUT(DO)        DO(void *, out)
#define SEND(DO)       IN(DO) DO(int, in_count) DO(MPI_Datatype, in_type)
#define RECV(DO)       OUT(DO) DO(int, count) DO(MPI_Datatype, type)
#define SENDV(DO)      IN(DO) DO(ints, in_counts) DO(ints, in_offsets) DO(MPI_Datatype, in_type)
#define RECVV(DO)      OUT(DO) DO(ints, counts) DO(ints, offsets) DO(MPI_Datatype, type)
#define REDUCTION(DO)  IN(DO) RECV(DO) DO(MPI_Op, op)
#define REDUCTIONV(DO) IN(DO) OUT(DO) DO(ints, counts) DO(MPI_Datatype, type) DO(MPI_Op, op)
#define ROOT(DO)       DO(int, root)
typedef const int *ints;

/* What each group adds to a struct embed_args. */
#define NOTHING_ARGS
#define SEND_ARGS       .send = {in, in_count, in_type, NULL, NULL},
#define RECV_ARGS       .recv = {out, count, type, NULL, NULL},
#define SENDV_ARGS      .send = {in, 0, in_type, in_counts, in_offsets},
#define RECVV_ARGS      .recv = {out, 0, type, counts, offsets},
#define REDUCTION_ARGS  .send.base = in, .recv = {out, count, type, NULL, NULL}, .op = op,
#define REDUCTIONV_ARGS .send.base = in, .recv = {out, 0, type, counts, NULL}, .op = op,
#define ROOT_ARGS       .root = root,

#define EACH_COLLECTIVE(DO)                                                                        \
    DO(barrier,              STRATA_BARRIER,         NOTHING,    NOTHING, NOTHING)                 \
    DO(bcast,                STRATA_BROADCAST,       RECV,       NOTHING, ROOT)                    \
    DO(reduce,               STRATA_REDUCE,          REDUCTION,  NOTHING, ROOT)                    \
    DO(allreduce,            STRATA_ALLREDUCE,       REDUCTION,  NOTHING, NOTHING)                 \
    DO(scan,                 STRATA_SCAN,            REDUCTION,  NOTHING, NOTHING)                 \
    DO(exscan,               STRATA_EXSCAN,          REDUCTION,  NOTHING, NOTHING)                 \
    DO(gather,               STRATA_GATHER,          SEND,       RECV,    ROOT)                    \
    DO(gatherv,              STRATA_GATHERV,         SEND,       RECVV,   ROOT)                    \
    DO(scatter,              STRATA_SCATTER,         SEND,       RECV,    ROOT)                    \
    DO(scatterv,             STRATA_SCATTERV,        SENDV,      RECV,    ROOT)                    \
    DO(allgather,            STRATA_ALLGATHER,       SEND,       RECV,    NOTHING)                 \
    DO(allgatherv,           STRATA_ALLGATHERV,      SEND,       RECVV,   NOTHING)                 \
    DO(alltoall,             STRATA_ALLTOALL,        SEND,       RECV,    NOTHING)                 \
    DO(alltoallv,            STRATA_ALLTOALLV,       SENDV,      RECVV,   NOTHING)                 \
    DO(reduce_scatter_block, STRATA_REDUCE_SCATTER,  REDUCTION,  NOTHING, NOTHING)                 \
    DO(reduce_scatter,       STRATA_REDUCE_SCATTERV, REDUCTIONV, NOTHING, NOTHING)

#define OR_PREVIOUS(result, name, ...)                                                             \
    (result != EMBED_FALL_BACK                                                                      \
         ? result                                                                                  \
         : module->previous.coll_##name(__VA_ARGS__, module->previous.coll_##name##_module))

#define DEFINE_HANDLERS(name, which, A, B, C)                                                      \
    static int name(A(DECLARE) B(DECLARE) C(DECLARE) MPI_Comm comm, mca_coll_base_module_t *base)  \
    {                                                                                              \
        coll_module *module = (coll_module *)base;                                                 \
        struct embed_args args = {A##_ARGS B##_ARGS C##_ARGS .collective = which, .comm = comm};   \
        int result = run(module, &args);                                                           \
        return OR_PREVIOUS(result, name, A(PASS) B(PASS) C(PASS) comm);                            \
    }                                                                                              \
    static int i##name(A(DECLARE) B(DECLARE) C(DECLARE) MPI_Comm comm, MPI_Request *request,       \
                       mca_coll_base_module_t *base)                                               \
    {                                                                                              \
        coll_module *module = (coll_module *)base;                                                 \
        struct embed_args args = {A##_ARGS B##_ARGS C##_ARGS .collective = which, .comm = comm};   \
        int result = post(module, &args, request, __builtin_return_address(0));                    \
        return OR_PREVIOUS(result, i##name, A(PASS) B(PASS) C(PASS) comm, request);                \
    }                                                                                              \
    static int name##_init(A(DECLARE) B(DECLARE) C(DECLARE) MPI_Comm comm, MPI_Info info,          \
                           MPI_Request *request, mca_coll_base_module_t *base)                     \
    {                                                                                              \
        coll_module *module = (coll_module *)base;                                                 \
        struct embed_args args = {A##_ARGS B##_ARGS C##_ARGS .collective = which, .comm = comm};   \
        int result = coll_prepare(module, &args, request);                                         \
        return OR_PREVIOUS(result, name##_init, A(PASS) B(PASS) C(PASS) comm, info, request);      \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

EACH_COLLECTIVE(DEFINE_HANDLERS)

/* A handler with nothing to fall back on is left to the components of higher priority. */
#define SET_HANDLER(name) module->super.coll_##name = module->previous.coll_##name ? (name) : NULL;
#define SET_HANDLERS(name, ...) SET_HANDLER(name) SET_HANDLER(i##name) SET_HANDLER(name##_init)

void coll_set_handlers(coll_module *module) { EACH_COLLECTIVE(SET_HANDLERS) }
