/* Strata: hierarchical collectives over shared memory and the network.
 *
 *     strata_team *world;
 *     strata_init(NULL, &world);
 *     strata_allreduce(world, in, out, count, STRATA_FLOAT64, STRATA_SUM);
 *     strata_finalize(world);
 *
 * Rules that hold throughout:
 *
 * - Every member of a team makes the same collective calls on it, in the same order, with the
 *   same root, type, op and (outside the v-forms) count. A disagreement is reported as
 *   STRATA_ERR_MISMATCH.
 * - Counts and offsets are in elements of the call's type. Buffers are host memory.
 * - An argument that means nothing on a rank, such as `out` away from the root, is not read.
 * - A structure that starts with `size` can grow: set `size` to its sizeof and zero whatever you
 *   do not use, as the STRATA_*_INIT initialisers do.
 * - A function that fails sets the handle that it would have made to NULL.
 * - A callback must return: it may not throw an exception or call longjmp.
 * - The library never exits, aborts, installs a signal handler or starts a process.
 *
 * SPDX-License-Identifier: BSD-3-Clause
 */
#ifndef STRATA_H
#define STRATA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define STRATA_API __attribute__((visibility("default")))
#else
#define STRATA_API
#endif

#if defined(__cplusplus) && __cplusplus >= 201103L
#define STRATA_WIDE : uint32_t /* so that an enumeration can hold a later version's values */
#else
#define STRATA_WIDE
#endif

#define STRATA_VERSION_MAJOR 1
#define STRATA_VERSION_MINOR 1
#define STRATA_VERSION_PATCH 0

/* The version of the library in use, such as "1.1.0". */
STRATA_API const char *strata_version(void);

/* ---- Status and messages ------------------------------------------------------------------ */

/* After ARGUMENT or UNSUPPORTED the call has touched no buffer and the team is still usable. A
 * request is UNSUPPORTED when it is posted or prepared, never later. After ARGUMENT the other ranks
 * still wait for this call: make it again, or free the team, which fails it for them.
 * Any other error from a collective fails the team: its later calls return the same error, it
 * can still be freed, and other teams go on. Later versions may add codes. */
typedef enum strata_status STRATA_WIDE {
    STRATA_OK = 0,
    STRATA_ERR_ARGUMENT = 1,    /* this rank passed something invalid */
    STRATA_ERR_UNSUPPORTED = 2, /* a valid call that Strata cannot serve; all ranks get this */
    STRATA_ERR_SETTING = 3,     /* a bad setting or file, or one that differs between ranks */
    STRATA_ERR_RESOURCE = 4,    /* out of memory, descriptors or shared memory */
    STRATA_ERR_HOST = 5,        /* the launcher or the embedding host failed */
    STRATA_ERR_NETWORK = 6,     /* no usable provider, or a transfer failed */
    STRATA_ERR_MISMATCH = 7,    /* ranks disagree about a call */
    STRATA_ERR_TIMEOUT = 8,     /* a call waited past the team's timeout */
    STRATA_ERR_PEER_DIED = 9,   /* a rank that the call depends on is gone */
    STRATA_ERR_ABORTED = 10     /* a member called strata_team_abort */
} strata_status;

/* A short name for a status, such as "mismatch". */
STRATA_API const char *strata_status_name(strata_status status);

/* A sentence that explains this thread's latest failure. Valid until its next Strata call. */
STRATA_API const char *strata_last_error(void);

typedef enum strata_log_level STRATA_WIDE {
    STRATA_LOG_WARNING = 1,
    STRATA_LOG_INFO = 2,
    STRATA_LOG_DEBUG = 3
} strata_log_level;

/* Receives one message with no final newline. It must not call Strata. */
typedef void strata_log_fn(strata_log_level level, const char *message, void *context);

/* Replaces the process's log handler; call it before strata_init. NULL restores the default,
 * which writes "strata: MESSAGE" to standard error. */
STRATA_API void strata_set_log_handler(strata_log_fn *handler, void *context);

/* Writes the value that a setting has before start-up: from the environment, the site file or its
 * default. The text and the capacity are as for strata_team_setting. */
STRATA_API strata_status strata_setting(const char *name, char *value, size_t capacity);

/* ---- Types and ops ------------------------------------------------------------------------ */

typedef uint32_t strata_type;
enum STRATA_WIDE {
    STRATA_BYTE = 1, /* uninterpreted; takes the bitwise ops */
    STRATA_INT8 = 2,
    STRATA_UINT8 = 3,
    STRATA_INT16 = 4,
    STRATA_UINT16 = 5,
    STRATA_INT32 = 6,
    STRATA_UINT32 = 7,
    STRATA_INT64 = 8,
    STRATA_UINT64 = 9,
    STRATA_FLOAT16 = 10,
    STRATA_BFLOAT16 = 11,
    STRATA_FLOAT32 = 12,
    STRATA_FLOAT64 = 13,
    STRATA_LONG_DOUBLE = 14,
    STRATA_COMPLEX_FLOAT32 = 15, /* a float32 real part, then a float32 imaginary part */
    STRATA_COMPLEX_FLOAT64 = 16,
    STRATA_COMPLEX_LONG_DOUBLE = 17,
    STRATA_BOOL = 18,
    /* For STRATA_MINLOC and STRATA_MAXLOC: a C struct of a value and then an index. */
    STRATA_PAIR_INT16_INT32 = 19,
    STRATA_PAIR_INT32_INT32 = 20,
    STRATA_PAIR_INT64_INT32 = 21,
    STRATA_PAIR_FLOAT32_INT32 = 22,
    STRATA_PAIR_FLOAT64_INT32 = 23,
    STRATA_PAIR_LONG_DOUBLE_INT32 = 24,
    STRATA_PAIR_FLOAT32_FLOAT32 = 25,
    STRATA_PAIR_FLOAT64_FLOAT64 = 26,
    STRATA_FLOAT128 = 27, /* IEEE 754 binary128, which is Fortran's REAL*16 */
    STRATA_COMPLEX_FLOAT128 = 28
};

/* An element of 1 to 2^31 - 1 bytes, for moving data and for ops of your own. Reducing elements
 * larger than 16 KiB, or than the team's buffers, is STRATA_ERR_UNSUPPORTED. */
#define STRATA_OPAQUE(bytes)                                                                       \
    ((strata_type)(0x80000000U | ((uint64_t)(bytes) >> 31 ? 0U : (uint32_t)(bytes))))

/* The bytes in one element, or 0 if `type` is none. */
STRATA_API size_t strata_type_size(strata_type type);

/* Integers wrap. The logical ops give 0 or 1. MINLOC and MAXLOC break ties by the lower index.
 * An op that makes no sense for a type is STRATA_ERR_UNSUPPORTED. No op has a type's number, so
 * passing one for the other is an error. */
typedef uint32_t strata_op;
enum STRATA_WIDE {
    STRATA_SUM = 0x101,
    STRATA_PRODUCT = 0x102,
    STRATA_MIN = 0x103,
    STRATA_MAX = 0x104,
    STRATA_BIT_AND = 0x105,
    STRATA_BIT_OR = 0x106,
    STRATA_BIT_XOR = 0x107,
    STRATA_LOGICAL_AND = 0x108,
    STRATA_LOGICAL_OR = 0x109,
    STRATA_LOGICAL_XOR = 0x10a,
    STRATA_MINLOC = 0x10b,
    STRATA_MAXLOC = 0x10c,
    STRATA_AVERAGE = 0x10d /* the sum over the team's size: floating and complex types, no scans */
};

/* Sets right[i] = left[i] op right[i] for `count` elements, where `left` comes from lower ranks.
 * It must be associative, may run on any thread that makes progress, and must not call Strata. */
typedef void strata_op_fn(const void *left, void *right, size_t count, strata_type type,
                          void *context);

/* Makes an op for this process. Operands of one that is not commutative combine in rank order. */
STRATA_API strata_status strata_op_create(strata_op_fn *function, void *context, bool commutative,
                                          strata_op *op);

/* Requests that already use the op keep it. */
STRATA_API strata_status strata_op_free(strata_op op);

/* ---- Datatypes: data that is not contiguous ----------------------------------------------- */

/* A datatype says where data lies in a buffer, as an MPI derived datatype does. Its runs, in their
 * order, give its packed bytes. The next instance starts `extent` bytes further on. */
typedef struct strata_datatype strata_datatype;

/* `count` items, `stride` bytes apart, of which the first is `offset` bytes into the instance. An
 * item is one instance of `inner` or, if that is NULL, `bytes` contiguous bytes. */
typedef struct strata_datatype_run {
    ptrdiff_t offset, stride;
    size_t count, bytes;
    strata_datatype *inner;
} strata_datatype_run;

/* This is local. The runs are copied, and their inner datatypes may be freed afterwards. */
STRATA_API strata_status strata_datatype_create(const strata_datatype_run *runs, size_t count,
                                                ptrdiff_t extent, strata_datatype **datatype);

/* Requests that already use the datatype keep it. NULL is ignored. */
STRATA_API void strata_datatype_free(strata_datatype *datatype);

/* Each copies `bytes` of the packed data in `buffer`, starting at its packed byte `first`. */
STRATA_API void strata_datatype_pack(const strata_datatype *datatype, const void *buffer,
                                     size_t first, size_t bytes, void *packed);
STRATA_API void strata_datatype_unpack(const strata_datatype *datatype, void *buffer, size_t first,
                                       size_t bytes, const void *packed);

/* ---- Starting and ending ------------------------------------------------------------------ */

typedef struct strata_team strata_team;
struct hwloc_topology;

typedef struct strata_options {
    size_t size;
    /* Lets different threads use different teams at once. One team takes one thread at a time,
     * but any thread may test, wait for or free a request. */
    bool threads;
    /* A NULL-terminated list of "NAME=value", which overrides the environment's STRATA_NAME.
     * An unknown name is STRATA_ERR_SETTING. */
    const char *const *settings;
    /* The text of a placement file, used instead of the file that STRATA_PLACEMENT names. */
    const char *placement;
    /* A loaded hwloc topology to read instead of loading one. It must not change during the call,
     * and is not kept. */
    struct hwloc_topology *topology;
} strata_options;
#define STRATA_OPTIONS_INIT                                                                        \
    {                                                                                              \
        sizeof(strata_options), false, NULL, NULL, NULL                                            \
    }

/* Joins the job that a PMIx launcher started; with no launcher, makes a team of one. It fails on
 * all ranks or on none. `options` may be NULL. */
STRATA_API strata_status strata_init(const strata_options *options, strata_team **world);

/* What an embedding library supplies in place of PMIx. */
typedef struct strata_host {
    size_t size;
    int rank, ranks;
    void *context; /* passed to each callback */
    /* Gathers `bytes` from every rank into `all`, in rank order, and returns 0 on success.
     * Called only inside strata_init_hosted. */
    int (*allgather)(const void *mine, void *all, size_t bytes, void *context);
    /* Optional. Called while a call waits, on the waiting thread, to keep the host's own traffic
     * moving. It may call strata_progress, strata_test, strata_request_free on a completed request,
     * and the functions that only ask. */
    void (*progress)(void *context);
    /* Optional. Called last in strata_finalize; `together` says that every rank got there. It is
     * not called when start-up fails. */
    void (*release)(bool together, void *context);
    /* Optional, as a pair, in place of `allgather`, for a host with a key-value store. `publish`
     * stores this rank's bytes, and returns once all ranks have stored theirs. `fetch` reads what a
     * rank stored last. A rank fetches three records if the machines reach each other by TCP;
     * otherwise the ranks of a machine divide the reading of all between them. */
    int (*publish)(const void *mine, size_t bytes, void *context);
    int (*fetch)(int rank, void *theirs, size_t bytes, void *context);
} strata_host;
#define STRATA_HOST_INIT                                                                           \
    {                                                                                              \
        sizeof(strata_host), 0, 0, NULL, NULL, NULL, NULL, NULL, NULL                              \
    }

/* As strata_init, with start-up by `host`. A process may belong to several worlds. */
STRATA_API strata_status strata_init_hosted(const strata_host *host, const strata_options *options,
                                            strata_team **world);

/* Waits for every rank, then frees the world with all its teams and requests. It frees them even
 * when it returns an error, and their handles must not be used again. NULL is ignored. */
STRATA_API strata_status strata_finalize(strata_team *world);

/* ---- Teams -------------------------------------------------------------------------------- */

/* Each gives -1 for a NULL team. */
STRATA_API int strata_team_rank(const strata_team *team);
STRATA_API int strata_team_size(const strata_team *team);
STRATA_API int strata_team_nodes(const strata_team *team);

/* The world rank of a member, or -1 if there is no such member. */
STRATA_API int strata_team_world_rank(const strata_team *team, int rank);

/* The name of the algorithm that the team's latest call used, or "none". Never freed. */
STRATA_API const char *strata_team_algorithm(const strata_team *team);

/* The rank whose death failed the team with STRATA_ERR_PEER_DIED, or -1. */
STRATA_API int strata_team_dead_rank(const strata_team *team);

/* NULL, or why a host with collectives of its own would serve this team better: its members use TCP
 * beside an RDMA fabric, or are on one machine and cannot share memory. All members get the same
 * sentence, which lasts as long as the world. */
STRATA_API const char *strata_team_degraded(const strata_team *team);

/* The seconds that this process has waited for a member, in all the teams of its world. It is 0
 * unless the setting STATS is on. */
STRATA_API double strata_team_waited_for(const strata_team *team, int rank);

/* Writes the value that the team uses for a setting, such as "TIMEOUT", as text. A switch is "on"
 * or "off". Too small a capacity is STRATA_ERR_ARGUMENT; 4096 is always enough. */
STRATA_API strata_status strata_team_setting(const strata_team *team, const char *name, char *value,
                                             size_t capacity);

/* Changes the team's TIMEOUT on this rank, from its next call on. 0 is never. */
STRATA_API strata_status strata_team_set_timeout(strata_team *team, double seconds);

/* A new team inherits its parent's settings, except for what is given here. */
typedef struct strata_team_options {
    size_t size;
    /* A NULL-terminated list of "NAME=value", for the settings that a team can have, such as
     * "TIMEOUT=30s" and "REPRODUCIBLE=on". */
    const char *const *settings;
} strata_team_options;
#define STRATA_TEAM_OPTIONS_INIT                                                                   \
    {                                                                                              \
        sizeof(strata_team_options), NULL                                                          \
    }

/* The next three are collective over `parent`, and `options` may be NULL. Making a team fails with
 * SETTING or RESOURCE on all its members or on none. After a death, a timeout or a network failure,
 * some may have a team, whose first call that needs the others then fails. */
STRATA_API strata_status strata_team_dup(strata_team *parent, const strata_team_options *options,
                                         strata_team **team);

/* Ranks of one colour form a team, ordered by key and then by rank. A negative colour gets NULL. */
STRATA_API strata_status strata_team_split(strata_team *parent, int color, int key,
                                           const strata_team_options *options, strata_team **team);

/* Ranks that share a `level` ("node", "socket", "numa", "l3", another type of hwloc's, "switch" or
 * "rack") form a team. A rank that is not bound inside one such object is alone. */
STRATA_API strata_status strata_team_split_level(strata_team *parent, const char *level,
                                                 const strata_team_options *options,
                                                 strata_team **team);

/* Only the listed ranks of `parent` call, all with the same list and tag; ranks[i] gets rank i.
 * Threads that make teams of the same processes at the same time must use different tags, and so
 * must a second try after a failure.
 * `parent` only names the ranks: it may have failed, or be in use by another thread. */
STRATA_API strata_status strata_team_create(strata_team *parent, const int *ranks, int count,
                                            uint64_t tag, const strata_team_options *options,
                                            strata_team **team);

/* As strata_team_create, but local: it sends nothing and waits for nobody, and the team takes calls
 * at once. NULL `ranks` are all of the parent's. The members and the tag name the team, whatever
 * its parent, so a world may use a tag only once for the same list of members. Nothing is agreed.
 * All must give the same options. If this fails on one member, the others wait for it as they would
 * for a late one. */
STRATA_API strata_status strata_team_derive(strata_team *parent, const int *ranks, int count,
                                            uint64_t tag, const strata_team_options *options,
                                            strata_team **team);

/* Fails the team with STRATA_ERR_ABORTED, here and on the members that wait for this one, and gives
 * `reason` in the error. Any thread may call it, and so may the host's progress callback. A call
 * that is waiting returns within a fraction of a second. */
STRATA_API void strata_team_abort(strata_team *team, const char *reason);

/* Completes this rank's outstanding calls on the team and frees it, with its requests. It does not
 * wait for the other members to free theirs. NULL is ignored. */
STRATA_API strata_status strata_team_free(strata_team *team);

/* ---- Blocking collectives ----------------------------------------------------------------- */

/* Pass as `in` when the input is already in `out`: the whole vector for reductions, scans and
 * alltoall, or this rank's own block for allgather and a gather's root. A scatter's root passes it
 * as `out` to leave its block where it is. Where `in` and `out` have the same shape, passing the
 * same pointer for both means the same. Buffers must not overlap otherwise. */
#define STRATA_IN_PLACE ((void *)1)

/* The root of a broadcast that only the root knows: it passes STRATA_ROOT_HERE,
 * and the other ranks pass STRATA_ROOT_UNKNOWN. */
#define STRATA_ROOT_HERE (-0x7ffffffe)
#define STRATA_ROOT_UNKNOWN (-0x7ffffffd)

STRATA_API strata_status strata_barrier(strata_team *team);

STRATA_API strata_status strata_broadcast(strata_team *team, void *data, size_t count,
                                          strata_type type, int root);

STRATA_API strata_status strata_reduce(strata_team *team, const void *in, void *out, size_t count,
                                       strata_type type, strata_op op, int root);

/* Every rank gets the same bits, and so does every run on the same layout. */
STRATA_API strata_status strata_allreduce(strata_team *team, const void *in, void *out,
                                          size_t count, strata_type type, strata_op op);

/* Rank r gets the reduction over ranks 0 to r. */
STRATA_API strata_status strata_scan(strata_team *team, const void *in, void *out, size_t count,
                                     strata_type type, strata_op op);

/* Rank r gets the reduction over ranks 0 to r - 1. Rank 0's `out` is left alone. */
STRATA_API strata_status strata_exscan(strata_team *team, const void *in, void *out, size_t count,
                                       strata_type type, strata_op op);

/* From here on `count` is the size of one rank's block, and a buffer of many blocks holds them in
 * rank order. The v-forms take a count and an offset for each rank; NULL offsets mean that the
 * blocks lie end to end. */

STRATA_API strata_status strata_gather(strata_team *team, const void *in, void *out, size_t count,
                                       strata_type type, int root);

STRATA_API strata_status strata_gatherv(strata_team *team, const void *in, size_t count, void *out,
                                        const size_t *out_counts, const size_t *out_offsets,
                                        strata_type type, int root);

STRATA_API strata_status strata_scatter(strata_team *team, const void *in, void *out, size_t count,
                                        strata_type type, int root);

STRATA_API strata_status strata_scatterv(strata_team *team, const void *in, const size_t *in_counts,
                                         const size_t *in_offsets, void *out, size_t count,
                                         strata_type type, int root);

STRATA_API strata_status strata_allgather(strata_team *team, const void *in, void *out,
                                          size_t count, strata_type type);

/* Rank r gives out_counts[r] elements. */
STRATA_API strata_status strata_allgatherv(strata_team *team, const void *in, void *out,
                                           const size_t *out_counts, const size_t *out_offsets,
                                           strata_type type);

/* An allgather in which each rank knows only its own count. The blocks land end to end in `out`,
 * which has room for `capacity` elements; if that is too few on any rank, all ranks get
 * STRATA_ERR_ARGUMENT. `counts`, unless NULL, receives every rank's count either way. Not in place.
 */
STRATA_API strata_status strata_collect(strata_team *team, const void *in, size_t count, void *out,
                                        size_t capacity, size_t *counts, strata_type type);

STRATA_API strata_status strata_alltoall(strata_team *team, const void *in, void *out, size_t count,
                                         strata_type type);

/* In place, the `out` counts and offsets describe both directions. Either all ranks or none. */
STRATA_API strata_status strata_alltoallv(strata_team *team, const void *in,
                                          const size_t *in_counts, const size_t *in_offsets,
                                          void *out, const size_t *out_counts,
                                          const size_t *out_offsets, strata_type type);

/* An alltoallv of bytes in which each block has its own datatype, or NULL if it is contiguous. The
 * counts are packed bytes, and the offsets are bytes from the start of the buffer. */
STRATA_API strata_status strata_alltoallw(strata_team *team, const void *in,
                                          const size_t *in_counts, const size_t *in_offsets,
                                          strata_datatype *const *in_datatypes, void *out,
                                          const size_t *out_counts, const size_t *out_offsets,
                                          strata_datatype *const *out_datatypes);

/* Rank r gets the reduction of everyone's block r. In place, it lands at the start of `out`. */
STRATA_API strata_status strata_reduce_scatter(strata_team *team, const void *in, void *out,
                                               size_t count, strata_type type, strata_op op);

/* The blocks lie end to end, and every rank passes the same counts. */
STRATA_API strata_status strata_reduce_scatterv(strata_team *team, const void *in,
                                                const size_t *in_counts, void *out,
                                                strata_type type, strata_op op);

/* ---- Neighbourhood collectives ------------------------------------------------------------ */

/* The ranks that this one receives from and sends to. `out` has a block for each source, and but
 * for the allgathers `in` has one for each destination. A negative rank is nobody: its block is
 * passed over. A rank may be listed several times: the nth block that a sends to b is the nth that
 * b receives from a. Every member of the team makes the call, and none in place. */
typedef struct strata_neighbors {
    const int *sources, *destinations;
    int source_count, destination_count;
} strata_neighbors;

STRATA_API strata_status strata_neighbor_allgather(strata_team *team,
                                                   const strata_neighbors *neighbors,
                                                   const void *in, void *out, size_t count,
                                                   strata_type type);

STRATA_API strata_status strata_neighbor_allgatherv(strata_team *team,
                                                    const strata_neighbors *neighbors,
                                                    const void *in, size_t count, void *out,
                                                    const size_t *out_counts,
                                                    const size_t *out_offsets, strata_type type);

STRATA_API strata_status strata_neighbor_alltoall(strata_team *team,
                                                  const strata_neighbors *neighbors, const void *in,
                                                  void *out, size_t count, strata_type type);

STRATA_API strata_status strata_neighbor_alltoallv(strata_team *team,
                                                   const strata_neighbors *neighbors,
                                                   const void *in, const size_t *in_counts,
                                                   const size_t *in_offsets, void *out,
                                                   const size_t *out_counts,
                                                   const size_t *out_offsets, strata_type type);

STRATA_API strata_status strata_neighbor_alltoallw(
    strata_team *team, const strata_neighbors *neighbors, const void *in, const size_t *in_counts,
    const size_t *in_offsets, strata_datatype *const *in_datatypes, void *out,
    const size_t *out_counts, const size_t *out_offsets, strata_datatype *const *out_datatypes);

/* ---- Nonblocking and persistent collectives ----------------------------------------------- */

typedef enum strata_collective STRATA_WIDE {
    STRATA_BARRIER = 0,
    STRATA_BROADCAST = 1,
    STRATA_REDUCE = 2,
    STRATA_ALLREDUCE = 3,
    STRATA_SCAN = 4,
    STRATA_EXSCAN = 5,
    STRATA_GATHER = 6,
    STRATA_GATHERV = 7,
    STRATA_SCATTER = 8,
    STRATA_SCATTERV = 9,
    STRATA_ALLGATHER = 10,
    STRATA_ALLGATHERV = 11,
    STRATA_COLLECT = 12,
    STRATA_ALLTOALL = 13,
    STRATA_ALLTOALLV = 14,
    STRATA_REDUCE_SCATTER = 15,
    STRATA_REDUCE_SCATTERV = 16,
    STRATA_ALLTOALLW = 17,
    STRATA_NEIGHBOR_ALLGATHER = 18,
    STRATA_NEIGHBOR_ALLGATHERV = 19,
    STRATA_NEIGHBOR_ALLTOALL = 20,
    STRATA_NEIGHBOR_ALLTOALLV = 21,
    STRATA_NEIGHBOR_ALLTOALLW = 22
} strata_collective;

/* The name in the blocking function, such as "allreduce"; NULL past the last collective. */
STRATA_API const char *strata_collective_name(strata_collective collective);

enum STRATA_WIDE {
    /* In gatherv, scatterv, alltoallv, alltoallw and the neighbourhood calls, a block that is not
     * empty may be shorter than its receiver's count, and the rest is left alone. strata_finalize
     * warns of it once, and strict mode refuses it. */
    STRATA_ACCEPT_SHORTER = 1
};

/* Any collective call. The fields are the blocking function's arguments of the same names; a
 * broadcast's `data` goes in `out`. */
typedef struct strata_call {
    size_t size;
    strata_collective collective;
    const void *in;
    void *out;
    size_t count;
    strata_type type;
    strata_op op;
    int root;
    const size_t *in_counts, *in_offsets;
    const size_t *out_counts, *out_offsets;
    size_t capacity;
    size_t *counts;
    /* For a buffer that is not contiguous. Counts and offsets stay in elements of `type`, as if the
     * buffer were packed, so ranks may use different datatypes. In place, the one of the buffer
     * that holds the data applies. A buffer with a datatype may be NULL, for address 0. */
    strata_datatype *in_datatype, *out_datatype;
    strata_datatype *const *in_datatypes, *const *out_datatypes; /* of the w-forms */
    const strata_neighbors *neighbors;
    uint64_t flags;
} strata_call;
/* It names no collective, so forgetting to is an error. */
#define STRATA_CALL_INIT                                                                           \
    {                                                                                              \
        sizeof(strata_call), (strata_collective)UINT32_MAX, NULL, NULL, 0, 0, 0, 0, NULL, NULL,    \
            NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 0                                   \
    }

/* In C: STRATA_CALL(STRATA_BROADCAST, .out = data, .count = 4, .type = STRATA_INT32) */
#define STRATA_CALL(...) ((strata_call){.size = sizeof(strata_call), .collective = __VA_ARGS__})

typedef struct strata_request strata_request;

/* Runs a call and returns when it is complete. A blocking call on one rank matches a nonblocking
 * or persistent one on another. */
STRATA_API strata_status strata_run(strata_team *team, const strata_call *call);

/* Starts a call without waiting for any peer. The descriptor and all its arrays are
 * copied; the buffers are Strata's until the request completes. Free the request afterwards. */
STRATA_API strata_status strata_post(strata_team *team, const strata_call *call,
                                     strata_request **request);

/* Makes a request without starting it. This is local, and does not read the buffers. */
STRATA_API strata_status strata_prepare(strata_team *team, const strata_call *call,
                                        strata_request **request);

/* Starts a prepared or completed request, on what its buffers hold now. */
STRATA_API strata_status strata_start(strata_request *request);

/* Makes progress once. When it sets *done, it returns the call's status. A request that was
 * never started is done. */
STRATA_API strata_status strata_test(strata_request *request, bool *done);

/* Returns the call's status once it is complete. Requests may be waited for in any order. */
STRATA_API strata_status strata_wait(strata_request *request);

/* The name of the algorithm that a completed request used, or "none". Never freed. */
STRATA_API const char *strata_request_algorithm(const strata_request *request);

/* Waits for the request if it is running, then frees it. It returns the call's status, unless a
 * test or wait has done so. NULL is ignored. */
STRATA_API strata_status strata_request_free(strata_request *request);

/* Advances the outstanding requests of every team in this team's world, without waiting and
 * without calling the host's progress callback. A request's failure is reported by the request. */
STRATA_API strata_status strata_progress(strata_team *team);

/* Grows whenever a request of this team's world moves on, so that a poller can tell when to rest.
 */
STRATA_API uint64_t strata_progress_count(const strata_team *team);

#undef STRATA_WIDE

#ifdef __cplusplus
}
#endif

#endif
