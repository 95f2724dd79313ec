/* What Linux says about this process: whom it can share memory with, and which CPUs it gets. */
#ifndef SBGP_PROCESS_H
#define SBGP_PROCESS_H

#include "sbgp/locality.h"

enum { SBGP_FULL_HOST_NAME_BYTES = 256 };

/* Fills in a record's host and kernel, and gives the host's name. Ranks can share memory if they
 * have the same kernel, host name, network namespace and user id. */
strata_status sbgp_process_identify(struct sbgp_locality *record,
                                    char host_name[SBGP_FULL_HOST_NAME_BYTES]);

/* The CPUs that this thread really gets, whatever the overrides say. */
struct sbgp_cpus sbgp_process_cpus(void);

/* Fills in quotas that are zero, from /proc and /sys under the folder `root`. */
void sbgp_process_quotas(const char *root, struct sbgp_quota quotas[SBGP_QUOTAS]);

/* Reads the start of a file of /proc or /sys as a string, and says whether there was any. */
bool sbgp_read_small_file(const char *path, char *text, size_t capacity);

/* CPUs are added in rising order. */
static inline void sbgp_cpus_add(struct sbgp_cpus *cpus, int cpu)
{
    if (cpus->count++ == 0)
        cpus->first = (uint16_t)cpu;
    cpus->last = (uint16_t)cpu;
    cpus->folded |= UINT64_C(1) << cpu % 64;
}

#endif
