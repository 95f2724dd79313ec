#include "ofi/library.h"

#include "base/status.h"
#include "base/util.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

struct library libfabric;

static const char soname[] = "libfabric.so.1";

static bool find(void *handle, const char *name, void *function)
{
    void *symbol = dlsym(handle, name);
    memcpy(function, &symbol, sizeof symbol);
    return symbol != NULL;
}

static strata_status load(void)
{
    struct library found;
    uint32_t (*version)(void);
    void *handle = dlopen(soname, RTLD_NOW | RTLD_LOCAL);
    if (!handle || !find(handle, "fi_version", &version) ||
        !find(handle, "fi_getinfo", &found.getinfo) ||
        !find(handle, "fi_dupinfo", &found.dupinfo) ||
        !find(handle, "fi_freeinfo", &found.freeinfo) ||
        !find(handle, "fi_fabric", &found.fabric) || !find(handle, "fi_strerror", &found.strerror))
        return FAIL(STRATA_ERR_NETWORK, "a job across nodes needs libfabric: %s", dlerror());

    uint32_t headers = FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION);
    found.version = version() < headers ? version() : headers;

    /* The first query loads the providers, and whatever they depend on. */
    struct fi_info *providers = NULL;
    if (found.getinfo(found.version, NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &providers) == 0)
        found.freeinfo(providers);
    libfabric = found;
    return STRATA_OK;
}

/* The TCP providers mishandle the unexpected messages that they keep: `net` drops them when their
 * sender exits, and `tcp` corrupts its lists if a connection breaks in the middle of one. So we
 * tell them to keep none, which they only hear while they load. A libfabric that is already here
 * may be the host's, and is left as it is. */
static strata_status load_configured(void)
{
    static const char *const limits[] = {"FI_NET_MAX_SAVED", "FI_TCP_MAX_SAVED"};
    bool ours[COUNT_OF(limits)];
    bool first = !dlopen(soname, RTLD_NOLOAD | RTLD_LAZY);
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        ours[i] = first && !getenv(limits[i]) && setenv(limits[i], "0", 0) == 0;
    strata_status status = load();
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (ours[i])
            unsetenv(limits[i]);
    return status;
}

/* The PSM libraries take over SIGINT, SIGTERM and the crash signals merely by being loaded. */
static strata_status load_keeping_handlers(void)
{
    enum { STANDARD_SIGNALS = 32 };
    struct sigaction before[STANDARD_SIGNALS] = {0};
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        sigaction(number, NULL, &before[number]);
    strata_status status = load_configured();
    for (int number = 1; number < STANDARD_SIGNALS; number++) {
        struct sigaction after;
        if (sigaction(number, NULL, &after) == 0 && after.sa_handler != before[number].sa_handler)
            sigaction(number, &before[number], NULL);
    }
    return status;
}

strata_status library_load(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    strata_status status = libfabric.version ? STRATA_OK : load_keeping_handlers();
    pthread_mutex_unlock(&lock);
    return status;
}
