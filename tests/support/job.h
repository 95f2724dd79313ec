/* Jobs of forked processes that start through strata_init_hosted, with no launcher.
 *
 *     static void meet(struct rank *self) { CHECK_OK(strata_barrier(self->world)); }
 *     static void test_meet(void **state) { RUN_JOB(meet, .layout = "3+2"); }
 */
#ifndef SUPPORT_JOB_H
#define SUPPORT_JOB_H

#include "check.h"

#include <sys/types.h>

enum { JOB_MAX_RANKS = 256, JOB_SHARED_BYTES = 1 << 16 };

#define SETTINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct job {
    int ranks;                   /* 0: as many as the layout has */
    const char *layout;          /* virtual nodes, such as "2x3" or "3+2+1" */
    const char *placement;       /* the text of a placement file */
    const char *synthetic;       /* the machine, for HWLOC_SYNTHETIC */
    const char *const *settings; /* such as SETTINGS("BANKS=1", "DEPTH=2") */
    bool threads;
    bool manual;    /* the function calls strata_init_hosted and strata_finalize itself */
    uint64_t dying; /* a bit for each rank that is to end by SIGKILL */
    double seconds; /* until the job counts as hung; 0 is 60 */
    void *context;  /* each rank sees its own copy of what this points to */
    void *shared;   /* `shared_bytes` that all ranks share, copied back here when the job ends */
    size_t shared_bytes;
};

struct rank {
    int rank, ranks;
    strata_team *world; /* finalized after the function, unless that sets it to NULL */
    void *context;
    void *shared; /* JOB_SHARED_BYTES, zero past the job's `shared_bytes` */
    strata_host host;
    strata_options options;
};

typedef void rank_fn(struct rank *self);

/* Runs `function` on every rank. When one fails, the rest are killed and the cause is printed. */
bool job_succeeds(const struct job *job, rank_fn *function);

void job_describe(const struct job *job);

/* For cmocka tests. The arguments after the function are fields of struct job. */
#define RUN_JOB(function, ...) assert_true(job_succeeds(&(struct job){__VA_ARGS__}, function))

/* Sleeps, outside Strata, until every rank has come or ended. Says whether all came. */
bool rank_barrier(const struct rank *self);

pid_t rank_pid(int rank);

#endif
