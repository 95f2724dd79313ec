#include "ofi/library.h"

#include "base/status.h"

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

/* From 1.18, `tcp` copies unexpected messages of any size to the heap, and corrupts its lists if a
 * connection breaks in the middle of one. So we tell it to keep none, which it only hears while it
 * loads. A libfabric that is already here may be the host's, and is left as it is. */
static strata_status load_configured(void)
{
    static const char kept[] = "FI_TCP_MAX_SAVED";
    bool configure = !getenv(kept) && !dlopen(soname, RTLD_NOLOAD | RTLD_LAZY);
    if (configure && setenv(kept, "0", 0) != 0)
        return FAIL_NO_MEMORY("libfabric's settings");
    strata_status status = load();
    if (configure)
        unsetenv(kept);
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
