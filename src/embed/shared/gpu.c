#include "shared/gpu.h"

#include "shared/world.h"

#include <glob.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

/* Plug-ins of hwloc and UCX load some runtimes on any machine, so those count only beside a device.
 * CUDA makes its device files on first use, and their absence proves nothing. */
static const struct {
    const char *library, *devices;
} runtimes[] = {
    {"libcuda.so", NULL},
    {"libcudart", NULL},
    {"libamdhip64", "/dev/kfd"},
    {"libhsa-runtime64", "/dev/kfd"},
    {"libze_loader", "/dev/dri/renderD*"},
};

static bool has_device(const char *pattern)
{
    glob_t found = {0};
    int result = glob(pattern, GLOB_NOSORT, NULL, &found);
    globfree(&found);
    /* Under WSL, one device stands for every GPU. */
    return result != GLOB_NOMATCH || access("/dev/dxg", F_OK) == 0;
}

static int find_runtime(struct dl_phdr_info *library, size_t size, void *found)
{
    const char *slash = strrchr(library->dlpi_name, '/');
    const char *name = slash ? slash + 1 : library->dlpi_name;
    (void)size;
    for (size_t i = 0; i < sizeof runtimes / sizeof *runtimes; i++)
        if (strncmp(name, runtimes[i].library, strlen(runtimes[i].library)) == 0 &&
            (!runtimes[i].devices || has_device(runtimes[i].devices))) {
            *(const char **)found = name;
            return 1;
        }
    return 0;
}

const char *embed_gpu_runtime(void)
{
    const char *found = NULL;
    if (!embed_switched_on("STRATA_IGNORE_GPU"))
        dl_iterate_phdr(find_runtime, (void *)&found);
    return found;
}
