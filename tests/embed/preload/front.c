/* Stands for Open MPI 6's libmpi: it holds PMPI_Init and marks the library, and nothing else. */
#include <dlfcn.h>
#include <string.h>

int PMPI_Init(int *argc, char ***argv);
int PMPI_Get_library_version(char *text, int *length);

int PMPI_Init(int *argc, char ***argv)
{
    int (*next)(int *, char ***);
    void *address = dlsym(RTLD_NEXT, "PMPI_Init");
    memcpy(&next, &address, sizeof next);
    return next(argc, argv);
}

int PMPI_Get_library_version(char *text, int *length)
{
    *text = '\0';
    return *length = 0;
}
