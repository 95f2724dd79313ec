#include "preload/entries.h"

#include <stdio.h>

any_function *_Atomic entry_hosts[ENTRIES];

const char *entry_name(enum entry entry)
{
#define EACH(name, ...) "P" #name,
    static const char *const names[ENTRIES] = {EACH_COLLECTIVE OTHER_ENTRIES(EACH)};
    return names[entry];
}

/* MPI_SUCCESS is 0 in every ABI, and no other code is shared. */
int entry_missing(void)
{
    fputs("strata: the program called an MPI function that no loaded library has\n", stderr);
    return 1;
}

any_function *entry_find_host(enum entry entry)
{
    const char *name = entry_name(entry);
    any_function *function = symbol_after_us(name);
    /* The serial stand-ins for MPI that some programs use have no profiling names. */
    if (!function)
        function = symbol_after_us(name + 1);
    if (!function)
        function = (any_function *)entry_missing;
    atomic_store_explicit(&entry_hosts[entry], function, memory_order_relaxed);
    return function;
}
