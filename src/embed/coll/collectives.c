/* The handlers: each collective, blocking, nonblocking and persistent. */
#include "coll/coll.h"

#include "ompi/datatype/ompi_datatype.h"
#include "shared/quick.h"
#include "shared/run.h"
#include "shared/signatures.h"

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

QUICK bool ran_quickly(const struct embed_comm *comm, const struct embed_args *args)
{
    strata_call call;
    return !embed_job.min_bytes && embed_quick_call(&call, comm, args) &&
           strata_run(comm->team, &call) == STRATA_OK;
}

/* The shared code calls MPI, which refuses inside MPI_Init and late in MPI_Finalize. */
static inline bool mpi_is_open(void)
{
    return ompi_mpi_state == OMPI_MPI_STATE_INIT_COMPLETED ||
           ompi_mpi_state == OMPI_MPI_STATE_FINALIZE_STARTED;
}

/* The members agree on a context id, which no other live communicator of theirs has. So they all
 * count the same earlier communicators with that id and group, whatever their threads do. */
static void identify(coll_module *module)
{
    if (!module->comm->id && !module->comm->refused)
        module->comm->id = embed_id_of_group(ompi_comm_get_cid(module->handle), module->handle);
}

static inline __attribute__((always_inline)) int run(coll_module *module,
                                                     const struct embed_args *args)
{
    if (!mpi_is_open())
        return EMBED_FALL_BACK;
    if ((!module->comm->refused && moves_nothing(args)) || ran_quickly(module->comm, args))
        return MPI_SUCCESS;
    identify(module);
    return embed_run(module->comm, args);
}

static int make_request(coll_module *module, const struct embed_args *args, enum embed_mode mode,
                        MPI_Request *request)
{
    if (!mpi_is_open())
        return EMBED_FALL_BACK;
    identify(module);
    return coll_request_create(module, args, mode, request);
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
    if (args->collective == STRATA_BROADCAST && !module->comm->refused && moves_nothing(args)) {
        *request = &ompi_request_empty;
        return MPI_SUCCESS;
    }
    if (makes_communicator(args, caller))
        return EMBED_FALL_BACK;
    return make_request(module, args, EMBED_NONBLOCKING, request);
}

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names */

#define OR_PREVIOUS(result, name, ...)                                                             \
    (result != EMBED_FALL_BACK                                                                      \
         ? result                                                                                  \
         : module->previous.coll_##name(__VA_ARGS__, module->previous.coll_##name##_module))

#define BEGIN(which, SIGNATURE)                                                                    \
    coll_module *module = (coll_module *)base;                                                     \
    const struct embed_args args = {SIGNATURE(AS_FIELD, int, int), .collective = which}

#define DEFINE_HANDLERS(Name, name, which, SIGNATURE)                                              \
    static int name(SIGNATURE(AS_PARAMETER, int, int), mca_coll_base_module_t *base)               \
    {                                                                                              \
        BEGIN(which, SIGNATURE);                                                                   \
        int result = run(module, &args);                                                           \
        return OR_PREVIOUS(result, name, SIGNATURE(AS_ARGUMENT, int, int));                        \
    }                                                                                              \
    static int i##name(SIGNATURE(AS_PARAMETER, int, int), MPI_Request *request,                    \
                       mca_coll_base_module_t *base)                                               \
    {                                                                                              \
        BEGIN(which, SIGNATURE);                                                                   \
        int result = post(module, &args, request, __builtin_return_address(0));                    \
        return OR_PREVIOUS(result, i##name, SIGNATURE(AS_ARGUMENT, int, int), request);            \
    }                                                                                              \
    static int name##_init(SIGNATURE(AS_PARAMETER, int, int), MPI_Info info, MPI_Request *request, \
                           mca_coll_base_module_t *base)                                           \
    {                                                                                              \
        BEGIN(which, SIGNATURE);                                                                   \
        int result = make_request(module, &args, EMBED_PERSISTENT, request);                       \
        return OR_PREVIOUS(result, name##_init, SIGNATURE(AS_ARGUMENT, int, int), info, request);  \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

EMBED_COLLECTIVES(DEFINE_HANDLERS)

/* A handler with nothing to fall back on is left to the components of higher priority. */
#define SET_HANDLER(name) module->super.coll_##name = module->previous.coll_##name ? (name) : NULL;
#define SET_HANDLERS(Name, name, ...)                                                              \
    SET_HANDLER(name) SET_HANDLER(i##name) SET_HANDLER(name##_init)

void coll_set_handlers(coll_module *module) { EMBED_COLLECTIVES(SET_HANDLERS) }
