/* strata_init: tells from the environment what started this process, and picks a host. */
#include "base/log.h"
#include "base/settings.h"
#include "base/sized.h"
#include "base/status.h"
#include "base/util.h"
#include "boot/launcher.h"

#include <fenv.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A variable above its value for a lone process shows a job of several. Not SLURM_NTASKS, which a
 * batch script has even when it runs one process. */
static const struct {
    const char *variable;
    long alone;
    const char *launcher;
} signs_of_a_job[] = {
    {"PMI_SIZE", 1, "a PMI launcher"},
    {"MPI_LOCALNRANKS", 1, "Hydra"},
    {"SLURM_STEP_NUM_TASKS", 1, "srun"},
    {"OMPI_COMM_WORLD_SIZE", 1, "Open MPI's launcher"},
    {"MV2_COMM_WORLD_SIZE", 1, "MVAPICH's launcher"},
    {"PALS_LOCAL_SIZE", 1, "PALS"},
    {"FLUX_JOB_SIZE", 1, "Flux"},
    {"JSM_NAMESPACE_SIZE", 1, "jsrun"},
    {"HOROVOD_SIZE", 1, "horovodrun"},
    {"WORLD_SIZE", 1, "a launcher such as torchrun"},
    {"PMIX_RANK", 0, "a PMIx launcher"},
    {"PMI_RANK", 0, "a PMI launcher"},
    {"PMI_ID", 0, "a PMI launcher"},
    {"PALS_RANKID", 0, "PALS"},
    {"ALPS_APP_PE", 0, "aprun"},
};

static bool exceeds(const char *variable, long limit)
{
    const char *value = getenv(variable);
    return value && strtol(value, NULL, 10) > limit;
}

/* The variable's name ends in a protocol version. Without it PMIx would start as a singleton. */
static bool pmix_is_offered(void)
{
    static const char prefix[] = "PMIX_SERVER_URI";
    for (char **variable = environ; variable && *variable; variable++)
        if (strncmp(*variable, prefix, strlen(prefix)) == 0)
            return true;
    return false;
}

static int allgather_alone(const void *mine, void *all, size_t bytes, void *context)
{
    (void)context;
    memmove(all, mine, bytes);
    return 0;
}

/* Refuses to turn a job of N ranks into N jobs of one. */
static strata_status lone_host(strata_host *host)
{
    for (size_t i = 0; i < COUNT_OF(signs_of_a_job); i++) {
        const char *variable = signs_of_a_job[i].variable;
        if (exceeds(variable, signs_of_a_job[i].alone))
            return FAIL(
                STRATA_ERR_HOST,
                "%s started several ranks (%s=%s) but offers no PMIx and no PMI_FD: use prterun, "
                "mpirun, mpiexec or srun --mpi=pmix, or start up by strata_init_hosted",
                signs_of_a_job[i].launcher, variable, getenv(variable));
    }
    host->ranks = 1;
    host->allgather = allgather_alone;
    return STRATA_OK;
}

/* Start-up reads the settings too, and reports a bad one to all ranks. */
static struct fence_limits limits_of(const strata_options *options)
{
    strata_options known;
    struct settings settings;
    if (SIZED_COPY(strata_options, &known, options) != STRATA_OK ||
        settings_load(&settings, known.settings) != STRATA_OK)
        return (struct fence_limits){0};
    log_set_level(settings.log_level);
    return (struct fence_limits){settings.team.warn_after, settings.team.timeout};
}

static strata_status find_host(const strata_options *options, strata_host *host)
{
    if (pmix_is_offered())
        return launcher_host(&pmix_launcher, limits_of(options), host);
    if (getenv("PMI_FD") && exceeds("PMI_SIZE", 1))
        return launcher_host(&pmi1_launcher, limits_of(options), host);
    return lone_host(host);
}

strata_status strata_init(const strata_options *options, strata_team **world)
{
    if (!world)
        return FAIL(STRATA_ERR_ARGUMENT, "strata_init: world is NULL");
    *world = NULL;

    /* PMIx loads libraries that raise floating-point exceptions, which the program may trap. */
    fenv_t program;
    strata_host host = STRATA_HOST_INIT;
    feholdexcept(&program);
    strata_status status = find_host(options, &host);
    fesetenv(&program);
    if (status == STRATA_OK)
        status = strata_init_hosted(&host, options, world);
    if (status != STRATA_OK && host.release)
        host.release(false, host.context);
    return status;
}
