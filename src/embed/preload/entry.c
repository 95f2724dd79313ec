/* The MPI functions that start the library and free communicators. */
#include "preload/entry.h"

#include "preload/comms.h"
#include "shared/pmpi.h"
#include "shared/report.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static int missing_function(void) { return MPI_ERR_OTHER; }

any_function *entry_host(any_function *_Atomic *known, const char *name)
{
    any_function *function = atomic_load_explicit(known, memory_order_relaxed);
    if (function)
        return function;
    /* The serial stand-ins for MPI that some programs use have no profiling names. */
    any_function *found = symbol_of_host(name);
    void *symbol;
    memcpy(&symbol, &found, sizeof symbol);
    if (!symbol)
        symbol = dlsym(RTLD_NEXT, name + 1);
    if (!symbol) {
        embed_say("the program called %s, which no loaded library provides", name + 1);
        return (any_function *)missing_function;
    }
    memcpy(&function, &symbol, sizeof function);
    atomic_store_explicit(known, function, memory_order_relaxed);
    return function;
}

/* Whether the library that holds PMPI_Init also has a symbol that its ABI's mpi.h relies on. */
static bool host_has(const char *name)
{
    Dl_info host, other;
    return dladdr(symbol_of_variable("PMPI_Init"), &host) && dladdr(symbol_of_variable(name), &other) &&
           host.dli_fbase == other.dli_fbase;
}

/* MPI cannot be asked for the rank when its ABI is the wrong one. */
static bool launched_first(void)
{
    const char *rank = getenv("PMIX_RANK");
    if (!rank)
        rank = getenv("PMI_RANK");
    return !rank || strcmp(rank, "0") == 0;
}

static bool saw_init;

/* Nothing of this library runs in such a program until it ends. MPI_Initialized has one form in
 * every ABI, and may be called after MPI_Finalize. */
__attribute__((destructor)) static void say_if_bypassed(void)
{
    int (*initialized)(int *), started = 0;
    void *symbol = saw_init ? NULL : dlsym(RTLD_DEFAULT, "PMPI_Initialized");
    memcpy(&initialized, &symbol, sizeof initialized);
    if (symbol && initialized(&started) == MPI_SUCCESS && started && launched_first())
        embed_say("served no collective: the program started MPI through PMPI_Init, "
                  "as Open MPI's Fortran bindings, MPICH's mpi_f08 and profiling libraries do; "
                  "under Open MPI 4.1, use the coll component");
}

static void start(void)
{
    static const struct abi {
        const char *name, *library, *symbol;
    } abis[] = {{"Open MPI", "libstrata-openmpi.so", "OMPI_C_MPI_COMM_DUP_FN"},
                {"MPICH", "libstrata-mpich.so", "MPIR_Dup_fn"}};
#ifdef OPEN_MPI
    const struct abi *ours = &abis[0], *other = &abis[1];
#else
    const struct abi *ours = &abis[1], *other = &abis[0];
#endif
    saw_init = true;
    if (host_has(ours->symbol))
        comms_start();
    else if (launched_first() && host_has(other->symbol))
        embed_say("leaving all collectives to the host: %s is for %s's ABI, but this program has "
                  "%s's; preload %s, or use strata-exec",
                  ours->library, ours->name, other->name, other->library);
    else if (launched_first())
        embed_say("leaving all collectives to the host: this program's MPI has neither Open MPI's "
                  "ABI nor MPICH's");
}

ENTRY(Init, int *argc, char ***argv)
{
    int error = HOST(Init)(argc, argv);
    if (!error)
        start();
    return error;
}

ENTRY(Init_thread, int *argc, char ***argv, int required, int *provided)
{
    int error = HOST(Init_thread)(argc, argv, required, provided);
    if (!error)
        start();
    return error;
}

ENTRY(Comm_free, MPI_Comm *comm) { return comms_free(comm, HOST(Comm_free)); }

ENTRY(Comm_disconnect, MPI_Comm *comm) { return comms_free(comm, HOST(Comm_disconnect)); }
