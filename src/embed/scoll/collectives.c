/* OpenSHMEM's collectives as Strata's, which need neither pSync nor pWrk and leave both alone. */
#include "scoll/scoll.h"

#include "oshmem/mca/spml/spml.h"
#include "oshmem/op/op.h"
#include "shared/call.h"
#include "shared/types.h"

/* A handler finds its module in the group, so the previous one is put there while it runs. */
#define FALL_BACK(name, ...)                                                                       \
    do {                                                                                           \
        group->g_scoll.scoll_##name##_module = module->previous.scoll_##name##_module;             \
        int result = module->previous.scoll_##name(group, __VA_ARGS__);                            \
        group->g_scoll.scoll_##name##_module = &module->super;                                     \
        return result;                                                                             \
    } while (0)

/* For calls whose size the members do not share, or that have none. */
#define ANY_SIZE SIZE_MAX

/* No two threads use one active set at once, so the key need tell nothing apart. */
static void make_team(struct embed_comm *set, const oshmem_group_t *group)
{
    _Static_assert(sizeof *group->proc_vpids == sizeof(int), "a PE's number is its world rank");
    const int *members = (const int *)group->proc_vpids;
    bool everyone = group->proc_count == strata_team_size(embed_job.world);
    set->id = everyone ? EMBED_WORLD_ID : embed_id_of_members(0, members, group->proc_count);
    embed_comm_derive(set, members, group->proc_count);
}

/* Of a collect, only this PE's own block is known. */
static size_t larger_buffer(const strata_call *call, int members)
{
    bool many = call->collective == STRATA_ALLGATHER || call->collective == STRATA_ALLTOALL;
    return call->count * strata_type_size(call->type) * (many ? (size_t)members : 1);
}

/* Returns what embed_run would. */
static int run(struct embed_comm *set, const oshmem_group_t *group, size_t bytes,
               const strata_call *call)
{
    enum embed_reason refused = embed_job_refuses(call->collective);
    if (refused || bytes < embed_job.min_bytes)
        return embed_fall_back(call->collective, refused ? refused : EMBED_SMALL);
    if (!set->id)
        make_team(set, group);
    if (!set->team)
        return set->error ? set->error : embed_fall_back(call->collective, set->refused);
    double started = embed_stats_clock();
    strata_status status = strata_run(set->team, call);
    if (status != STRATA_OK)
        return embed_refusal(call->collective, status);
    if (embed_stats_on)
        embed_stats_served(call->collective, strata_team_algorithm(set->team),
                           larger_buffer(call, set->ranks), started);
    return MPI_SUCCESS;
}

/* False, on every member, if the previous module is to serve the call. */
static bool serve(scoll_module *module, const oshmem_group_t *group, size_t bytes,
                  const strata_call *call)
{
    int error = run(module->set, group, bytes, call);
    if (error && error != EMBED_FALL_BACK)
        scoll_end_job();
    return !error;
}

static int barrier(oshmem_group_t *group, long *sync, int algorithm)
{
    scoll_module *module = (scoll_module *)group->g_scoll.scoll_barrier_module;
#if OSHMEM_SPEC_COMPAT != 1
    /* A barrier completes earlier puts. In the usual build shmem_barrier has seen to that. */
    MCA_SPML_CALL(quiet(oshmem_ctx_default));
#endif
    if (serve(module, group, ANY_SIZE, &STRATA_CALL(STRATA_BARRIER)))
        return OSHMEM_SUCCESS;
    FALL_BACK(barrier, sync, algorithm);
}

static int broadcast(oshmem_group_t *group, int root, void *target, const void *source,
                     size_t bytes, long *sync, bool all_know_size, int algorithm)
{
    scoll_module *module = (scoll_module *)group->g_scoll.scoll_broadcast_module;
    /* The root's target stays as it is. */
    strata_call call = STRATA_CALL(STRATA_BROADCAST, .type = STRATA_BYTE, .count = bytes,
                                   .out = root == group->my_pe ? (void *)source : target,
                                   .root = oshmem_proc_group_find_id(group, root));
    if (all_know_size && serve(module, group, bytes, &call))
        return OSHMEM_SUCCESS;
    FALL_BACK(broadcast, root, target, source, bytes, sync, all_know_size, algorithm);
}

static int collect(oshmem_group_t *group, void *target, const void *source, size_t bytes,
                   long *sync, bool equal_sizes, int algorithm)
{
    scoll_module *module = (scoll_module *)group->g_scoll.scoll_collect_module;
    /* The target has room for whatever comes, and may be null if nothing does. */
    strata_call call = STRATA_CALL(equal_sizes ? STRATA_ALLGATHER : STRATA_COLLECT,
                                   .type = STRATA_BYTE, .in = source, .out = target, .count = bytes,
                                   .capacity = target ? PTRDIFF_MAX : 0);
    if (serve(module, group, equal_sizes ? bytes : ANY_SIZE, &call))
        return OSHMEM_SUCCESS;
    FALL_BACK(collect, target, source, bytes, sync, equal_sizes, algorithm);
}

static strata_type type_of(const oshmem_op_t *op)
{
    switch (op->dt) {
    case OSHMEM_OP_TYPE_FLOAT:
    case OSHMEM_OP_TYPE_DOUBLE:
    case OSHMEM_OP_TYPE_LDOUBLE:
    case OSHMEM_OP_TYPE_FREAL4:
    case OSHMEM_OP_TYPE_FREAL8: return embed_type_of_kind(KIND_FLOAT, op->dt_size);
    case OSHMEM_OP_TYPE_FCOMPLEX:
    case OSHMEM_OP_TYPE_DCOMPLEX: return embed_type_of_kind(KIND_COMPLEX, op->dt_size);
    case OSHMEM_OP_TYPE_FREAL16: return embed_type_of_kind(KIND_FORTRAN_FLOAT, op->dt_size);
    default: return embed_type_of_kind(KIND_SIGNED, op->dt_size);
    }
}

static int reduce(oshmem_group_t *group, oshmem_op_t *op, void *target, const void *source,
                  size_t bytes, long *sync, void *work, int algorithm)
{
    static const strata_op ops[OSHMEM_OP_NUMBER] = {
        [OSHMEM_OP_AND] = STRATA_BIT_AND, [OSHMEM_OP_OR] = STRATA_BIT_OR,
        [OSHMEM_OP_XOR] = STRATA_BIT_XOR, [OSHMEM_OP_MAX] = STRATA_MAX,
        [OSHMEM_OP_MIN] = STRATA_MIN,     [OSHMEM_OP_SUM] = STRATA_SUM,
        [OSHMEM_OP_PROD] = STRATA_PRODUCT};
    scoll_module *module = (scoll_module *)group->g_scoll.scoll_reduce_module;
    strata_call call = STRATA_CALL(STRATA_ALLREDUCE, .type = type_of(op), .op = ops[op->op],
                                   .in = source, .out = target, .count = bytes / op->dt_size);
    if (!call.type)
        embed_fall_back(call.collective, EMBED_TYPE);
    else if (serve(module, group, bytes, &call))
        return OSHMEM_SUCCESS;
    FALL_BACK(reduce, op, target, source, bytes, sync, work, algorithm);
}

/* The stride is in elements of `size` bytes. */
static strata_datatype *strided(ptrdiff_t stride, size_t size)
{
    const strata_datatype_run element = {.count = 1, .bytes = size};
    strata_datatype *datatype = NULL;
    strata_status status =
        stride == 1 ? STRATA_OK
                    : strata_datatype_create(&element, 1, stride * (ptrdiff_t)size, &datatype);
    if (status != STRATA_OK) {
        embed_error(status);
        scoll_end_job();
    }
    return datatype;
}

static int alltoall(oshmem_group_t *group, void *target, const void *source,
                    ptrdiff_t target_stride, ptrdiff_t source_stride, size_t count, size_t size,
                    long *sync, int algorithm)
{
    scoll_module *module = (scoll_module *)group->g_scoll.scoll_alltoall_module;
    strata_call call = STRATA_CALL(STRATA_ALLTOALL, .type = STRATA_BYTE, .count = count * size,
                                   .in = source, .in_datatype = strided(source_stride, size),
                                   .out = target, .out_datatype = strided(target_stride, size));
    bool served = serve(module, group, count * size, &call);
    strata_datatype_free(call.in_datatype);
    strata_datatype_free(call.out_datatype);
    if (served)
        return OSHMEM_SUCCESS;
    FALL_BACK(alltoall, target, source, target_stride, source_stride, count, size, sync, algorithm);
}

void scoll_set_handlers(mca_scoll_base_module_t *module)
{
    module->scoll_barrier = barrier;
    module->scoll_broadcast = broadcast;
    module->scoll_collect = collect;
    module->scoll_reduce = reduce;
    module->scoll_alltoall = alltoall;
}
