/* A job that starts by strata_init, and checks a sum across its ranks.
 *
 *   boot_job RANKS [STEP...]
 *   init, finalize, sum     the default is these three, as "init sum finalize"
 *   offline                 libfabric is not loaded, and no socket listens
 *   guest                   as init, with floating-point traps on; it must change nothing
 *   extra-barrier, dawdle   rank 0 makes a barrier alone; rank 1 is away for 2.5 s
 *   give-up                 as finalize, which may fail
 *   mpi-init, mpi-finalize, mpi-sum   if built with MPI */
#include "support/check.h"

#include <dlfcn.h>
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#ifdef WITH_MPI
#include <mpi.h>
#endif

static strata_team *world;
static int ranks;

static void sum(void)
{
    enum { COUNT = 50000 };
    static int32_t values[COUNT];
    CHECK_EQUAL(strata_team_size(world), ranks);
    for (int i = 0; i < COUNT; i++)
        values[i] = strata_team_rank(world) + 1 + i;
    CHECK_OK(strata_allreduce(world, STRATA_IN_PLACE, values, COUNT, STRATA_INT32, STRATA_SUM));
    for (int i = 0; i < COUNT; i++)
        CHECK_EQUAL(values[i], ranks * (ranks + 1) / 2 + ranks * i);
    if (strata_team_rank(world) == 0)
        printf("summed %d ranks on %d nodes\n", ranks, strata_team_nodes(world));
    fflush(stdout);
}

static void check_offline(void)
{
    CHECK(!dlopen("libfabric.so.1", RTLD_NOLOAD | RTLD_LAZY));
    for (int descriptor = 3; descriptor < 1024; descriptor++) {
        int listens = 0;
        struct sockaddr_storage name = {0};
        getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
        getsockname(descriptor, (struct sockaddr *)&name, &(socklen_t){sizeof name});
        CHECK(!listens || name.ss_family == AF_UNIX);
    }
}

static size_t environment_bytes(void)
{
    size_t bytes = 0;
    for (char **variable = environ; *variable; variable++)
        bytes += strlen(*variable) + 1;
    return bytes;
}

static void init_as_guest(void)
{
    size_t bytes = environment_bytes();
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    int traps = fegetexcept();
    CHECK(!dlopen("libpmix.so.2", RTLD_NOLOAD | RTLD_LAZY));
    CHECK_OK(strata_init(NULL, &world));
    CHECK_EQUAL(fegetexcept(), traps);
    /* PMIx keeps its own hwloc, and sets variables of its own. */
    if (!getenv("PMIX_RANK")) {
        CHECK(!dlopen("libhwloc.so.15", RTLD_NOLOAD | RTLD_LAZY));
        CHECK_EQUAL(environment_bytes(), bytes);
    }
}

static void mpi_step(const char *step)
{
#ifdef WITH_MPI
    int total = 1;
    if (strcmp(step, "mpi-init") == 0) {
        CHECK_EQUAL(MPI_Init(NULL, NULL), MPI_SUCCESS);
    } else if (strcmp(step, "mpi-finalize") == 0) {
        CHECK_EQUAL(MPI_Finalize(), MPI_SUCCESS);
    } else {
        CHECK(strcmp(step, "mpi-sum") == 0);
        MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        CHECK_EQUAL(total, ranks);
    }
#else
    CHECK_FAIL("no such step: %s", step);
#endif
}

static void take(const char *step)
{
    check_doing("%s", step);
    if (strcmp(step, "init") == 0)
        CHECK_OK(strata_init(NULL, &world));
    else if (strcmp(step, "guest") == 0)
        init_as_guest();
    else if (strcmp(step, "finalize") == 0)
        CHECK_OK(strata_finalize(world));
    else if (strcmp(step, "give-up") == 0)
        printf("finalize: %s\n", strata_status_name(strata_finalize(world)));
    else if (strcmp(step, "extra-barrier") == 0)
        printf("barrier: %s\n",
               strata_team_rank(world) ? "none" : strata_status_name(strata_barrier(world)));
    else if (strcmp(step, "dawdle") == 0)
        usleep(strata_team_rank(world) == 1 ? 2500000 : 0);
    else if (strcmp(step, "sum") == 0)
        sum();
    else if (strcmp(step, "offline") == 0)
        check_offline();
    else
        mpi_step(step);
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    ranks = (int)strtol(argv[1], NULL, 10);
    CHECK_STATUS(strata_init(NULL, NULL), STRATA_ERR_ARGUMENT);
    for (int i = 2; i < argc; i++)
        take(argv[i]);
    if (argc == 2) {
        take("init");
        take("sum");
        take("finalize");
    }
    return 0;
}
