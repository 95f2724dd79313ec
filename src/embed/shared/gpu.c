#include "shared/gpu.h"

#include "shared/job.h"

#include <errno.h>
#include <glob.h>
#include <link.h>
#include <string.h>
#include <sys/uio.h>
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

static bool ignored;
atomic_bool embed_late_gpu;

static const char *loaded_runtime(void)
{
    const char *found = NULL;
    if (!ignored)
        dl_iterate_phdr(find_runtime, (void *)&found);
    return found;
}

const char *embed_gpu_start(bool ignore)
{
    ignored = ignore;
    return loaded_runtime();
}

static int count_loads(struct dl_phdr_info *library, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = library->dlpi_adds;
    return 1;
}

void embed_gpu_look_again(void)
{
    static atomic_ullong seen;
    unsigned long long loads = 0;
    dl_iterate_phdr(count_loads, &loads);
    if (atomic_exchange(&seen, loads) != loads && loaded_runtime()) {
        embed_late_gpu = true;
        embed_job.direct = 0;
    }
}

/* The kernel answers with an error where a load would raise a signal. */
bool embed_cpu_can_read(const void *address)
{
    char byte;
    const struct iovec to = {&byte, 1}, from = {(void *)address, 1};
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1 || errno != EFAULT;
}
