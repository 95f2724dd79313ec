/* strata_init: tells from the environment what started this process, and picks a host. */
#include "base/log.h"
#include "base/settings.h"
#include "base/sized.h"
#include "base/status.h"
#include "base/util.h"
#include "boot/boot.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Not SLURM_NTASKS, which a batch script has even when it runs one process. */
static const struct {
    const char *variable, *launcher;
} job_sizes[] = {
    {"PMI_SIZE", "a PMI launcher such as Hydra"},
    {"MPI_LOCALNRANKS", "Hydra"},
    {"SLURM_STEP_NUM_TASKS", "srun"},
    {"OMPI_COMM_WORLD_SIZE", "Open MPI's launcher"},
    {"MV2_COMM_WORLD_SIZE", "MVAPICH's launcher"},
    {"PALS_LOCAL_SIZE", "PALS"},
    {"FLUX_JOB_SIZE", "Flux"},
};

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
    for (size_t i = 0; i < COUNT_OF(job_sizes); i++) {
        const char *size = getenv(job_sizes[i].variable);
        if (size && strtol(size, NULL, 10) > 1)
            return FAIL(STRATA_ERR_HOST,
                        "%s started several ranks (%s=%s) but offers no PMIx: use prterun, Open "
                        "MPI's mpirun or srun --mpi=pmix, or start up by strata_init_hosted",
                        job_sizes[i].launcher, job_sizes[i].variable, size);
    }
    host->ranks = 1;
    host->allgather = allgather_alone;
    return STRATA_OK;
}

/* Start-up reads the settings too, and reports a bad one to all ranks. */
static struct boot_patience patience_of(const strata_options *options)
{
    strata_options known;
    struct settings settings;
    if (SIZED_COPY(strata_options, &known, options) != STRATA_OK ||
        settings_load(&settings, known.settings) != STRATA_OK)
        return (struct boot_patience){0};
    log_set_level(settings.log_level);
    return (struct boot_patience){settings.team.warn_after, settings.team.timeout};
}

strata_status strata_init(const strata_options *options, strata_team **world)
{
    if (!world)
        return FAIL(STRATA_ERR_ARGUMENT, "strata_init: world is NULL");
    *world = NULL;

    strata_host host = STRATA_HOST_INIT;
    TRY(pmix_is_offered() ? boot_pmix_host(patience_of(options), &host) : lone_host(&host));
    strata_status status = strata_init_hosted(&host, options, world);
    if (status != STRATA_OK && host.release)
        host.release(false, host.context);
    return status;
}
