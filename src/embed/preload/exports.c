/* The exported MPI_ and PMPI_ functions. Each jumps through a pointer that its first call sets.
 *
 * Fortran bindings call either name, so both lead to Strata. A profiling tool that is loaded first
 * takes MPI_name and calls our PMPI_name. For one that is loaded later, our MPI_name jumps to the
 * tool's, which then does the same. */
#include "preload/entries.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

/* ---- Where a call goes -------------------------------------------------------------------- */

struct abi {
    const char *name;
    abi_function *serve; /* NULL if it was not built */
};

static bool has_standard_abi(void)
{
    int (*version)(int *, int *) = (int (*)(int *, int *))symbol_of_host("PMPI_Abi_get_version");
    int major = 0, minor;
    return version && version(&major, &minor) == 0 && major == 1;
}

/* A library of the standard ABI may hold its own ABI's symbols too, so that is asked first. */
static struct abi host_abi(void)
{
    if (has_standard_abi())
        return (struct abi){"the standard ABI", preload_standard};
    if (symbol_of_host("ompi_mpi_comm_world"))
        return (struct abi){"Open MPI's ABI", IF_OPENMPI};
    if (symbol_of_host("MPIR_Dup_fn"))
        return (struct abi){"MPICH's ABI", IF_MPICH};
    return (struct abi){"an unknown ABI", NULL};
}

/* For when MPI cannot be asked for the rank. */
static bool launched_first(void)
{
    const char *rank = getenv("PMIX_RANK");
    if (!rank)
        rank = getenv("PMI_RANK");
    return !rank || strcmp(rank, "0") == 0;
}

static atomic_bool saw_init;

static any_function *route_pmpi(enum entry entry)
{
    struct abi abi = host_abi();
    if (entry == ENTRY_MPI_Init || entry == ENTRY_MPI_Init_thread) {
        saw_init = true;
        if (symbol_of_host(entry_name(entry)) && !abi.serve && launched_first())
            fprintf(stderr,
                    "strata: leaving all collectives to the host: this program's MPI has %s, "
                    "for which Strata was not built\n",
                    abi.name);
    }
    return abi.serve ? abi.serve(entry) : entry_host(entry);
}

/* A library that defines both names never calls ours, and so stands for the host. */
static any_function *route_mpi(enum entry entry)
{
    const char *name = entry_name(entry);
    any_function *next = symbol_after_us(name + 1);
    bool tool = next && next != symbol_of_host(name + 1) &&
                !symbols_share_library(next, symbol_after_us(name));
    return tool ? next : route_pmpi(entry);
}

/* Nothing of this library runs in such a program until it ends. MPI_Initialized has one form in
 * every ABI, and may be called after MPI_Finalize. */
__attribute__((destructor)) static void say_if_bypassed(void)
{
    int started = 0;
    bool in_job = getenv("PMIX_RANK") || getenv("PMI_RANK");
    if (saw_init || !in_job || !launched_first())
        return;
    int (*initialized)(int *) = (int (*)(int *))symbol_of_host("PMPI_Initialized");
    if (initialized && initialized(&started) == 0 && started)
        fputs("strata: served no collective: MPI_Init went straight to the host; if a tool wraps "
              "it, put that tool before Strata in LD_PRELOAD\n",
              stderr);
}

/* AddressSanitizer refuses to start after a preloaded library, in case that has a malloc. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
EXPORTED const char *__asan_default_options(void);
__attribute__((no_sanitize_address)) const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* ---- The functions ------------------------------------------------------------------------ */

/* A handle is an int in MPICH's ABI and an address in the others. Either travels in a whole
 * register or stack word, as every other argument does, so a word passes it on unharmed. */
typedef void *word;
typedef word MPI_Comm, MPI_Datatype, MPI_Op;
typedef int64_t MPI_Count;
typedef intptr_t MPI_Aint;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define JUMP(name, entry, route, parameters, arguments)                                            \
    EXPORTED int name parameters;                                                                  \
    static __typeof__(name) first_##name, *_Atomic target_##name = first_##name;                   \
    int name parameters                                                                            \
    {                                                                                              \
        return atomic_load_explicit(&target_##name, memory_order_relaxed) arguments;               \
    }                                                                                              \
    __attribute__((cold)) static int first_##name parameters                                       \
    {                                                                                              \
        __typeof__(name) *target = (__typeof__(name) *)route(entry);                               \
        target_##name = target;                                                                    \
        return target arguments;                                                                   \
    }
// NOLINTEND(bugprone-macro-parentheses)

#define EXPORT(name, parameters, arguments)                                                        \
    JUMP(name, ENTRY_##name, route_mpi, parameters, arguments)                                     \
    JUMP(P##name, ENTRY_##name, route_pmpi, parameters, arguments)

#define BLOCKING(name, collective, SIGNATURE, C, D)                                                \
    EXPORT(name, (SIGNATURE(AS_PARAMETER, C, D)), (SIGNATURE(AS_ARGUMENT, C, D)))
#define NONBLOCKING(name, collective, SIGNATURE, C, D)                                             \
    EXPORT(name, (SIGNATURE(AS_PARAMETER, C, D), word request),                                    \
           (SIGNATURE(AS_ARGUMENT, C, D), request))
#define PERSISTENT(name, collective, SIGNATURE, C, D)                                              \
    EXPORT(name, (SIGNATURE(AS_PARAMETER, C, D), word info, word request),                         \
           (SIGNATURE(AS_ARGUMENT, C, D), info, request))
#define PLAIN(...) PLAIN_FORMS(BLOCKING, NONBLOCKING, PERSISTENT, __VA_ARGS__)
#define LARGE(...) LARGE_FORMS(BLOCKING, NONBLOCKING, PERSISTENT, __VA_ARGS__)

EMBED_COLLECTIVES(PLAIN)
EMBED_COUNTED_COLLECTIVES(LARGE)

// NOLINTBEGIN(bugprone-macro-parentheses)
#define LIST_1(type) type a
#define LIST_2(type) LIST_1(type), type b
#define LIST_3(type) LIST_2(type), type c
#define LIST_4(type) LIST_3(type), type d
#define LIST_5(type) LIST_4(type), type e
#define LIST_6(type) LIST_5(type), type f
#define LIST_9(type) LIST_6(type), type g, type h, type i
#define LIST_10(type) LIST_9(type), type j
// NOLINTEND(bugprone-macro-parentheses)
#define OTHER(name, count) EXPORT(name, (LIST_##count(word)), (LIST_##count()))

OTHER_ENTRIES(OTHER)
