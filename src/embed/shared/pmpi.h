/* The host's PMPI functions and predefined handles, found at run time. The MPI library may have
 * any of several names, be loaded late and privately (as by Python), or not be there at all. */
#ifndef EMBED_PMPI_H
#define EMBED_PMPI_H

#include <mpi.h>
#include <stdbool.h>

/* The address of a symbol of the MPI library that this process has loaded, or NULL. */
void *pmpi_symbol(const char *name);

/* Open MPI's predefined handles are addresses of its variables. Each use is now a look-up by name,
 * so the ones that calls need are kept in `pmpi`. */
#ifdef OPEN_MPI
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) ((type)pmpi_symbol(#global))
#endif

/* clang-format off */
#define PMPI_MPI3_FUNCTIONS(X) \
    X(Allgather) X(Allreduce) X(Iprobe) X(Sendrecv) X(Pack) X(Unpack) X(Query_thread) \
    X(Comm_rank) X(Comm_size) X(Comm_group) X(Comm_test_inter) X(Comm_dup) X(Comm_create_group) \
    X(Comm_free) X(Comm_set_errhandler) X(Comm_call_errhandler) X(Error_string) \
    X(Comm_create_keyval) X(Comm_free_keyval) X(Comm_get_attr) X(Comm_set_attr) \
    X(Comm_delete_attr) X(Group_translate_ranks) X(Group_free) \
    X(Type_size_x) X(Type_get_extent) X(Type_get_true_extent) X(Type_get_envelope) \
    X(Type_get_contents) X(Type_contiguous) X(Type_create_struct) X(Type_commit) X(Type_free)
/* clang-format on */

/* These stay NULL under an older library of the same ABI. */
#if MPI_VERSION >= 4
#define PMPI_MPI4_FUNCTIONS(X) X(Type_get_envelope_c)
#else
#define PMPI_MPI4_FUNCTIONS(X)
#endif

struct pmpi {
#define MEMBER(name) __typeof__(PMPI_##name) *(name);
    PMPI_MPI3_FUNCTIONS(MEMBER)
    PMPI_MPI4_FUNCTIONS(MEMBER)
#undef MEMBER
    MPI_Comm world, self, no_comm;
    MPI_Datatype no_type;
    MPI_Comm packing; /* gets the errors of MPI_Pack; a host may replace it with one of its own */
};
extern struct pmpi pmpi;

/* Fills `pmpi`. It calls no MPI function. */
void pmpi_load(void);

#endif
