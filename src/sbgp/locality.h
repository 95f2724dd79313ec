/* Where each rank is: the records that ranks exchange at start-up. */
#ifndef SBGP_LOCALITY_H
#define SBGP_LOCALITY_H

#include "base/settings.h"

enum { SBGP_HOST_NAME_BYTES = 48 };

/* One rank's record. It holds no pointer and no uninitialised byte. */
struct sbgp_locality {
    uint64_t host; /* equal for ranks that can open each other's /proc/PID/fd */
    uint64_t node; /* equal for ranks that are to share memory, after the overrides */
    char host_name[SBGP_HOST_NAME_BYTES];
};

/* All ranks' records, by world rank, and what is needed to read them. */
struct sbgp_job {
    int ranks;
    struct sbgp_locality *localities;
    uint64_t placement_hash; /* of the placement's meaning; 0 if there is none */
};

/* Start-up has three steps. sbgp_job_open reads the overrides and allocates `localities`; after
 * that sbgp_job_close is due, as it is harmless on a zeroed job. */
strata_status sbgp_job_open(struct sbgp_job *job, int ranks, const struct settings *settings,
                            const char *placement_text);

/* Second, each rank finds its own record. `topology` may be NULL. */
strata_status sbgp_locate(const struct sbgp_job *job, int rank, struct hwloc_topology *topology,
                          struct sbgp_locality *mine);

/* Third, with `localities` gathered, every rank completes and checks them, with the same outcome.
 */
strata_status sbgp_job_settle(struct sbgp_job *job);

/* A job that does not exist, for the tools and tests: "2x30" is nodes x ranks, "8x2x64" is
 * nodes x sockets x cores, and "3+2+1" lists the ranks of each node. */
strata_status sbgp_job_imagine(struct sbgp_job *job, const char *layout,
                               const struct settings *settings);

void sbgp_job_close(struct sbgp_job *job);

/* Whether more ranks compete for this rank's CPUs than there are CPUs, virtual nodes, containers
 * and CPU quotas notwithstanding. */
bool sbgp_crowded(const struct sbgp_job *job, int rank);

/* Sets *object to a value that ranks have in common exactly when they share one object of a
 * level. An unknown level is STRATA_ERR_ARGUMENT on every rank. */
strata_status sbgp_object_of(const struct sbgp_job *job, int rank, const char *level,
                             uint64_t *object);

/* Checks a value of STRATA_LEVELS. */
strata_status sbgp_check_levels(const char *levels);

#endif
