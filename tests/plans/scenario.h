/* Imagined teams, and calls on them whose plans are to be proved right. */
#ifndef PLANS_SCENARIO_H
#define PLANS_SCENARIO_H

#include "engine/engine.h"
#include "support/check.h"
#include "support/dice.h"
#include "support/unit.h"

#define KIB(count) ((size_t)(count) << 10)

enum { SCENARIO_TEXT_BYTES = 512 };

enum order { ORDER_BLOCK, ORDER_ROUND_ROBIN, ORDER_SHUFFLED };

struct cluster {
    char layout[SCENARIO_TEXT_BYTES];
    char settings[SCENARIO_TEXT_BYTES]; /* such as "BUFFER_SIZE=256 GROUP_LIMIT=2" */
    enum order order;
    int switch_size;  /* if not 0, a switch takes this many nodes, and a rack two switches */
    bool odd_binding; /* some ranks are unbound, and some are near the network card */
    uint64_t seed;

    /* Filled in by cluster_open. */
    struct sbgp_job job;
    struct topology topology;
    int *members;
};

void cluster_open(struct cluster *cluster);
void cluster_close(struct cluster *cluster);

/* Opens a cluster of the default kind, with a layout written as by printf. */
__attribute__((format(printf, 2, 3))) void cluster_plain(struct cluster *cluster,
                                                         const char *format, ...);

struct scenario {
    enum family family;
    struct algorithm_choice forced;
    size_t count;   /* elements in the vector or in a block; in a v-form, the most */
    size_t element; /* 0 is 8 */
    int root;
    bool exclusive, averages, ordered, in_place, uneven;
    bool typed; /* some ranks' buffers have datatypes */
    bool counts_awaited;
    uint64_t seed; /* for a v-form's blocks, and for which buffers are typed */
    void (*tamper)(struct plan *plan, int rank, int fragment, void *context);
    void *context;
};

/* `result` is to be freed. */
strata_status scenario_run(struct cluster *cluster, const struct scenario *scenario,
                           struct sim_result *result);

/* Fails the test unless the plans are right. `result` may be NULL, and is otherwise to be freed. */
void scenario_prove(struct cluster *cluster, const struct scenario *scenario,
                    struct sim_result *result);

/* The same, but it returns false if the call is refused as too large for the buffers. */
bool scenario_prove_if_supported(struct cluster *cluster, const struct scenario *scenario);

/* Valid until the next call. */
const char *scenario_text(const struct cluster *cluster, const struct scenario *scenario);

/* Clears what the family lacks, so that a caller can choose flags blindly. */
void scenario_make_legal(struct scenario *scenario);

/* Every algorithm of a family, `auto` first. Returns how many there are. */
int algorithms_of(enum family family, enum algorithm algorithms[ALGORITHMS]);

#endif
