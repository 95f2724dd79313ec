/* The MPI functions that the library defines.
 *
 * exports.c defines each as MPI_name and PMPI_name, for any ABI, and only jumps. The rest of this
 * folder is compiled once for each ABI, and supplies the places to jump to. */
#ifndef PRELOAD_ENTRIES_H
#define PRELOAD_ENTRIES_H

#include "shared/signatures.h"
#include "shared/symbols.h"

#include <stdatomic.h>

/* clang-format off */

/* The forms of a collective, each as X(MPI name, ...). Open MPI 4 calls the persistent ones MPIX_.
 * The large-count forms come from EMBED_COUNTED_COLLECTIVES. */
#define PLAIN_FORMS(BLOCKING, NONBLOCKING, PERSISTENT, Name, name, ...) \
    BLOCKING(MPI_##Name, __VA_ARGS__, int, int) \
    NONBLOCKING(MPI_I##name, __VA_ARGS__, int, int) \
    PERSISTENT(MPI_##Name##_init, __VA_ARGS__, int, int) \
    PERSISTENT(MPIX_##Name##_init, __VA_ARGS__, int, int)

#define LARGE_FORMS(BLOCKING, NONBLOCKING, PERSISTENT, Name, name, ...) \
    BLOCKING(MPI_##Name##_c, __VA_ARGS__, MPI_Count, MPI_Aint) \
    NONBLOCKING(MPI_I##name##_c, __VA_ARGS__, MPI_Count, MPI_Aint) \
    PERSISTENT(MPI_##Name##_init_c, __VA_ARGS__, MPI_Count, MPI_Aint)

/* The other functions, by the file that has them, as X(MPI name, number of parameters). */
#define START_ENTRIES(X) X(MPI_Init, 2) X(MPI_Init_thread, 4)

#define OBJECT_ENTRIES(X) \
    X(MPI_Comm_dup, 2) X(MPI_Comm_dup_with_info, 3) X(MPI_Comm_idup, 3) \
    X(MPI_Comm_idup_with_info, 4) X(MPI_Comm_split, 4) X(MPI_Comm_split_type, 5) \
    X(MPI_Comm_create, 3) X(MPI_Comm_create_group, 4) \
    X(MPI_Cart_create, 6) X(MPI_Cart_sub, 3) X(MPI_Graph_create, 6) X(MPI_Dist_graph_create, 9) \
    X(MPI_Dist_graph_create_adjacent, 10) X(MPI_Intercomm_create, 6) X(MPI_Intercomm_merge, 3) \
    X(MPI_Comm_free, 1) X(MPI_Comm_disconnect, 1) X(MPI_Op_free, 1) X(MPI_Type_free, 1)

#define COMPLETION_ENTRIES(X) \
    X(MPI_Start, 1) X(MPI_Startall, 2) X(MPI_Request_free, 1) X(MPI_Cancel, 1) \
    X(MPI_Test, 3) X(MPI_Testall, 4) X(MPI_Testany, 5) X(MPI_Testsome, 5) \
    X(MPI_Wait, 2) X(MPI_Waitall, 3) X(MPI_Waitany, 4) X(MPI_Waitsome, 5) \
    X(MPI_Request_get_status, 3) X(MPI_Request_get_status_all, 4) \
    X(MPI_Request_get_status_any, 5) X(MPI_Request_get_status_some, 5)

#define OTHER_ENTRIES(X) START_ENTRIES(X) OBJECT_ENTRIES(X) COMPLETION_ENTRIES(X)

/* These apply EACH(MPI name, ...), which the user defines. */
#define EACH_PLAIN(...) PLAIN_FORMS(EACH, EACH, EACH, __VA_ARGS__)
#define EACH_LARGE(...) LARGE_FORMS(EACH, EACH, EACH, __VA_ARGS__)
#define EACH_COLLECTIVE EMBED_COLLECTIVES(EACH_PLAIN) EMBED_COUNTED_COLLECTIVES(EACH_LARGE)

enum entry {
#define EACH(name, ...) ENTRY_##name,
    EACH_COLLECTIVE OTHER_ENTRIES(EACH) ENTRIES
#undef EACH
};

/* clang-format on */

/* A file defines serve_MPI_name for each of its entries, and lists them in a table with this. */
#define SERVED_BY(name, ...) [ENTRY_##name] = (any_function *)serve_##name,
typedef any_function *const entry_table[ENTRIES];

/* Each gives the function that serves an entry under one ABI. */
typedef any_function *abi_function(enum entry entry);
abi_function preload_openmpi, preload_mpich, preload_standard;

/* The entry's PMPI_ name. Its MPI_ name starts at the second letter. */
const char *entry_name(enum entry entry);

/* The function to pass a call on to: the host's, or a tool's that also defines the PMPI_ name. */
#define HOST(name) ((__typeof__(serve_##name) *)entry_host(ENTRY_##name))

/* A program may look for an MPI 4 function by a weak symbol, as mpi4py does, and it then finds
 * ours. So each of those has a way to do without the host's. */
#define HOST_HAS(name) (entry_host(ENTRY_##name) != (any_function *)entry_missing)
int entry_missing(void);

extern any_function *_Atomic entry_hosts[ENTRIES] __attribute__((visibility("hidden")));
any_function *entry_find_host(enum entry entry);

static inline any_function *entry_host(enum entry entry)
{
    any_function *known = atomic_load_explicit(&entry_hosts[entry], memory_order_relaxed);
    return known ? known : entry_find_host(entry);
}

#endif
