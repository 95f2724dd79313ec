/* A key for each rank that has Strata, in the launcher's key store.
 *
 * No MPI message can ask a rank whether it has Strata, since one without it may take any message
 * in a wildcard receive. So each rank puts a key before the fence in the host's MPI_Init, and after
 * that fence a key that is absent will never come. */
#ifndef PRELOAD_KEYS_H
#define PRELOAD_KEYS_H

#include <stdbool.h>

/* Precedes the host's MPI_Init. */
void keys_put(void);

/* These follow it. Unless the keys can be trusted, there is no store or was no fence. */
bool keys_trusted(int own_rank);
bool keys_has(int rank);

#endif
