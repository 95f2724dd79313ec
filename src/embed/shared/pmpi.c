#include "shared/pmpi.h"

#include <stdlib.h>
#include <strings.h>

struct pmpi pmpi;

void pmpi_load(void)
{
#define LOAD(name, ...) pmpi.name = (__typeof__(pmpi.name))symbol_of_host("PMPI_" #name);
    PMPI_FUNCTIONS(LOAD)
    pmpi.world = MPI_COMM_WORLD;
    pmpi.self = pmpi.packing = MPI_COMM_SELF;
    pmpi.no_comm = MPI_COMM_NULL;
    pmpi.byte = MPI_BYTE;
    pmpi.no_type = MPI_DATATYPE_NULL;
    pmpi.no_op = MPI_OP_NULL;
    pmpi.no_request = MPI_REQUEST_NULL;
}

static bool is_switched_on(const char *variable)
{
    static const char *const off[] = {"", "0", "no", "off", "false", "disable"};
    const char *value = getenv(variable);
    for (size_t i = 0; value && i < sizeof off / sizeof *off; i++)
        if (strcasecmp(value, off[i]) == 0)
            return false;
    return value;
}

/* Open MPI also sets its variable when it finds a node oversubscribed. */
bool pmpi_host_yields(void)
{
    const bool *open_mpi = symbol_of_variable("ompi_mpi_yield_when_idle");
    if (open_mpi)
        return *open_mpi;
    return is_switched_on("MPIR_CVAR_ENABLE_HEAVY_YIELD") || is_switched_on("I_MPI_THREAD_YIELD") ||
           is_switched_on("I_MPI_WAIT_MODE");
}
