#include "ofi/select/library.h"

#include "base/status.h"

#include <dlfcn.h>
#include <pthread.h>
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

    find(handle, "fi_open", &found.open_service);
    uint32_t headers = FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION);
    found.version = version() < headers ? version() : headers;
    libfabric = found;
    return STRATA_OK;
}

strata_status library_load(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    strata_status status = libfabric.version ? STRATA_OK : load();
    pthread_mutex_unlock(&lock);
    return status;
}
