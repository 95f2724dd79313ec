#include "shared/pmpi.h"

#include <dlfcn.h>
#include <string.h>

struct pmpi pmpi;

/* The global scope comes first: it holds the program's own copies of the library's variables. */
void *pmpi_symbol(const char *name)
{
    static const char *const libraries[] = {"libmpi.so.40",    "libmpi.so.12",    "libmpich.so.12",
                                            "libmpi_abi.so.1", "libmpi_abi.so.0", "libmpi.so"};
    void *symbol = dlsym(RTLD_DEFAULT, name);
    for (size_t i = 0; !symbol && i < sizeof libraries / sizeof *libraries; i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);
        if (library) {
            symbol = dlsym(library, name);
            dlclose(library);
        }
    }
    return symbol;
}

static void load_function(void *pointer, const char *name)
{
    void *symbol = pmpi_symbol(name);
    memcpy(pointer, &symbol, sizeof symbol);
}

void pmpi_load(void)
{
#define LOAD(name) load_function(&pmpi.name, "PMPI_" #name);
    PMPI_MPI3_FUNCTIONS(LOAD)
    PMPI_MPI4_FUNCTIONS(LOAD)
    pmpi.world = MPI_COMM_WORLD;
    pmpi.self = pmpi.packing = MPI_COMM_SELF;
    pmpi.no_comm = MPI_COMM_NULL;
    pmpi.no_type = MPI_DATATYPE_NULL;
}
