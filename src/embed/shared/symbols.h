/* Finds the MPI library and its symbols, whatever its name and however it was loaded.
 * Each function gives NULL if there is no such symbol. */
#ifndef EMBED_SYMBOLS_H
#define EMBED_SYMBOLS_H

#include <stdbool.h>

typedef void any_function(void);

/* The MPI library's own definition, past Strata and every tool. */
any_function *symbol_of_host(const char *name);

/* A variable of the MPI library, or the program's copy of it if the linker made one. */
void *symbol_of_variable(const char *name);

/* The definition that the program would reach if this library were not loaded. */
any_function *symbol_after_us(const char *name);

/* The definition in the library that holds an address or a function, or in one that it needs. */
any_function *symbol_near(const void *address, const char *name);
any_function *symbol_beside(any_function *function, const char *name);

bool symbols_share_library(any_function *one, any_function *other);

#endif
