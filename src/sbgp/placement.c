#include "sbgp/placement.h"

#include "base/ini_file.h"
#include "base/text.h"
#include "base/util.h"

#include <stdlib.h>
#include <string.h>

#define SEPARATORS ",; \t"
#define NAME_SEPARATORS SEPARATORS "\"'"

enum { SECTION_LOCATIONS = -1 }; /* the other sections are known by the level that they define */

struct reader {
    struct sbgp_placement *placement;
    int ranks;
    int place_capacity, location_capacity;
    int section;
    int line;
    int owner; /* the place that this line defines */
};

typedef strata_status entry_fn(struct reader *reader, const struct ini_entry *entry);
typedef strata_status name_fn(struct reader *reader, const char *name);
typedef strata_status rank_fn(struct reader *reader, int rank, int turn);

/* Returns the array with room for one more element, or NULL. */
static void *with_room(void *array, size_t element_bytes, int count, int *capacity)
{
    if (count < *capacity)
        return array;
    *capacity = max_int(2 * count, 16);
    return realloc(array, (size_t)*capacity * element_bytes);
}

/* ---- Lists -------------------------------------------------------------------------------- */

static strata_status for_each_rank(struct reader *reader, const char *list, rank_fn *visit)
{
    int turn = 0;
    for (list += strspn(list, SEPARATORS); *list; list += strspn(list, SEPARATORS)) {
        const char *start = list;
        struct sbgp_range range;
        if (!sbgp_range_take(&list, &range) || !strchr(SEPARATORS, *list))
            return FAIL(STRATA_ERR_SETTING,
                        "'%.*s' is not a rank or a range of ranks, such as 3, 0-7, 8- or 0-14/2",
                        (int)min_size(strcspn(start, ","), 60), start);
        int last =
            range.last == SBGP_TO_THE_END ? max_int(range.first, reader->ranks - 1) : range.last;
        for (int64_t rank = range.first; rank <= last; rank += range.stride) {
            if (rank >= reader->ranks)
                return FAIL(STRATA_ERR_SETTING, "there is no rank %d; the job has ranks 0 to %d",
                            (int)rank, reader->ranks - 1);
            TRY(visit(reader, (int)rank, turn++));
        }
    }
    return turn ? STRATA_OK : FAIL(STRATA_ERR_SETTING, "the line lists no ranks");
}

static strata_status for_each_name(struct reader *reader, const char *list, name_fn *visit);

/* Expands "n[01-16,20]" and "r[1-2]n[1-8]" as Slurm does. `item` is `length` bytes, of which
 * `prefix` precede its first '['. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than a name has ranges
static strata_status for_each_numbered(struct reader *reader, const char *item, int prefix,
                                       int length, name_fn *visit)
{
    const char *closing = memchr(item, ']', (size_t)length);
    const char *cursor = item + prefix;
    while (closing && cursor < closing && strchr("[,", *cursor)) {
        cursor += 1 + strspn(cursor + 1, " ");
        int width = (int)min_size(strspn(cursor, "0123456789"), 10);
        struct sbgp_range range;
        if (!sbgp_range_take(&cursor, &range) || range.last == SBGP_TO_THE_END)
            break;
        for (int64_t number = range.first; number <= range.last; number += range.stride) {
            char name[2 * SBGP_PLACE_NAME_BYTES];
            if (snprintf(name, sizeof name, "%.*s%0*d%.*s", prefix, item, width, (int)number,
                         (int)(item + length - closing - 1), closing + 1) >= (int)sizeof name)
                return FAIL(STRATA_ERR_SETTING, "the range of names '%.60s...' is too long", item);
            TRY(for_each_name(reader, name, visit));
        }
        if (cursor == closing)
            return STRATA_OK;
    }
    return FAIL(STRATA_ERR_SETTING, "'%.*s' is not a range of names, such as n[01-16,20]",
                min_int(length, 60), item);
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than a name has ranges
static strata_status for_each_name(struct reader *reader, const char *list, name_fn *visit)
{
    list += strspn(list, NAME_SEPARATORS);
    if (!*list)
        return FAIL(STRATA_ERR_SETTING, "the line lists no nodes, switches or racks");
    while (*list) {
        size_t prefix = strcspn(list, NAME_SEPARATORS "[");
        size_t length = prefix;
        while (list[length] == '[') {
            length += strcspn(list + length, "]");
            length += strcspn(list + length, NAME_SEPARATORS "[");
        }
        if (length > prefix) {
            TRY(for_each_numbered(reader, list, (int)prefix, (int)length, visit));
        } else {
            char name[2 * SBGP_PLACE_NAME_BYTES];
            snprintf(name, sizeof name, "%.*s", (int)length, list);
            TRY(visit(reader, name));
        }
        list += length + strspn(list + length, NAME_SEPARATORS);
    }
    return STRATA_OK;
}

static strata_status for_each_entry(struct reader *reader, const struct ini_file *file,
                                    entry_fn *visit)
{
    static const struct word sections[] = {
        {"nodes", SBGP_NODE},
        {"locations", SECTION_LOCATIONS},
        {"switches", SBGP_SWITCH},
        {"racks", SBGP_RACK},
    };
    for (size_t i = 0; i < file->count; i++) {
        const struct ini_entry *entry = &file->entries[i];
        reader->line = entry->line;
        TRY_AT(file->path, entry->line,
               entry->key ? visit(reader, entry)
                          : text_choose(entry->value, "section", sections, COUNT_OF(sections),
                                        &reader->section));
    }
    return STRATA_OK;
}

/* ---- First pass: the names ---------------------------------------------------------------- */

static strata_status add_place(struct reader *reader, const char *name, bool defined)
{
    struct sbgp_placement *placement = reader->placement;
    if (placement->place_count == SBGP_PLACEMENT_NAMES)
        return FAIL(STRATA_ERR_SETTING, "a placement may have at most %d names, with repeats",
                    SBGP_PLACEMENT_NAMES);
    struct sbgp_place *places = with_room(placement->places, sizeof *places, placement->place_count,
                                          &reader->place_capacity);
    if (!places)
        return FAIL_NO_MEMORY("the placement");
    placement->places = places;
    struct sbgp_place *place = &places[placement->place_count++];
    *place = (struct sbgp_place){.level = defined ? (enum sbgp_level)reader->section : SBGP_NODE,
                                 .defined = defined,
                                 .line = reader->line,
                                 .uplink = -1};
    if (!text_squeeze(place->name, sizeof place->name, name) || !*name ||
        strpbrk(name, SEPARATORS "[]=\"'"))
        return FAIL(STRATA_ERR_SETTING,
                    "'%.60s' is not a name, which is one word of at most %d bytes", name,
                    SBGP_PLACE_NAME_BYTES - 1);
    return STRATA_OK;
}

static strata_status add_member(struct reader *reader, const char *name)
{
    return add_place(reader, name, false);
}

static strata_status collect_names(struct reader *reader, const struct ini_entry *entry)
{
    if (reader->section == SECTION_LOCATIONS)
        return STRATA_OK;
    reader->placement->has_nodes |= reader->section == SBGP_NODE;
    reader->placement->has_switches |= reader->section == SBGP_SWITCH;
    reader->placement->has_racks |= reader->section == SBGP_RACK;
    TRY(add_place(reader, entry->key, true));
    return reader->section == SBGP_NODE ? STRATA_OK
                                        : for_each_name(reader, entry->value, add_member);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct sbgp_place *)a)->name, ((const struct sbgp_place *)b)->name);
}

static int by_name_with_definition_first(const void *a, const void *b)
{
    const struct sbgp_place *x = a;
    const struct sbgp_place *y = b;
    int order = by_name(x, y);
    if (order)
        return order;
    return x->defined != y->defined ? y->defined - x->defined : x->line - y->line;
}

static strata_status merge_names(struct sbgp_placement *placement)
{
    struct sbgp_place *places = placement->places;
    if (!places)
        return STRATA_OK;
    qsort(places, (size_t)placement->place_count, sizeof *places, by_name_with_definition_first);
    int count = 1;
    for (int i = 1; i < placement->place_count; i++) {
        const struct sbgp_place *kept = &places[count - 1];
        if (by_name(kept, &places[i]) != 0)
            places[count++] = places[i];
        else if (places[i].defined && places[i].level != kept->level)
            return FAIL_AT(placement->path, places[i].line, "'%s' is already a %s, on line %d",
                           kept->name, sbgp_level_name(kept->level), kept->line);
    }
    placement->place_count = count;
    return STRATA_OK;
}

static int find_place(const struct sbgp_placement *placement, const char *name)
{
    struct sbgp_place key;
    if (!placement->places || !text_squeeze(key.name, sizeof key.name, name))
        return -1;
    const struct sbgp_place *found =
        bsearch(&key, placement->places, (size_t)placement->place_count, sizeof key, by_name);
    return found ? (int)(found - placement->places) : -1;
}

/* ---- Second pass: what is where ----------------------------------------------------------- */

static strata_status put_on_node(struct reader *reader, int rank, int turn)
{
    (void)turn;
    int *node = &reader->placement->assignments[rank].node;
    if (*node >= 0)
        return FAIL(STRATA_ERR_SETTING, "rank %d is already on node '%s'", rank,
                    reader->placement->places[*node].name);
    *node = reader->owner;
    return STRATA_OK;
}

static strata_status put_at_location(struct reader *reader, int rank, int turn)
{
    struct sbgp_assignment *assignment = &reader->placement->assignments[rank];
    if (assignment->location >= 0)
        return FAIL(STRATA_ERR_SETTING, "rank %d already has a location, on line %d", rank,
                    reader->placement->locations[assignment->location].line);
    assignment->location = reader->placement->location_count - 1;
    assignment->turn = turn;
    return STRATA_OK;
}

static strata_status add_location(struct reader *reader, const struct ini_entry *entry)
{
    struct sbgp_placement *placement = reader->placement;
    struct sbgp_location *locations =
        with_room(placement->locations, sizeof *locations, placement->location_count,
                  &reader->location_capacity);
    if (!locations)
        return FAIL_NO_MEMORY("the placement");
    placement->locations = locations;
    struct sbgp_location *location = &locations[placement->location_count++];
    location->line = entry->line;
    TRY(sbgp_location_parse(entry->value, location));
    return for_each_rank(reader, entry->key, put_at_location);
}

static strata_status link_member(struct reader *reader, const char *name)
{
    struct sbgp_place *places = reader->placement->places;
    struct sbgp_place *member = &places[find_place(reader->placement, name)];
    if (member->uplink >= 0)
        return FAIL(STRATA_ERR_SETTING, "'%s' is already in the %s '%s'", member->name,
                    sbgp_level_name(places[member->uplink].level), places[member->uplink].name);
    member->uplink = reader->owner;
    return STRATA_OK;
}

static strata_status assign(struct reader *reader, const struct ini_entry *entry)
{
    if (reader->section == SECTION_LOCATIONS)
        return add_location(reader, entry);
    reader->owner = find_place(reader->placement, entry->key);
    return reader->section == SBGP_NODE ? for_each_rank(reader, entry->value, put_on_node)
                                        : for_each_name(reader, entry->value, link_member);
}

/* ---- The whole ---------------------------------------------------------------------------- */

static const struct sbgp_place *nearest_place(const struct sbgp_placement *placement,
                                              const char *typo, bool defined)
{
    struct guess guess = {.typo = typo};
    const struct sbgp_place *nearest = NULL;
    for (int i = 0; i < placement->place_count; i++)
        if (placement->places[i].defined == defined &&
            guess_consider(&guess, placement->places[i].name))
            nearest = &placement->places[i];
    return nearest;
}

/* A name with no line of its own is taken for a host, unless that cannot be what was meant: the
 * file names all its nodes, or the name stands among switches or racks. */
static strata_status check_members(const struct sbgp_placement *placement)
{
    bool *lists_groups = calloc((size_t)placement->place_count + 1, sizeof *lists_groups);
    if (!lists_groups)
        return FAIL_NO_MEMORY("the placement");
    const struct sbgp_place *places = placement->places;
    for (int i = 0; i < placement->place_count; i++)
        if (places[i].level != SBGP_NODE && places[i].uplink >= 0)
            lists_groups[places[i].uplink] = true;
    const struct sbgp_place *unknown = NULL;
    for (int i = 0; i < placement->place_count && !unknown; i++)
        if (!places[i].defined && (placement->has_nodes || lists_groups[places[i].uplink]))
            unknown = &places[i];
    free(lists_groups);
    if (!unknown)
        return STRATA_OK;
    return FAIL_AT(placement->path, unknown->line, "unknown %s '%s'; did you mean '%s'?",
                   placement->has_nodes ? "node, switch or rack" : "switch or rack", unknown->name,
                   nearest_place(placement, unknown->name, true)->name);
}

static strata_status check_nesting(const struct sbgp_placement *placement)
{
    const struct sbgp_place *places = placement->places;
    for (int i = 0; i < placement->place_count; i++) {
        int levels = 0;
        for (int above = places[i].uplink; above >= 0; above = places[above].uplink)
            if (++levels > SBGP_NETWORK_LEVELS)
                return FAIL_AT(placement->path, places[above].line,
                               "'%s' is inside itself, or more than %d levels above a node",
                               places[above].name, SBGP_NETWORK_LEVELS);
    }
    return STRATA_OK;
}

static uint64_t hash_location(uint64_t hash, const struct sbgp_location *location)
{
    for (int i = 0; i < location->step_count; i++) {
        const struct sbgp_location_step *step = &location->steps[i];
        hash = hash_word(hash, 2 * step->level + step->starts_path);
        hash = hash_bytes(hash, &step->range, sizeof step->range);
    }
    return hash;
}

static uint64_t hash_meaning(const struct sbgp_placement *placement, int ranks)
{
    uint64_t hash = 0;
    for (int i = 0; i < placement->place_count; i++) {
        const struct sbgp_place *place = &placement->places[i];
        hash = hash_bytes(hash, place->name, strlen(place->name) + 1);
        hash = hash_word(hash_word(hash, place->level), (uint64_t)place->uplink);
    }
    for (int rank = 0; rank < ranks; rank++) {
        const struct sbgp_assignment *assignment = &placement->assignments[rank];
        hash = hash_word(hash_word(hash, (uint64_t)assignment->node), (uint64_t)assignment->turn);
        if (assignment->location >= 0)
            hash = hash_location(hash, &placement->locations[assignment->location]);
    }
    return hash | 1;
}

static strata_status interpret(struct sbgp_placement *placement, const struct ini_file *file,
                               int ranks)
{
    for (int rank = 0; rank < ranks; rank++)
        placement->assignments[rank] = (struct sbgp_assignment){.node = -1, .location = -1};
    struct reader reader = {.placement = placement, .ranks = ranks};
    TRY(for_each_entry(&reader, file, collect_names));
    TRY(merge_names(placement));
    TRY(for_each_entry(&reader, file, assign));
    TRY(check_members(placement));
    TRY(check_nesting(placement));
    for (int rank = 0; rank < ranks && placement->has_nodes; rank++) {
        struct sbgp_assignment *assignment = &placement->assignments[rank];
        if (assignment->node < 0)
            return FAIL_AT(file->path, 0, "[nodes] puts rank %d on no node; the job has %d ranks",
                           rank, ranks);
        assignment->index = placement->places[assignment->node].ranks++;
    }
    placement->hash = hash_meaning(placement, ranks);
    /* A file of switches alone, as a large job has, costs nothing for each rank. */
    if (!placement->has_nodes && placement->location_count == 0) {
        free(placement->assignments);
        placement->assignments = NULL;
    }
    return STRATA_OK;
}

strata_status sbgp_placement_read(const char *path, const char *text, int ranks,
                                  struct sbgp_placement **placement)
{
    struct sbgp_placement *made = *placement = calloc(1, sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY("the placement");
    made->path = strdup(path);
    made->assignments = calloc((size_t)ranks, sizeof *made->assignments);
    if (!made->path || !made->assignments)
        return FAIL_NO_MEMORY("the placement");
    struct ini_file file = {.path = path, .kind = "placement", .byte_limit = SBGP_PLACEMENT_BYTES};
    strata_status status = ini_file_read(&file, text);
    if (status == STRATA_OK)
        status = interpret(made, &file, ranks);
    ini_file_close(&file);
    return status;
}

void sbgp_placement_free(struct sbgp_placement *placement)
{
    if (!placement)
        return;
    free(placement->path);
    free(placement->assignments);
    free(placement->locations);
    free(placement->places);
    free(placement);
}

int sbgp_place_above(const struct sbgp_placement *placement, int place, enum sbgp_level level)
{
    while (place >= 0 && placement->places[place].level != level)
        place = placement->places[place].uplink;
    return place;
}

strata_status sbgp_placement_uplink(const struct sbgp_placement *placement, const char *node_name,
                                    int *uplink)
{
    *uplink = -1;
    if (!placement->has_switches && !placement->has_racks)
        return STRATA_OK;
    char short_name[SBGP_PLACE_NAME_BYTES];
    snprintf(short_name, sizeof short_name, "%.*s", (int)strcspn(node_name, "."), node_name);
    int node = find_place(placement, node_name);
    if (node < 0)
        node = find_place(placement, short_name);
    if (node >= 0 && placement->places[node].level == SBGP_NODE)
        *uplink = placement->places[node].uplink;

    const struct sbgp_place *nearest =
        *uplink < 0 ? nearest_place(placement, node_name, false) : NULL;
    if (nearest)
        return FAIL_AT(placement->path, nearest->line,
                       "no switch or rack lists the node '%s'; the nearest name is '%s'", node_name,
                       nearest->name);
    if (*uplink < 0)
        return FAIL_AT(placement->path, 0, "no switch or rack lists the node '%s'", node_name);
    if (placement->has_racks && sbgp_place_above(placement, *uplink, SBGP_RACK) < 0)
        return FAIL_AT(placement->path, placement->places[*uplink].line,
                       "no rack lists the switch '%s', though the file has racks",
                       placement->places[*uplink].name);
    return STRATA_OK;
}
