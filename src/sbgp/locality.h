/* Where each rank is: the records that ranks exchange at start-up. */
#ifndef SBGP_LOCALITY_H
#define SBGP_LOCALITY_H

#include "base/settings.h"
#include "sbgp/level.h"

enum { SBGP_HOST_NAME_BYTES = 52, SBGP_CARD_NAMES_BYTES = 512, SBGP_MAX_RANKS = 1 << 22 };

/* An object of a node, known by its CPUs. Since objects nest, the lowest CPU and the number of them
 * identify one, and of two that hold a rank the larger is the outer. */
struct sbgp_object {
    uint16_t first_cpu;
    uint16_t cpus; /* 0 if the rank is not bound inside one object of the level */
};

/* A summary of the CPUs that a rank may run on; all zero if unknown. */
struct sbgp_cpus {
    uint64_t folded; /* bit cpu % 64 for each */
    uint16_t first, last;
    uint32_t count;
};

/* The CPU time that the processes of a control group get between them; all zero for no limit. */
struct sbgp_quota {
    uint32_t group;
    uint32_t thousandths; /* of a CPU */
};

/* The bytes of the data caches above one CPU; 0 if unknown. */
struct sbgp_caches {
    uint32_t l1, l2, l3;
};

/* Groups nest. The outermost quota may be loose for one rank, yet too tight for all its ranks. */
enum { SBGP_TIGHTEST_QUOTA, SBGP_OUTERMOST_QUOTA, SBGP_QUOTAS };

enum {
    SBGP_BOUND = 1,        /* to less than its whole node, really or by an override */
    SBGP_NEAR_NETWORK = 2, /* bound next to the network card */
    SBGP_PROVISIONAL = 4,  /* placed before it knew which ranks share its node */
};

/* One rank's record. It holds no pointer and no uninitialised byte. */
struct sbgp_locality {
    uint64_t host;   /* equal for ranks that can share memory: see sbgp_process_identify */
    uint64_t node;   /* equal for ranks that are to share memory, after the overrides */
    uint64_t kernel; /* equal for ranks on one running kernel, and so on the same real CPUs */
    struct sbgp_cpus cpus;
    struct sbgp_quota quotas[SBGP_QUOTAS];
    uint32_t overrides; /* a hash of the layout and the placement that it was made under */
    int32_t uplink;     /* the node's switch or rack, among the placement's places; or -1 */
    uint32_t flags;
    struct sbgp_caches caches;
    struct sbgp_object objects[SBGP_HARDWARE_LEVELS];
    char host_name[SBGP_HOST_NAME_BYTES];
};

/* All ranks' records, by world rank, and what is needed to read them. */
struct sbgp_job {
    int ranks;
    struct sbgp_locality *localities; /* the caller's memory, unless the job is imagined */
    struct sbgp_caches caches; /* of each level the smallest in the job, or a usual size; never 0 */
    bool locate_again;         /* see sbgp_job_settle */
    bool imagined;
    struct sbgp_tree_table *tree_table; /* or NULL; see tree.h */

    struct sbgp_layout *layout;       /* or NULL */
    struct sbgp_placement *placement; /* or NULL */
    uint32_t overrides;
    char interface[SETTING_TEXT_BYTES];
};

/* Start-up has three steps. sbgp_job_open reads the overrides; after that
 * sbgp_job_close is due, as it is harmless on a zeroed job. */
strata_status sbgp_job_open(struct sbgp_job *job, int ranks, const struct settings *settings,
                            const char *placement_text);

/* Second, each rank finds its own record, and the names of the RDMA cards near it, with blanks
 * between them. `topology` may be NULL. */
strata_status sbgp_locate(const struct sbgp_job *job, int rank, struct hwloc_topology *topology,
                          struct sbgp_locality *mine, char near_cards[SBGP_CARD_NAMES_BYTES]);

/* Third, with `localities` gathered, every rank completes and checks them, with the same outcome.
 * It sets `locate_again` if ranks are to be spread over a machine that hwloc was told about, for
 * which each must know its neighbours. Then the second and third steps are due once more. */
strata_status sbgp_job_settle(struct sbgp_job *job);

/* A job that does not exist, for the tools and tests: "2x30" is nodes x ranks, "8x2x64" is
 * nodes x sockets x cores, and "3+2+1" lists the ranks of each node. Without sockets in the
 * layout, a node is the machine of HWLOC_SYNTHETIC or HWLOC_XMLFILE, or else has a core for each
 * rank. sbgp_job_close is due even after a failure. */
strata_status sbgp_job_imagine(struct sbgp_job *job, const char *layout,
                               const struct settings *settings);

/* The same, but for that last case, where each node is like this machine. */
strata_status sbgp_job_imagine_here(struct sbgp_job *job, const char *layout,
                                    const struct settings *settings);

void sbgp_job_close(struct sbgp_job *job);

/* Whether more ranks compete for this rank's CPUs than there are CPUs, virtual nodes, containers
 * and CPU quotas notwithstanding. */
bool sbgp_crowded(const struct sbgp_job *job, int rank);

/* Whether two ranks are on one machine, under one host name, and yet cannot share memory. */
bool sbgp_are_kept_apart(const struct sbgp_locality *a, const struct sbgp_locality *b);

/* Sets *object to a value that ranks have in common exactly when they share one object of a
 * level. An unknown level is STRATA_ERR_ARGUMENT on every rank. */
strata_status sbgp_object_of(const struct sbgp_job *job, int rank, const char *level,
                             uint64_t *object);

#endif
