/* How the library defines an MPI function, and reaches the host's own. */
#ifndef PRELOAD_ENTRY_H
#define PRELOAD_ENTRY_H

#include <stdatomic.h>
#include <stdint.h>

/* A handle of either ABI: an int in MPICH's and an address in Open MPI's. Both travel in a whole
 * register or stack word, so taking them this wide lets a call from a program of the other ABI
 * reach its host unharmed. */
typedef void *any_handle;
#define AS(type, handle) ((type)(uintptr_t)(handle)) // NOLINT(performance-no-int-to-ptr)

/* Defines MPI_<name> under a C name of its own, since mpi.h declares it with narrower handles. */
#define ENTRY(name, ...)                                                                           \
    __attribute__((visibility("default"))) int entry_##name(__VA_ARGS__) __asm__("MPI_" #name);    \
    static any_function *_Atomic host_##name;                                                      \
    int entry_##name(__VA_ARGS__)

/* The host's function behind an ENTRY. */
#define HOST(name) ((__typeof__(entry_##name) *)entry_host(&host_##name, "PMPI_" #name))

typedef void any_function(void);
any_function *entry_host(any_function *_Atomic *known, const char *name);

#endif
