#include "sbgp/machine.h"

#include "base/status.h"
#include "base/util.h"
#include "sbgp/hwloc_library.h"
#include "sbgp/process.h"

#include <errno.h>
#include <fenv.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { XML_BYTES = 64 << 20 };

struct sbgp_machine {
    struct sbgp_hwloc hwloc;
    hwloc_topology_t topology;
    bool owned;
    hwloc_bitmap_t binding; /* of the rank that is being placed */
    hwloc_bitmap_t near_network;
    hwloc_bitmap_t card; /* the CPUs of the one that was read last */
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

/* hwloc finds nothing by a type that stands at several depths, as nested groups do. */
static int innermost_depth(const struct sbgp_machine *machine, hwloc_obj_type_t type)
{
    int depth = machine->hwloc.get_type_depth(machine->topology, type);
    if (depth != HWLOC_TYPE_DEPTH_MULTIPLE)
        return depth;
    depth = machine->hwloc.topology_get_depth(machine->topology) - 1;
    while (machine->hwloc.get_depth_type(machine->topology, depth) != type)
        depth--;
    return depth;
}

static int count_objects(const struct sbgp_machine *machine, hwloc_obj_type_t type)
{
    return (int)machine->hwloc.get_nbobjs_by_depth(machine->topology,
                                                   innermost_depth(machine, type));
}

/* Its next_cousin is the one after it. */
static hwloc_obj_t object_at(const struct sbgp_machine *machine, hwloc_obj_type_t type, int index)
{
    return machine->hwloc.get_obj_by_depth(machine->topology, innermost_depth(machine, type),
                                           (unsigned)index);
}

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
static strata_status load_synthetic(const struct sbgp_machine *machine, const char *description)
{
    if (machine->hwloc.topology_set_synthetic(machine->topology, description) == 0 &&
        machine->hwloc.topology_load(machine->topology) == 0)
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

static strata_status load_xml(const struct sbgp_machine *machine, const char *path)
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
    machine->hwloc.topology_set_io_types_filter(machine->topology,
                                                HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    if (machine->hwloc.topology_set_xml(machine->topology, path) == 0 &&
        machine->hwloc.topology_load(machine->topology) == 0)
        return STRATA_OK;
    return FAIL(STRATA_ERR_SETTING,
                "HWLOC_XMLFILE: hwloc cannot read %.300s; HWLOC_XML_VERBOSE=1 makes it say why",
                path);
}

/* Every rank does this at once, so it leaves out I/O and the x86 backend, which visits each CPU. */
static strata_status load_real(const struct sbgp_machine *machine)
{
#if HWLOC_API_VERSION >= 0x00020800
    /* An older hwloc, met at run time, refuses these and keeps the flags that it has. */
    machine->hwloc.topology_set_flags(
        machine->topology, machine->hwloc.topology_get_flags(machine->topology) |
                               HWLOC_TOPOLOGY_FLAG_NO_DISTANCES | HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS |
                               HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS);
#endif
    if (machine->hwloc.topology_set_components)
        machine->hwloc.topology_set_components(machine->topology,
                                               HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (machine->hwloc.topology_load(machine->topology) == 0)
        return STRATA_OK;
    return FAIL(STRATA_ERR_RESOURCE, "hwloc cannot describe this machine: %s", strerror(errno));
}

static strata_status load(struct sbgp_machine *machine)
{
    if (machine->hwloc.topology_init(&machine->topology) != 0)
        return FAIL_NO_MEMORY("hwloc");
    machine->owned = true;
    machine->hwloc.topology_set_icache_types_filter(machine->topology, HWLOC_TYPE_FILTER_KEEP_ALL);
    machine->hwloc.topology_set_type_filter(machine->topology, HWLOC_OBJ_MEMCACHE,
                                            HWLOC_TYPE_FILTER_KEEP_ALL);
    /* Ranks in different control groups must see the same objects, under the same numbers. */
    if (!sbgp_machine_is_described() || description_is_real())
        machine->hwloc.topology_set_flags(machine->topology,
                                          HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    const char *synthetic = variable("HWLOC_SYNTHETIC");
    const char *xml = variable("HWLOC_XMLFILE");
    if (synthetic)
        return load_synthetic(machine, synthetic);
    return xml ? load_xml(machine, xml) : load_real(machine);
}

/* ---- Network cards ------------------------------------------------------------------------ */

static hwloc_const_bitmap_t cpus_of_card(hwloc_obj_t card)
{
    while (!card->cpuset)
        card = card->parent;
    return card->cpuset;
}

static bool add_described_cards(struct sbgp_machine *machine, hwloc_obj_osdev_type_t type,
                                const char *name)
{
    for (hwloc_obj_t card = object_at(machine, HWLOC_OBJ_OS_DEVICE, 0); card;
         card = card->next_cousin)
        if (name ? card->name && strcmp(card->name, name) == 0 : card->attr->osdev.type == type)
            machine->hwloc.bitmap_or(machine->near_network, machine->near_network,
                                     cpus_of_card(card));
    return !machine->hwloc.bitmap_iszero(machine->near_network);
}

/* `folder` is the card's in sysfs. This is far cheaper than having hwloc walk the PCI buses. */
static bool read_cpus_of_card(const struct sbgp_machine *machine, const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/device/local_cpus", folder);
    return machine->hwloc.linux_read_path_as_cpumask(path, machine->card) == 0;
}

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
        if (read_cpus_of_card(machine, cards.gl_pathv[i]))
            machine->hwloc.bitmap_or(machine->near_network, machine->near_network, machine->card);
    }
    globfree(&cards);
    return !machine->hwloc.bitmap_iszero(machine->near_network);
}

/* Takes the named card; failing that the RDMA cards; failing that any. */
static bool find_cards(struct sbgp_machine *machine, const char *name)
{
    if (!sbgp_machine_is_real(machine))
        return (*name && add_described_cards(machine, HWLOC_OBJ_OSDEV_NETWORK, name)) ||
               add_described_cards(machine, HWLOC_OBJ_OSDEV_OPENFABRICS, NULL) ||
               add_described_cards(machine, HWLOC_OBJ_OSDEV_NETWORK, NULL);
    if (count_objects(machine, HWLOC_OBJ_NUMANODE) == 1)
        return false;
    return (*name && (add_real_cards(machine, "net", name) ||
                      add_real_cards(machine, "infiniband", name))) ||
           add_real_cards(machine, "infiniband", "*") || add_real_cards(machine, "cxi", "*") ||
           add_real_cards(machine, "net", "*");
}

static void list_if_near(const struct sbgp_machine *machine, const char *name,
                         hwloc_const_bitmap_t cpus, char names[SBGP_CARD_NAMES_BYTES])
{
    size_t used = strlen(names);
    if (machine->hwloc.bitmap_intersects(cpus, machine->binding))
        snprintf(names + used, SBGP_CARD_NAMES_BYTES - used, "%s%s", used ? " " : "", name);
}

void sbgp_machine_near_cards(const struct sbgp_machine *machine, char names[SBGP_CARD_NAMES_BYTES])
{
    *names = '\0';
    for (hwloc_obj_t card = object_at(machine, HWLOC_OBJ_OS_DEVICE, 0); card;
         card = card->next_cousin)
        if (card->name && card->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS)
            list_if_near(machine, card->name, cpus_of_card(card), names);
    glob_t cards = {0};
    if (!*names && sbgp_machine_is_real(machine) &&
        glob("/sys/class/{infiniband,cxi}/*", GLOB_BRACE, NULL, &cards) == 0)
        for (size_t i = 0; i < cards.gl_pathc; i++)
            if (read_cpus_of_card(machine, cards.gl_pathv[i]))
                list_if_near(machine, strrchr(cards.gl_pathv[i], '/') + 1, machine->card, names);
    globfree(&cards);
}

static strata_status open_topology(struct sbgp_machine *machine, struct hwloc_topology *borrowed)
{
    TRY(sbgp_hwloc_open(&machine->hwloc));
    machine->topology = borrowed;
    machine->binding = machine->hwloc.bitmap_alloc();
    machine->near_network = machine->hwloc.bitmap_alloc();
    machine->card = machine->hwloc.bitmap_alloc();
    if (!machine->binding || !machine->near_network || !machine->card)
        return FAIL_NO_MEMORY("hwloc");
    if (!borrowed)
        return load(machine);
    if (machine->hwloc.topology_abi_check(borrowed) != 0)
        return FAIL(STRATA_ERR_ARGUMENT, "the topology in the options is from another hwloc ABI");
    if (count_objects(machine, HWLOC_OBJ_PU) < 1)
        return FAIL(STRATA_ERR_ARGUMENT, "the topology in the options is not loaded");
    return STRATA_OK;
}

strata_status sbgp_machine_open(struct hwloc_topology *borrowed, const char *interface,
                                struct sbgp_machine **machine)
{
    *machine = calloc(1, sizeof **machine);
    if (!*machine)
        return FAIL_NO_MEMORY("hwloc");
    /* hwloc's XML plug-in divides by zero as it loads, which the program may trap. */
    fenv_t program;
    feholdexcept(&program);
    strata_status status = open_topology(*machine, borrowed);
    fesetenv(&program);
    if (status == STRATA_OK)
        find_cards(*machine, interface);
    return status;
}

void sbgp_machine_close(struct sbgp_machine *machine)
{
    if (!machine)
        return;
    if (machine->owned)
        machine->hwloc.topology_destroy(machine->topology);
    if (machine->binding)
        machine->hwloc.bitmap_free(machine->binding);
    if (machine->near_network)
        machine->hwloc.bitmap_free(machine->near_network);
    if (machine->card)
        machine->hwloc.bitmap_free(machine->card);
    sbgp_hwloc_close(&machine->hwloc);
    free(machine);
}

bool sbgp_machine_is_real(const struct sbgp_machine *machine)
{
    return machine->hwloc.topology_is_thissystem(machine->topology);
}

int sbgp_machine_cores(const struct sbgp_machine *machine)
{
    int cores = count_objects(machine, HWLOC_OBJ_CORE);
    return cores ? cores : count_objects(machine, HWLOC_OBJ_PU);
}

struct sbgp_caches sbgp_machine_caches(const struct sbgp_machine *machine, int cpu)
{
    hwloc_obj_t object = object_at(machine, HWLOC_OBJ_PU, 0);
    for (hwloc_obj_t pu = object; pu; pu = pu->next_cousin)
        if (pu->os_index == (unsigned)cpu)
            object = pu;
    uint32_t bytes[3] = {0};
    for (; object; object = object->parent)
        if (object->type >= HWLOC_OBJ_L1CACHE && object->type <= HWLOC_OBJ_L3CACHE)
            bytes[object->type - HWLOC_OBJ_L1CACHE] =
                (uint32_t)min_size(object->attr->cache.size, INT32_MAX);
    return (struct sbgp_caches){bytes[0], bytes[1], bytes[2]};
}

/* ---- From a binding to a record ----------------------------------------------------------- */

/* Objects are met from the inside out, and the innermost of a type counts. */
static void note_object(const struct sbgp_machine *machine, const struct hwloc_obj *object,
                        struct sbgp_locality *record)
{
    for (int level = 0; level < SBGP_HARDWARE_LEVELS; level++)
        if (types[level] == object->type && record->objects[level].cpus == 0)
            record->objects[level] = (struct sbgp_object){
                (uint16_t)machine->hwloc.bitmap_first(object->complete_cpuset),
                (uint16_t)min_int(machine->hwloc.bitmap_weight(object->complete_cpuset),
                                  UINT16_MAX)};
}

static hwloc_obj_t smallest_holder(const struct sbgp_machine *machine)
{
    hwloc_obj_t object = object_at(machine, HWLOC_OBJ_PU, 0);
    while (object && !machine->hwloc.bitmap_isincluded(object->cpuset, machine->binding))
        object = object->next_cousin;
    while (object && !machine->hwloc.bitmap_isincluded(machine->binding, object->cpuset))
        object = object->parent;
    return object;
}

static strata_status record_binding(struct sbgp_machine *machine, struct sbgp_locality *record)
{
    hwloc_const_bitmap_t all = machine->hwloc.topology_get_topology_cpuset(machine->topology);
    hwloc_bitmap_t binding = machine->binding;
    if (machine->hwloc.bitmap_and(binding, binding, all) != 0 ||
        (machine->hwloc.bitmap_iszero(binding) && machine->hwloc.bitmap_copy(binding, all) != 0))
        return FAIL_NO_MEMORY("hwloc");
    for (hwloc_obj_t object = smallest_holder(machine); object; object = object->parent) {
        note_object(machine, object, record);
        for (hwloc_obj_t memory = object->memory_first_child; memory;
             memory = memory->memory_first_child)
            note_object(machine, memory, record);
    }
    for (int cpu = -1; (cpu = machine->hwloc.bitmap_next(binding, cpu)) >= 0;)
        sbgp_cpus_add(&record->cpus, cpu);
    if (!machine->hwloc.bitmap_isequal(binding, all))
        record->flags |= SBGP_BOUND;
    if (machine->hwloc.bitmap_isincluded(binding, machine->near_network))
        record->flags |= SBGP_NEAR_NETWORK;
    return STRATA_OK;
}

strata_status sbgp_machine_find_self(struct sbgp_machine *machine, struct sbgp_locality *record)
{
    /* The first way needs /proc and a descriptor, and gives up while threads come and go. */
    if (machine->hwloc.get_cpubind(machine->topology, machine->binding, HWLOC_CPUBIND_PROCESS) !=
            0 &&
        machine->hwloc.get_cpubind(machine->topology, machine->binding, HWLOC_CPUBIND_THREAD) != 0)
        machine->hwloc.bitmap_zero(machine->binding);
    return record_binding(machine, record);
}

strata_status sbgp_machine_spread(struct sbgp_machine *machine, int index, int ranks,
                                  struct sbgp_locality *record)
{
    bool cores_suffice = count_objects(machine, HWLOC_OBJ_CORE) >= ranks;
    hwloc_obj_type_t type = cores_suffice ? HWLOC_OBJ_CORE : HWLOC_OBJ_PU;
    int64_t objects = count_objects(machine, type);
    hwloc_obj_t object = object_at(machine, type, (int)(index * objects / ranks));
    if (!object || machine->hwloc.bitmap_copy(machine->binding, object->cpuset) != 0)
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

// NOLINTNEXTLINE(misc-no-recursion): no deeper than a location has steps
static strata_status walk_step(struct walk *walk, const struct sbgp_location_step *step,
                               hwloc_const_bitmap_t within)
{
    struct sbgp_machine *machine = walk->machine;
    if (step == walk->end) {
        if (walk->seen++ == walk->wanted &&
            machine->hwloc.bitmap_or(machine->binding, machine->binding, within) != 0)
            return FAIL_NO_MEMORY("hwloc");
        return STRATA_OK;
    }
    struct sbgp_range range = step->range;
    int index = 0;
    for (hwloc_obj_t object = object_at(machine, types[step->level], 0);
         object && index <= range.last; object = object->next_cousin) {
        if (machine->hwloc.bitmap_iszero(object->cpuset) ||
            !machine->hwloc.bitmap_isincluded(object->cpuset, within))
            continue;
        if (index >= range.first && (index - range.first) % range.stride == 0)
            TRY(walk_step(walk, step + 1, object->cpuset));
        index++;
    }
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
    hwloc_const_bitmap_t all = machine->hwloc.topology_get_topology_cpuset(machine->topology);
    const struct sbgp_location_step *end = location->steps + location->step_count;
    machine->hwloc.bitmap_zero(machine->binding);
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
