#include "sbgp/machine.h"

#include "base/status.h"
#include "base/util.h"
#include "sbgp/process.h"

#include <errno.h>
#include <glob.h>
#include <hwloc.h>
#include <hwloc/linux.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { XML_BYTES = 64 << 20 };

/* Preloaded under an MPI, Strata gets that MPI's hwloc, and version 2.0 lacks this function. */
#pragma weak hwloc_topology_set_components

struct sbgp_machine {
    hwloc_topology_t topology;
    bool owned;
    hwloc_bitmap_t binding; /* of the rank that is being placed */
    hwloc_bitmap_t near_network;
};

static const hwloc_obj_type_t types[SBGP_HARDWARE_LEVELS] = {
    [SBGP_SOCKET] = HWLOC_OBJ_PACKAGE, [SBGP_DIE] = HWLOC_OBJ_DIE,
    [SBGP_GROUP] = HWLOC_OBJ_GROUP,    [SBGP_MEMCACHE] = HWLOC_OBJ_MEMCACHE,
    [SBGP_NUMA] = HWLOC_OBJ_NUMANODE,  [SBGP_L5] = HWLOC_OBJ_L5CACHE,
    [SBGP_L4] = HWLOC_OBJ_L4CACHE,     [SBGP_L3] = HWLOC_OBJ_L3CACHE,
    [SBGP_L3I] = HWLOC_OBJ_L3ICACHE,   [SBGP_L2] = HWLOC_OBJ_L2CACHE,
    [SBGP_L2I] = HWLOC_OBJ_L2ICACHE,   [SBGP_L1] = HWLOC_OBJ_L1CACHE,
    [SBGP_L1I] = HWLOC_OBJ_L1ICACHE,   [SBGP_CORE] = HWLOC_OBJ_CORE,
    [SBGP_PU] = HWLOC_OBJ_PU,
};

/* ---- Loading ------------------------------------------------------------------------------ */

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool sbgp_machine_is_described(void)
{
    return variable("HWLOC_SYNTHETIC") || variable("HWLOC_XMLFILE");
}

/* Whether hwloc has been told that the description is of the real machine. */
static bool description_is_real(void)
{
    const char *value = variable("HWLOC_THISSYSTEM");
    return value && strtol(value, NULL, 10) != 0;
}

/* Left to read these two variables itself, hwloc would quietly fall back to the real machine. */
static strata_status load_synthetic(hwloc_topology_t topology, const char *description)
{
    if (hwloc_topology_set_synthetic(topology, description) == 0 &&
        hwloc_topology_load(topology) == 0)
        return STRATA_OK;
    return FAIL(
        STRATA_ERR_SETTING,
        "HWLOC_SYNTHETIC: hwloc cannot read '%.200s'; write it like 'package:2 core:8 pu:1'",
        description);
}

/* hwloc 2.9 crashes on an object that has a set but not its complete form, as in a file typed by
 * hand, and it accepts sets with no end. */
static bool has_sound_sets(const char *path)
{
    FILE *file = fopen(path, "re");
    char *tag = NULL;
    size_t capacity = 0;
    bool sound = true;
    while (file && sound && getdelim(&tag, &capacity, '>', file) > 0)
        sound = !strstr(tag, "<object") ||
                ((!strstr(tag, "cpuset") || strstr(tag, "complete_cpuset")) &&
                 (!strstr(tag, "nodeset") || strstr(tag, "complete_nodeset")) &&
                 !strstr(tag, "cpuset=\"0xf...f"));
    free(tag);
    if (file)
        fclose(file);
    return sound;
}

static strata_status load_xml(hwloc_topology_t topology, const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0 || access(path, R_OK) != 0)
        return FAIL_UNREADABLE("HWLOC_XMLFILE: cannot read %.300s: %s", path, strerror(errno));
    if (!S_ISREG(file.st_mode) || file.st_size > XML_BYTES)
        return FAIL(STRATA_ERR_SETTING, "HWLOC_XMLFILE: %.300s is not a file of at most %d MiB",
                    path, XML_BYTES >> 20);
    if (!has_sound_sets(path))
        return FAIL(STRATA_ERR_SETTING,
                    "HWLOC_XMLFILE: an object in %.300s has an endless cpuset, or lacks its "
                    "complete_cpuset or complete_nodeset; export the file with lstopo",
                    path);
    hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    if (hwloc_topology_set_xml(topology, path) == 0 && hwloc_topology_load(topology) == 0)
        return STRATA_OK;
    return FAIL(STRATA_ERR_SETTING,
                "HWLOC_XMLFILE: hwloc cannot read %.300s; HWLOC_XML_VERBOSE=1 makes it say why",
                path);
}

/* Every rank does this at once, so it leaves out I/O and the x86 backend, which visits each CPU. */
static strata_status load_real(hwloc_topology_t topology)
{
#if HWLOC_API_VERSION >= 0x00020800
    /* An older hwloc, met at run time, refuses these and keeps the flags that it has. */
    hwloc_topology_set_flags(topology,
                             hwloc_topology_get_flags(topology) | HWLOC_TOPOLOGY_FLAG_NO_DISTANCES |
                                 HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS | HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS);
#endif
    if (hwloc_topology_set_components)
        hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (hwloc_topology_load(topology) == 0)
        return STRATA_OK;
    return FAIL(STRATA_ERR_RESOURCE, "hwloc cannot describe this machine: %s", strerror(errno));
}

static strata_status load(struct sbgp_machine *machine)
{
    if (hwloc_topology_init(&machine->topology) != 0)
        return FAIL_NO_MEMORY("hwloc");
    machine->owned = true;
    hwloc_topology_set_icache_types_filter(machine->topology, HWLOC_TYPE_FILTER_KEEP_ALL);
    hwloc_topology_set_type_filter(machine->topology, HWLOC_OBJ_MEMCACHE,
                                   HWLOC_TYPE_FILTER_KEEP_ALL);
    /* Ranks in different control groups must see the same objects, under the same numbers. */
    if (!sbgp_machine_is_described() || description_is_real())
        hwloc_topology_set_flags(machine->topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    const char *synthetic = variable("HWLOC_SYNTHETIC");
    const char *xml = variable("HWLOC_XMLFILE");
    if (synthetic)
        return load_synthetic(machine->topology, synthetic);
    return xml ? load_xml(machine->topology, xml) : load_real(machine->topology);
}

/* ---- Network cards ------------------------------------------------------------------------ */

static bool add_described_cards(struct sbgp_machine *machine, hwloc_obj_osdev_type_t type,
                                const char *name)
{
    for (hwloc_obj_t card = NULL; (card = hwloc_get_next_osdev(machine->topology, card));) {
        if (name ? card->name && strcmp(card->name, name) == 0 : card->attr->osdev.type == type)
            hwloc_bitmap_or(machine->near_network, machine->near_network,
                            hwloc_get_non_io_ancestor_obj(machine->topology, card)->cpuset);
    }
    return !hwloc_bitmap_iszero(machine->near_network);
}

/* Far cheaper than having hwloc walk the PCI buses. */
static bool add_real_cards(struct sbgp_machine *machine, const char *class, const char *name)
{
    char path[2 * SETTING_TEXT_BYTES];
    snprintf(path, sizeof path, "/sys/class/%s/%s", class, name);
    glob_t cards = {0};
    bool found = glob(path, 0, NULL, &cards) == 0;
    for (size_t i = 0; found && i < cards.gl_pathc; i++) {
        char state[8];
        snprintf(path, sizeof path, "%s/operstate", cards.gl_pathv[i]);
        if (sbgp_read_small_file(path, state, sizeof state) && strncmp(state, "down", 4) == 0)
            continue;
        snprintf(path, sizeof path, "%s/device/local_cpus", cards.gl_pathv[i]);
        if (hwloc_linux_read_path_as_cpumask(path, machine->binding) == 0)
            hwloc_bitmap_or(machine->near_network, machine->near_network, machine->binding);
    }
    globfree(&cards);
    return !hwloc_bitmap_iszero(machine->near_network);
}

/* Takes the named card; failing that the RDMA cards; failing that any. */
static bool find_cards(struct sbgp_machine *machine, const char *name)
{
    if (!sbgp_machine_is_real(machine))
        return (*name && add_described_cards(machine, HWLOC_OBJ_OSDEV_NETWORK, name)) ||
               add_described_cards(machine, HWLOC_OBJ_OSDEV_OPENFABRICS, NULL) ||
               add_described_cards(machine, HWLOC_OBJ_OSDEV_NETWORK, NULL);
    if (hwloc_get_nbobjs_by_type(machine->topology, HWLOC_OBJ_NUMANODE) == 1)
        return false;
    return (*name && (add_real_cards(machine, "net", name) ||
                      add_real_cards(machine, "infiniband", name))) ||
           add_real_cards(machine, "infiniband", "*") || add_real_cards(machine, "cxi", "*") ||
           add_real_cards(machine, "net", "*");
}

strata_status sbgp_machine_open(struct hwloc_topology *borrowed, const char *interface,
                                struct sbgp_machine **machine)
{
    /* Another major version lays its objects out differently, under the same function names. */
    unsigned major = hwloc_get_api_version() >> 16;
    *machine = NULL;
    if (major != HWLOC_API_VERSION >> 16)
        return FAIL(STRATA_ERR_HOST, "this process has loaded hwloc %u, but Strata needs hwloc %d",
                    major, HWLOC_API_VERSION >> 16);
    struct sbgp_machine *made = *machine = calloc(1, sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY("hwloc");
    made->topology = borrowed;
    made->binding = hwloc_bitmap_alloc();
    made->near_network = hwloc_bitmap_alloc();
    if (!made->binding || !made->near_network)
        return FAIL_NO_MEMORY("hwloc");
    if (!borrowed)
        TRY(load(made));
    else if (hwloc_topology_abi_check(borrowed) != 0)
        return FAIL(STRATA_ERR_ARGUMENT, "the topology in the options is from another hwloc ABI");
    else if (hwloc_get_nbobjs_by_type(borrowed, HWLOC_OBJ_PU) < 1)
        return FAIL(STRATA_ERR_ARGUMENT, "the topology in the options is not loaded");
    find_cards(made, interface);
    return STRATA_OK;
}

void sbgp_machine_close(struct sbgp_machine *machine)
{
    if (!machine)
        return;
    if (machine->owned)
        hwloc_topology_destroy(machine->topology);
    hwloc_bitmap_free(machine->binding);
    hwloc_bitmap_free(machine->near_network);
    free(machine);
}

bool sbgp_machine_is_real(const struct sbgp_machine *machine)
{
    return hwloc_topology_is_thissystem(machine->topology);
}

int sbgp_machine_cores(const struct sbgp_machine *machine)
{
    int depth = hwloc_get_type_or_below_depth(machine->topology, HWLOC_OBJ_CORE);
    return (int)hwloc_get_nbobjs_by_depth(machine->topology, depth);
}

/* ---- From a binding to a record ----------------------------------------------------------- */

/* Objects are met from the inside out, and the innermost of a type counts. */
static void note_object(const struct hwloc_obj *object, struct sbgp_locality *record)
{
    for (int level = 0; level < SBGP_HARDWARE_LEVELS; level++)
        if (types[level] == object->type && record->objects[level].cpus == 0)
            record->objects[level] = (struct sbgp_object){
                (uint16_t)hwloc_bitmap_first(object->complete_cpuset),
                (uint16_t)min_int(hwloc_bitmap_weight(object->complete_cpuset), UINT16_MAX)};
}

static strata_status record_binding(struct sbgp_machine *machine, struct sbgp_locality *record)
{
    hwloc_const_bitmap_t all = hwloc_topology_get_topology_cpuset(machine->topology);
    hwloc_bitmap_t binding = machine->binding;
    if (hwloc_bitmap_and(binding, binding, all) != 0 ||
        (hwloc_bitmap_iszero(binding) && hwloc_bitmap_copy(binding, all) != 0))
        return FAIL_NO_MEMORY("hwloc");
    for (hwloc_obj_t object = hwloc_get_obj_covering_cpuset(machine->topology, binding); object;
         object = object->parent) {
        note_object(object, record);
        for (hwloc_obj_t memory = object->memory_first_child; memory;
             memory = memory->memory_first_child)
            note_object(memory, record);
    }
    for (int cpu = -1; (cpu = hwloc_bitmap_next(binding, cpu)) >= 0;)
        sbgp_cpus_add(&record->cpus, cpu);
    if (!hwloc_bitmap_isequal(binding, all))
        record->flags |= SBGP_BOUND;
    if (hwloc_bitmap_isincluded(binding, machine->near_network))
        record->flags |= SBGP_NEAR_NETWORK;
    return STRATA_OK;
}

strata_status sbgp_machine_find_self(struct sbgp_machine *machine, struct sbgp_locality *record)
{
    /* The first way needs /proc and a descriptor, and gives up while threads come and go. */
    if (hwloc_get_cpubind(machine->topology, machine->binding, HWLOC_CPUBIND_PROCESS) != 0 &&
        hwloc_get_cpubind(machine->topology, machine->binding, HWLOC_CPUBIND_THREAD) != 0)
        hwloc_bitmap_zero(machine->binding);
    return record_binding(machine, record);
}

strata_status sbgp_machine_spread(struct sbgp_machine *machine, int index, int ranks,
                                  struct sbgp_locality *record)
{
    bool cores_suffice = hwloc_get_nbobjs_by_type(machine->topology, HWLOC_OBJ_CORE) >= ranks;
    hwloc_obj_type_t type = cores_suffice ? HWLOC_OBJ_CORE : HWLOC_OBJ_PU;
    int64_t objects = hwloc_get_nbobjs_by_type(machine->topology, type);
    hwloc_obj_t object =
        hwloc_get_obj_by_type(machine->topology, type, (unsigned)(index * objects / ranks));
    if (!object || hwloc_bitmap_copy(machine->binding, object->cpuset) != 0)
        return FAIL_NO_MEMORY("hwloc");
    return record_binding(machine, record);
}

/* ---- Locations ---------------------------------------------------------------------------- */

/* A pass over the objects that one path of a location names. */
struct walk {
    struct sbgp_machine *machine;
    const struct sbgp_location_step *end;
    int seen;
    int wanted; /* this one's CPUs join the binding */
};

/* hwloc finds nothing by a type that stands at several depths, as nested groups do. */
static int innermost_depth(hwloc_topology_t topology, hwloc_obj_type_t type)
{
    int depth = hwloc_get_type_depth(topology, type);
    if (depth != HWLOC_TYPE_DEPTH_MULTIPLE)
        return depth;
    depth = hwloc_topology_get_depth(topology) - 1;
    while (hwloc_get_depth_type(topology, depth) != type)
        depth--;
    return depth;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than a location has steps
static strata_status walk_step(struct walk *walk, const struct sbgp_location_step *step,
                               hwloc_const_bitmap_t within)
{
    struct sbgp_machine *machine = walk->machine;
    if (step == walk->end) {
        if (walk->seen++ == walk->wanted &&
            hwloc_bitmap_or(machine->binding, machine->binding, within) != 0)
            return FAIL_NO_MEMORY("hwloc");
        return STRATA_OK;
    }
    struct sbgp_range range = step->range;
    int depth = innermost_depth(machine->topology, types[step->level]);
    hwloc_obj_t object = NULL;
    int index = 0;
    for (; index <= range.last && (object = hwloc_get_next_obj_inside_cpuset_by_depth(
                                       machine->topology, within, depth, object));
         index++)
        if (index >= range.first && (index - range.first) % range.stride == 0)
            TRY(walk_step(walk, step + 1, object->cpuset));
    int needed = range.last == SBGP_TO_THE_END ? range.first : range.last;
    if (index > needed)
        return STRATA_OK;
    return FAIL(STRATA_ERR_SETTING, "there is no %s:%d; the %s has %d, counted from 0",
                sbgp_level_name(step->level), needed,
                step->starts_path ? "machine" : sbgp_level_name(step[-1].level), index);
}

strata_status sbgp_machine_place(struct sbgp_machine *machine, const struct sbgp_location *location,
                                 int turn, struct sbgp_locality *record)
{
    hwloc_const_bitmap_t all = hwloc_topology_get_topology_cpuset(machine->topology);
    const struct sbgp_location_step *end = location->steps + location->step_count;
    hwloc_bitmap_zero(machine->binding);
    for (const struct sbgp_location_step *path = location->steps; path < end;) {
        struct walk count = {machine, path + 1, 0, -1};
        while (count.end < end && !count.end->starts_path)
            count.end++;
        TRY(walk_step(&count, path, all));
        struct walk pick = {machine, count.end, 0, turn % max_int(count.seen, 1)};
        TRY(walk_step(&pick, path, all));
        path = count.end;
    }
    return record_binding(machine, record);
}
