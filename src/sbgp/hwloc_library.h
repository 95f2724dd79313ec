/* hwloc's functions, found at run time. Its inline helpers call them by name, so use none. */
#ifndef SBGP_HWLOC_LIBRARY_H
#define SBGP_HWLOC_LIBRARY_H

#include <hwloc.h>
#include <hwloc/linux.h>
#include <strata.h>

// clang-format off
#define SBGP_HWLOC_FUNCTIONS(X) \
    X(bitmap_alloc) X(bitmap_and) X(bitmap_copy) X(bitmap_first) X(bitmap_free) \
    X(bitmap_intersects) X(bitmap_isequal) X(bitmap_isincluded) X(bitmap_iszero) X(bitmap_next) \
    X(bitmap_or) X(bitmap_weight) X(bitmap_zero) X(get_cpubind) X(get_depth_type) \
    X(get_nbobjs_by_depth) X(get_obj_by_depth) X(get_type_depth) X(linux_read_path_as_cpumask) \
    X(topology_abi_check) X(topology_destroy) X(topology_get_depth) X(topology_get_flags) \
    X(topology_get_topology_cpuset) X(topology_init) X(topology_is_thissystem) X(topology_load) \
    X(topology_set_flags) X(topology_set_icache_types_filter) X(topology_set_io_types_filter) \
    X(topology_set_synthetic) X(topology_set_type_filter) X(topology_set_xml)
// clang-format on

struct sbgp_hwloc {
    void *handle; /* NULL if the functions are the program's own */
#define POINTER(name) __typeof__(hwloc_##name) *name; // NOLINT(bugprone-macro-parentheses)
    SBGP_HWLOC_FUNCTIONS(POINTER)
    POINTER(topology_set_components) /* NULL in hwloc 2.0 */
#undef POINTER
};

/* `hwloc` starts zeroed. sbgp_hwloc_close is due even after a failure. */
strata_status sbgp_hwloc_open(struct sbgp_hwloc *hwloc);

/* Unloads a private copy, which an MPI that starts later would otherwise get instead of its own. */
void sbgp_hwloc_close(struct sbgp_hwloc *hwloc);

#endif
