#include "ofi/select/monitor.h"

#include <dlfcn.h>
#include <rdma/fi_errno.h>

#if FI_VERSION_GE(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), FI_VERSION(1, 13))
#include <rdma/fi_ext.h>

static bool must_start;

/* A domain whose monitor does not start has no cache. */
static int start(struct fid_mem_monitor *lent)
{
    (void)lent;
    return must_start ? 0 : -FI_ENOSYS;
}

static void stop(struct fid_mem_monitor *lent) { (void)lent; }

static int subscribe(struct fid_mem_monitor *lent, const void *address, size_t bytes)
{
    (void)lent, (void)address, (void)bytes;
    return -FI_ENOSYS;
}

static void unsubscribe(struct fid_mem_monitor *lent, const void *address, size_t bytes)
{
    (void)lent, (void)address, (void)bytes;
}

static bool valid(struct fid_mem_monitor *lent, const void *address, size_t bytes)
{
    (void)lent, (void)address, (void)bytes;
    return false;
}

static struct fi_ops_mem_monitor operations = {sizeof operations, start,       stop,
                                               subscribe,         unsubscribe, valid};

static struct fid_mem_monitor blind = {.fid.fclass = FI_CLASS_MEM_MONITOR,
                                       .export_ops = &operations};

static bool lend(bool needed)
{
    struct fid *cache = NULL;
    if (!libfabric.open_service ||
        libfabric.open_service(libfabric.version, "mr_cache", NULL, 0, 0, &cache, NULL) != 0)
        return false;
    must_start = needed;
    bool taken = fi_import_fid(cache, &blind.fid, 0) == 0;
    fi_close(cache);
    return taken;
}

static void take_back(void) { fi_close(&blind.fid); }
#else
#define lend(needed) false
#define take_back() (void)0
#endif

/* Hooks overwrite the first instructions of the C library's function. */
static const void *munmap_code(void) { return dlsym(RTLD_NEXT, "munmap"); }

void monitor_before_domains(struct monitor *monitor, const struct provider_traits *traits)
{
    if (traits->over_ip)
        return;
    memcpy(monitor->code, munmap_code(), sizeof monitor->code);
    monitor->on_loan = lend(traits->needs_monitor);
}

bool monitor_after_domains(struct monitor *monitor, const struct provider_traits *traits)
{
    /* A host that starts later can then lend its own, as Open MPI does. */
    if (!traits->needs_monitor)
        monitor_close(monitor);
    return !traits->over_ip && memcmp(monitor->code, munmap_code(), sizeof monitor->code) != 0;
}

void monitor_close(struct monitor *monitor)
{
    if (monitor->on_loan)
        take_back();
    monitor->on_loan = false;
}
