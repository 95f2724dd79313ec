#include "base/dynamic.h"

#include "base/status.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *dynamic_open(const struct dynamic_library *library)
{
    /* An hwloc with Level Zero sets this merely by being loaded, and PMIx loads hwloc too. */
    static const char sysman[] = "ZES_ENABLE_SYSMAN";
    bool was_set = getenv(sysman) != NULL;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", library->folder, library->soname);
    void *handle = dlopen(library->soname, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        status_explain("cannot load %s: %s", library->soname, dlerror());
    if (!was_set && getenv(sysman))
        unsetenv(sysman);
    return handle;
}

bool dynamic_find(void *handle, const char *name, void *function)
{
    void *symbol = dlsym(handle, name);
    memcpy(function, &symbol, sizeof symbol);
    if (!symbol)
        status_explain("the function %s is missing", name);
    return symbol != NULL;
}
