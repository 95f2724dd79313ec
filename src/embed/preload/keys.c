#include "preload/keys.h"

#include "shared/symbols.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define KEY "strata-present"

/* ---- Hydra, the launcher of MPICH and Intel MPI: lines of PMI-1 on a socket --------------- */

enum { LINE_BYTES = 1024 };

static struct {
    int socket;
    char store[LINE_BYTES / 2];
} hydra;

static bool hydra_ask(const char *question, char answer[LINE_BYTES])
{
    size_t length = strlen(question), used = 0;
    if (send(hydra.socket, question, length, MSG_NOSIGNAL) != (ssize_t)length)
        return false;
    while (!used || answer[used - 1] != '\n') {
        ssize_t got = recv(hydra.socket, answer + used, LINE_BYTES - 1 - used, 0);
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        used += got > 0 ? (size_t)got : 0;
    }
    answer[used] = '\0';
    return true;
}

static bool hydra_command(const char *command, long rank, const char *more)
{
    char line[LINE_BYTES];
    snprintf(line, sizeof line, "cmd=%s kvsname=%s key=" KEY "-%ld%s\n", command, hydra.store, rank,
             more);
    return hydra_ask(line, line) && strstr(line, " rc=0");
}

static long number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : -1;
}

/* Hydra forgets what was put before a node's first `init`, and does not mind a second one. Slurm
 * sets PMI_FD too, but its server does mind. */
static bool hydra_put(void)
{
    char line[LINE_BYTES];
    if (number_in("MPI_LOCALNRANKS") < 1 || number_in("PMI_FD") < 0 ||
        getenv("MPIR_CVAR_PMI_VERSION") || getenv("MPIR_CVAR_INIT_SKIP_PMI_BARRIER"))
        return false;
    hydra.socket = (int)number_in("PMI_FD");
    if (!hydra_ask("cmd=init pmi_version=1 pmi_subversion=1\n", line))
        return false;
    const char *name = hydra_ask("cmd=get_my_kvsname\n", line) ? strstr(line, " kvsname=") : NULL;
    return name && sscanf(name, " kvsname=%511s", hydra.store) == 1 &&
           hydra_command("put", number_in("PMI_RANK"), " value=1");
}

/* ---- PMIx, under Open MPI: the host's own library and connection -------------------------- */

static enum { NO_STORE, IN_HYDRA, FOR_PMIX, IN_PMIX } key;

#ifdef HAVE_PMIX
#include <pmix.h>

static __typeof__(PMIx_Get) *pmix_get;

/* Open MPI 5 does not start if PMIx_Init has been called already, so the key goes in when the host
 * commits its own. A process may hold several copies of PMIx, and this finds the caller's. */
__attribute__((visibility("default"))) pmix_status_t PMIx_Commit(void)
{
    any_function *commit = symbol_near(__builtin_return_address(0), "PMIx_Commit");
    if (!commit)
        commit = symbol_after_us("PMIx_Commit");
    if (!commit)
        return PMIX_ERR_NOT_SUPPORTED;
    if (key == FOR_PMIX) {
        __typeof__(PMIx_Put) *put = (__typeof__(put))symbol_beside(commit, "PMIx_Put");
        pmix_key_t name = KEY;
        pmix_get = (__typeof__(pmix_get))symbol_beside(commit, "PMIx_Get");
        if (put && pmix_get &&
            !put(PMIX_GLOBAL, name, &(pmix_value_t){.type = PMIX_BOOL, .data.flag = true}))
            key = IN_PMIX;
    }
    return ((__typeof__(PMIx_Commit) *)commit)();
}

/* `directive` is NULL or a switch to set. */
static bool pmix_finds(int rank, const char *directive)
{
    const char *job = getenv("PMIX_NAMESPACE");
    pmix_proc_t process = {.rank = (pmix_rank_t)rank};
    pmix_info_t info[] = {{.key = PMIX_TIMEOUT, .value = {.type = PMIX_INT, .data.integer = 2}},
                          {.value = {.type = PMIX_BOOL, .data.flag = true}}};
    pmix_key_t name = KEY;
    pmix_value_t *value = NULL;
    snprintf(process.nspace, sizeof process.nspace, "%s", job ? job : "");
    snprintf(info[1].key, sizeof info[1].key, "%s", directive ? directive : "");
    bool found = pmix_get(&process, name, info, directive ? 2 : 1, &value) == PMIX_SUCCESS;
    free(value);
    return found;
}

/* After the fence, PMIx 4 has every key in the process and PMIx 5 in the node's server, and both
 * say at once that one is absent. In case a version has neither, that is checked once by a plain
 * get, which finds any key but must time out on an absent one. */
static bool pmix_has(int rank)
{
    static bool checked;
    if (pmix_finds(rank, PMIX_OPTIONAL) || pmix_finds(rank, "pmix.get.refresh"))
        return true;
    checked = checked || !pmix_finds(rank, NULL);
    return !checked;
}
#else
#define pmix_has(rank) false
#endif

static bool open_mpi_flag(const char *name, bool wanted)
{
    const bool *flag = symbol_of_variable(name);
    return flag && *flag == wanted;
}

/* ---- Either ------------------------------------------------------------------------------- */

void keys_put(void)
{
    if (symbol_of_host("opal_progress"))
        key = FOR_PMIX;
    else if (hydra_put())
        key = IN_HYDRA;
}

bool keys_trusted(int own_rank)
{
    bool fenced =
        key == IN_HYDRA || (key == IN_PMIX && open_mpi_flag("opal_pmix_base_async_modex", false) &&
                            open_mpi_flag("opal_pmix_collect_all_data", true));
    return fenced && keys_has(own_rank);
}

bool keys_has(int rank)
{
    return key == IN_HYDRA ? hydra_command("get", rank, "") : pmix_has(rank);
}
