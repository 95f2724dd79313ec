/* HOST(Bcast) is the host MPI's own function, even under a layer that also defines PMPI_Bcast.
 * A comparison through the plain PMPI_ name would then hold the layer against itself. */
#ifndef BENCH_HOST_H
#define BENCH_HOST_H

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static inline void *host_symbol(const char *name)
{
    Dl_info mpi;
    void *symbol = NULL;
    if (dladdr(dlsym(RTLD_DEFAULT, "PMPI_Get_library_version"), &mpi))
        symbol = dlsym(dlopen(mpi.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
    if (!symbol) {
        fprintf(stderr, "the host MPI has no %s\n", name);
        exit(2);
    }
    return symbol;
}

#define HOST(name)                                                                                 \
    __extension__({                                                                                \
        static __typeof__(PMPI_##name) *found;                                                     \
        found ? found : (found = (__typeof__(found))host_symbol("PMPI_" #name));                   \
    })

#endif
