/* The host's PMPI functions and predefined handles, found at run time. The MPI library may have
 * any name, be loaded late and privately (as by Python), or not be there at all. */
#ifndef EMBED_PMPI_H
#define EMBED_PMPI_H

#include "shared/symbols.h"

#include <mpi.h>
#include <stdbool.h>

/* Open MPI's predefined handles are addresses of its variables. Each use is now a look-up by name,
 * so the ones that calls need are kept in `pmpi`. */
#ifdef OPEN_MPI
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) ((type)symbol_of_variable(#global))
#endif

/* X(name, parameters). A function that the host lacks stays NULL. */
/* clang-format off */
#define PMPI_FUNCTIONS(X) \
    X(Abort, MPI_Comm, int) \
    X(Query_thread, int *) \
    X(Error_class, int, int *) \
    X(Errhandler_free, MPI_Errhandler *) \
    \
    X(Send, const void *, int, MPI_Datatype, int, int, MPI_Comm) \
    X(Recv, void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Status *) \
    X(Recv_init, void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *) \
    X(Iprobe, int, int, MPI_Comm, int *, MPI_Status *) \
    X(Test, MPI_Request *, int *, MPI_Status *) \
    X(Request_get_status, MPI_Request, int *, MPI_Status *) \
    X(Request_free, MPI_Request *) \
    X(Start, MPI_Request *) \
    \
    X(Bcast, void *, int, MPI_Datatype, int, MPI_Comm) \
    X(Allgather, const void *, int, MPI_Datatype, void *, int, MPI_Datatype, MPI_Comm) \
    X(Allreduce, const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm) \
    X(Reduce_local, const void *, void *, int, MPI_Datatype, MPI_Op) \
    X(Op_commutative, MPI_Op, int *) \
    X(Op_free, MPI_Op *) \
    \
    X(Comm_rank, MPI_Comm, int *) \
    X(Comm_size, MPI_Comm, int *) \
    X(Comm_remote_size, MPI_Comm, int *) \
    X(Comm_group, MPI_Comm, MPI_Group *) \
    X(Comm_test_inter, MPI_Comm, int *) \
    X(Comm_idup, MPI_Comm, MPI_Comm *, MPI_Request *) \
    X(Comm_free, MPI_Comm *) \
    X(Comm_get_errhandler, MPI_Comm, MPI_Errhandler *) \
    X(Comm_set_errhandler, MPI_Comm, MPI_Errhandler) \
    X(Comm_call_errhandler, MPI_Comm, int) \
    X(Comm_create_keyval, MPI_Comm_copy_attr_function *, MPI_Comm_delete_attr_function *, int *, \
      void *) \
    X(Comm_free_keyval, int *) \
    X(Comm_set_attr, MPI_Comm, int, void *) \
    X(Group_compare, MPI_Group, MPI_Group, int *) \
    X(Group_translate_ranks, MPI_Group, int, const int *, MPI_Group, int *) \
    X(Group_free, MPI_Group *) \
    \
    X(Topo_test, MPI_Comm, int *) \
    X(Cartdim_get, MPI_Comm, int *) \
    X(Cart_shift, MPI_Comm, int, int, int *, int *) \
    X(Graph_neighbors_count, MPI_Comm, int, int *) \
    X(Graph_neighbors, MPI_Comm, int, int, int *) \
    X(Dist_graph_neighbors_count, MPI_Comm, int *, int *, int *) \
    X(Dist_graph_neighbors, MPI_Comm, int, int *, int *, int, int *, int *) \
    \
    X(Pack, const void *, int, MPI_Datatype, void *, int, int *, MPI_Comm) \
    X(Type_size_x, MPI_Datatype, MPI_Count *) \
    X(Type_get_extent, MPI_Datatype, MPI_Aint *, MPI_Aint *) \
    X(Type_get_true_extent, MPI_Datatype, MPI_Aint *, MPI_Aint *) \
    X(Type_get_envelope, MPI_Datatype, int *, int *, int *, int *) \
    X(Type_get_envelope_c, MPI_Datatype, MPI_Count *, MPI_Count *, MPI_Count *, MPI_Count *, int *) \
    X(Type_get_contents, MPI_Datatype, int, int, int, int *, MPI_Aint *, MPI_Datatype *) \
    X(Type_get_contents_c, MPI_Datatype, MPI_Count, MPI_Count, MPI_Count, MPI_Count, int *, \
      MPI_Aint *, MPI_Count *, MPI_Datatype *) \
    X(Type_free, MPI_Datatype *) \
    X(Type_create_keyval, MPI_Type_copy_attr_function *, MPI_Type_delete_attr_function *, int *, \
      void *) \
    X(Type_get_attr, MPI_Datatype, int, void *, int *) \
    X(Type_set_attr, MPI_Datatype, int, void *)
/* clang-format on */

struct pmpi {
#define MEMBER(name, ...) int (*(name))(__VA_ARGS__);
    PMPI_FUNCTIONS(MEMBER)
#undef MEMBER
    MPI_Comm world, self, no_comm;
    MPI_Datatype byte, no_type;
    MPI_Op no_op;
    MPI_Request no_request;
    MPI_Comm packing; /* gets the errors of MPI_Pack; a host may replace it with one of its own */
};
extern struct pmpi pmpi;

/* Fills `pmpi`. It calls no MPI function. */
void pmpi_load(void);

/* Whether the host has been told to give up the processor while it waits. */
bool pmpi_host_yields(void);

#endif
