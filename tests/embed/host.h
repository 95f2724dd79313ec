/* HOST(Bcast) is the host MPI's own function. The preload library defines PMPI_Bcast too, so a
 * comparison through that name would hold Strata against itself. */
#ifndef EMBED_HOST_H
#define EMBED_HOST_H

#include "expect.h"

#include <dlfcn.h>
#include <string.h>

typedef void any_function(void);

static inline any_function *function_in(void *library, const char *name)
{
    void *address = dlsym(library, name);
    any_function *function;
    memcpy(&function, &address, sizeof function);
    return function;
}

/* NULL if the host lacks it. */
static inline any_function *host_function(const char *name)
{
    Dl_info host;
    EXPECT(dladdr(dlsym(RTLD_DEFAULT, "PMPI_Get_library_version"), &host));
    return function_in(dlopen(host.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
}

#define HOST(name) ((__typeof__(PMPI_##name) *)host_function("PMPI_" #name))

/* INIT(Bcast) is the program's MPI_Bcast_init. Open MPI 4 calls it MPIX_Bcast_init, and a program
 * built against that may run under Open MPI 5. */
#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define INIT(name)                                                                                 \
    ((__typeof__(MPIX_##name##_init) *)function_in(RTLD_DEFAULT, host_function("PMPI_Bcast_init")  \
                                                                     ? "MPI_" #name "_init"        \
                                                                     : "MPIX_" #name "_init"))
#else
#define INIT(name) MPI_##name##_init
#endif

#endif
