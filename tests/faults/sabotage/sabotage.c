#include "sabotage.h"

#include "base/util.h"
#include "support/check.h"

#include <errno.h>
#include <hwloc.h>
#include <hwloc/linux.h>
#include <rdma/fabric.h>
#include <rdma/fi_errno.h>
#include <string.h>
#include <strings.h>

#ifdef WITH_PMIX
#include <pmix.h>
#endif

static _Thread_local struct {
    struct census *census;
    struct site target;
    int countdown;
    bool struck;
} plot;

void sabotage_count(struct census *census) { plot.census = census; }

void sabotage_aim(struct site site, int nth)
{
    plot.target = site;
    plot.countdown = nth;
}

bool sabotage_end(void)
{
    bool struck = plot.struck;
    memset(&plot, 0, sizeof plot);
    return struck;
}

static bool is_from(const struct site *site, const struct site *call)
{
    return strcmp(site->function, call->function) == 0 &&
           (!site->file || (site->line == call->line && strcmp(site->file, call->file) == 0));
}

static void count_call(struct census *census, const struct site *call)
{
    int i = 0;
    while (i < census->count && !is_from(&census->sites[i], call))
        i++;
    CHECK(i < SABOTAGE_SITES);
    if (i == census->count)
        census->sites[census->count++] = *call;
    census->sites[i].calls++;
}

bool sabotage_strikes(const char *function, const char *file, int line, int error)
{
    struct site call = {function, file, line, 0};
    if (plot.census)
        count_call(plot.census, &call);
    if (plot.countdown == 0 || !is_from(&plot.target, &call) || --plot.countdown > 0)
        return false;
    errno = error;
    return plot.struck = true;
}

/* ---- The functions that are found by name ---- */

#define STRIKES(name) sabotage_strikes(#name, "dlsym", 0, ENOMEM)

static __typeof__(fi_getinfo) *real_getinfo;
static __typeof__(fi_dupinfo) *real_dupinfo;
static __typeof__(fi_freeinfo) *real_freeinfo;
static __typeof__(fi_fabric) *real_fabric;

/* LeakSanitizer cannot tell these from the ones that libfabric itself loses. */
static int infos_held;

int sabotage_fi_infos(void) { return infos_held; }

static int getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
                   const struct fi_info *hints, struct fi_info **info)
{
    int result =
        STRIKES(fi_getinfo) ? -FI_ENOMEM : real_getinfo(version, node, service, flags, hints, info);
    infos_held += result == 0;
    return result;
}

static struct fi_info *dupinfo(const struct fi_info *info)
{
    struct fi_info *copy = STRIKES(fi_dupinfo) ? NULL : real_dupinfo(info);
    infos_held += copy != NULL;
    return copy;
}

static void freeinfo(struct fi_info *info)
{
    infos_held -= info != NULL;
    real_freeinfo(info);
}

static int fabric(struct fi_fabric_attr *attributes, struct fid_fabric **opened, void *context)
{
    return STRIKES(fi_fabric) ? -FI_ENOMEM : real_fabric(attributes, opened, context);
}

// clang-format off
#define HWLOC_FUNCTIONS(X) \
    X(hwloc_bitmap_alloc, hwloc_bitmap_t, NULL, (void), ()) \
    X(hwloc_bitmap_and, int, -1, (hwloc_bitmap_t a, hwloc_const_bitmap_t b, hwloc_const_bitmap_t c), (a, b, c)) \
    X(hwloc_bitmap_copy, int, -1, (hwloc_bitmap_t a, hwloc_const_bitmap_t b), (a, b)) \
    X(hwloc_bitmap_or, int, -1, (hwloc_bitmap_t a, hwloc_const_bitmap_t b, hwloc_const_bitmap_t c), (a, b, c)) \
    X(hwloc_get_cpubind, int, -1, (hwloc_topology_t a, hwloc_cpuset_t b, int c), (a, b, c)) \
    X(hwloc_linux_read_path_as_cpumask, int, -1, (const char *a, hwloc_bitmap_t b), (a, b)) \
    X(hwloc_topology_init, int, -1, (hwloc_topology_t *a), (a)) \
    X(hwloc_topology_load, int, -1, (hwloc_topology_t a), (a)) \
    X(hwloc_topology_set_flags, int, -1, (hwloc_topology_t a, unsigned long b), (a, b)) \
    X(hwloc_topology_set_synthetic, int, -1, (hwloc_topology_t a, const char *b), (a, b)) \
    X(hwloc_topology_set_xml, int, -1, (hwloc_topology_t a, const char *b), (a, b))
#ifdef WITH_PMIX
#define PMIX_FUNCTIONS(X) \
    X(PMIx_Commit, pmix_status_t, PMIX_ERR_NOMEM, (void), ()) \
    X(PMIx_Fence_nb, pmix_status_t, PMIX_ERR_NOMEM, (const pmix_proc_t *a, size_t b, const pmix_info_t *c, size_t d, pmix_op_cbfunc_t e, void *f), (a, b, c, d, e, f)) \
    X(PMIx_Get, pmix_status_t, PMIX_ERR_NOMEM, (const pmix_proc_t *a, const char *b, const pmix_info_t *c, size_t d, pmix_value_t **e), (a, b, c, d, e)) \
    X(PMIx_Init, pmix_status_t, PMIX_ERR_NOMEM, (pmix_proc_t *a, pmix_info_t *b, size_t c), (a, b, c)) \
    X(PMIx_Put, pmix_status_t, PMIX_ERR_NOMEM, (pmix_scope_t a, const char *b, pmix_value_t *c), (a, b, c))
#else
#define PMIX_FUNCTIONS(X)
#endif
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses)
#define DEFINE(name, type, failure, parameters, arguments)                                         \
    static __typeof__(name) *real_##name;                                                          \
    static type fallible_##name parameters                                                         \
    {                                                                                              \
        return STRIKES(name) ? (failure) : real_##name arguments;                                  \
    }
// NOLINTEND(bugprone-macro-parentheses)
#define ROW(name, ...) {#name, &real_##name, (any_fn *)fallible_##name},

HWLOC_FUNCTIONS(DEFINE)
PMIX_FUNCTIONS(DEFINE)

void *sabotage_stand_in(const char *name, void *found)
{
    typedef void any_fn(void);
    static const struct {
        const char *name;
        void *real;
        any_fn *stand_in;
    } functions[] = {{"fi_getinfo", &real_getinfo, (any_fn *)getinfo},
                     {"fi_dupinfo", &real_dupinfo, (any_fn *)dupinfo},
                     {"fi_freeinfo", &real_freeinfo, (any_fn *)freeinfo},
                     {"fi_fabric", &real_fabric, (any_fn *)fabric},
                     HWLOC_FUNCTIONS(ROW) PMIX_FUNCTIONS(ROW)};
    for (size_t i = 0; found && i < COUNT_OF(functions); i++)
        if (strcmp(name, functions[i].name) == 0) {
            memcpy(functions[i].real, &found, sizeof found);
            memcpy(&found, &functions[i].stand_in, sizeof found);
        }
    return found;
}
