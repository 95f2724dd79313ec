/* Libraries that are loaded at run time. Linking one would put our copy ahead of the copy that the
 * program's MPI brings under the same name. */
#ifndef BASE_DYNAMIC_H
#define BASE_DYNAMIC_H

#include <strata.h>

struct dynamic_library {
    const char *soname;
    const char *folder; /* where it was when Strata was built */
};

/* Gives the copy that the process has, or else loads one whose symbols stay private. On failure it
 * returns NULL and sets the last error. */
void *dynamic_open(const struct dynamic_library *library);

/* Sets the function pointer at `function`, and says whether the library has that name. */
bool dynamic_find(void *handle, const char *name, void *function);

#endif
