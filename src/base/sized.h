/* The public structures that start with their size, and so can grow. */
#ifndef BASE_SIZED_H
#define BASE_SIZED_H

#include <strata.h>

#define END_OF(type, field) (offsetof(type, field) + sizeof(__typeof__(((type *)0)->field)))

/* The sizes in version 1.0, which is the least that a program passes. They never change. */
#define FIRST_SIZE_strata_options END_OF(strata_options, topology)
#define FIRST_SIZE_strata_host END_OF(strata_host, release)
#define FIRST_SIZE_strata_team_options END_OF(strata_team_options, settings)
#define FIRST_SIZE_strata_call END_OF(strata_call, counts)

/* A later field would hide in padding at the end, so these name each structure's last field. */
_Static_assert(sizeof(strata_options) == END_OF(strata_options, topology) &&
                   sizeof(strata_host) == END_OF(strata_host, fetch) &&
                   sizeof(strata_team_options) == END_OF(strata_team_options, settings) &&
                   sizeof(strata_call) == END_OF(strata_call, flags),
               "no public structure ends in padding");

/* Copies one from a program built with any version's header; NULL stands for all zeros. Fields
 * that the program lacks become 0, and those that this version lacks must be 0. */
#define SIZED_COPY(type, to, from) sized_copy(to, sizeof(type), from, FIRST_SIZE_##type, #type)

strata_status sized_copy(void *to, size_t size, const void *from, size_t first_size,
                         const char *name);

#endif
