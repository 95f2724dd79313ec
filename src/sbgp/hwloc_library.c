#include "sbgp/hwloc_library.h"

#include "base/dynamic.h"
#include "base/status.h"
#include "base/util.h"
#include "sbgp/hwloc_folder.h"

#include <dlfcn.h>

static const struct dynamic_library library = {"libhwloc.so.15", HWLOC_FOLDER};

static const struct {
    const char *name;
    size_t offset;
} functions[] = {
#define ROW(name) {"hwloc_" #name, offsetof(struct sbgp_hwloc, name)},
    SBGP_HWLOC_FUNCTIONS(ROW)
#undef ROW
};

static strata_status find_functions(struct sbgp_hwloc *hwloc, void *scope)
{
    unsigned (*version)(void);
    if (!dynamic_find(scope, "hwloc_get_api_version", &version))
        return FAIL(STRATA_ERR_RESOURCE, "cannot use hwloc: %s", strata_last_error());
    /* Another major version lays its objects out differently, under the same function names. */
    if (version() >> 16 != HWLOC_API_VERSION >> 16)
        return FAIL(STRATA_ERR_HOST, "this process has loaded hwloc %u, but Strata needs hwloc %d",
                    version() >> 16, HWLOC_API_VERSION >> 16);
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (!dynamic_find(scope, functions[i].name, (char *)hwloc + functions[i].offset))
            return FAIL(STRATA_ERR_RESOURCE, "cannot use hwloc: %s", strata_last_error());
    dynamic_find(scope, "hwloc_topology_set_components", &hwloc->topology_set_components);
    return STRATA_OK;
}

strata_status sbgp_hwloc_open(struct sbgp_hwloc *hwloc)
{
    /* A second copy's calls to its own functions would land in the program's. */
    if (dlsym(RTLD_DEFAULT, "hwloc_topology_load"))
        return find_functions(hwloc, RTLD_DEFAULT);
    hwloc->handle = dynamic_open(&library);
    if (!hwloc->handle)
        return FAIL(STRATA_ERR_RESOURCE, "hwloc is not installed, or memory is short: %s",
                    strata_last_error());
    return find_functions(hwloc, hwloc->handle);
}

void sbgp_hwloc_close(struct sbgp_hwloc *hwloc)
{
    if (hwloc->handle)
        dlclose(hwloc->handle);
}
