/* The tree is built from the top: a range of positions is sorted by what its ranks share at the
 * next level down, and each run of equals becomes a child. */
#include "sbgp/tree.h"

#include "base/status.h"
#include "base/util.h"
#include "sbgp/placement.h"

#include <stdlib.h>
#include <string.h>

/* The rank at a position, and the largest thing below the current group that holds it. */
struct item {
    uint64_t key;
    enum sbgp_level level;
    int rank;
    int lowest; /* the lowest rank with the same key and level */
};

struct builder {
    const struct sbgp_job *job;
    const int *members;
    struct sbgp_tree *tree;
    unsigned levels;
    int group_limit;
    bool spans_nodes;
    struct item *items;
    int *waiting; /* a group's finished children wait for it from its first position on */
    int child_count;
};

static const struct sbgp_locality *locality_of(const struct builder *builder, int rank)
{
    return &builder->job->localities[builder->members ? builder->members[rank] : rank];
}

static int by_key(const void *a, const void *b)
{
    const struct item *x = a;
    const struct item *y = b;
    if (x->key != y->key)
        return x->key < y->key ? -1 : 1;
    return x->level != y->level ? (int)x->level - (int)y->level : x->rank - y->rank;
}

static int by_lowest(const void *a, const void *b)
{
    const struct item *x = a;
    const struct item *y = b;
    return x->lowest != y->lowest ? x->lowest - y->lowest : x->rank - y->rank;
}

static void sort(struct item *items, int count, int (*order)(const void *, const void *))
{
    for (int i = 1; i < count; i++) {
        if (order(&items[i - 1], &items[i]) > 0) {
            qsort(items, (size_t)count, sizeof *items, order);
            return;
        }
    }
}

/* Brings equal items together, with the runs in the order of their lowest ranks. */
static void form_runs(struct item *items, int count)
{
    sort(items, count, by_key);
    for (int i = 0; i < count; i++) {
        bool same =
            i > 0 && items[i].key == items[i - 1].key && items[i].level == items[i - 1].level;
        items[i].lowest = same ? items[i - 1].lowest : items[i].rank;
    }
    sort(items, count, by_lowest);
}

static int end_of_run(const struct item *items, int start, int end)
{
    int position = start + 1;
    while (position < end && items[position].lowest == items[start].lowest)
        position++;
    return position;
}

static bool leader_is_near_network(const struct builder *builder, int group)
{
    int rank = builder->items[builder->tree->groups[group].leader].rank;
    return locality_of(builder, rank)->flags & SBGP_NEAR_NETWORK;
}

static void name_level(struct sbgp_group *group, const char *level)
{
    snprintf(group->level, sizeof group->level, "%s", level);
}

/* Returns the new group, or the only child. */
static int join(struct builder *builder, const int *children, int count, const char *level,
                bool prefer_near_network)
{
    if (count == 1)
        return children[0];
    struct sbgp_tree *tree = builder->tree;
    int index = tree->group_count++;
    struct sbgp_group *group = &tree->groups[index];
    *group = (struct sbgp_group){.first = tree->groups[children[0]].first,
                                 .leader = tree->groups[children[0]].leader,
                                 .parent = -1,
                                 .first_child = builder->child_count,
                                 .child_count = count};
    name_level(group, level);
    for (int i = 0; i < count; i++) {
        struct sbgp_group *child = &tree->groups[children[i]];
        tree->children[builder->child_count++] = children[i];
        child->parent = index;
        group->size += child->size;
        group->height = max_int(group->height, child->height + 1);
        if (prefer_near_network && leader_is_near_network(builder, children[i])) {
            group->leader = child->leader;
            prefer_near_network = false;
        }
    }
    return index;
}

static int join_within_limit(struct builder *builder, int *children, int count, const char *level)
{
    while (count > builder->group_limit) {
        int parts = (count - 1) / builder->group_limit + 1;
        for (int part = 0, taken = 0; part < parts; part++) {
            int size = count / parts + (part < count % parts);
            children[part] = join(builder, children + taken, size, "part", builder->spans_nodes);
            taken += size;
        }
        count = parts;
    }
    return join(builder, children, count, level, builder->spans_nodes);
}

/* Keys an item by its largest object of fewer than `cpus` CPUs. With none it stands alone. */
static void key_by_hardware(const struct builder *builder, struct item *item, unsigned cpus)
{
    const struct sbgp_object *objects = locality_of(builder, item->rank)->objects;
    item->key = (uint64_t)item->rank;
    item->level = SBGP_PU;
    for (enum sbgp_level level = 0; level < SBGP_HARDWARE_LEVELS; level++) {
        if (builder->levels >> level & 1 && objects[level].cpus < cpus &&
            objects[level].cpus > item->key >> 32) {
            item->key = (uint64_t)objects[level].cpus << 32 | objects[level].first_cpu;
            item->level = level;
        }
    }
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than there are levels
static int build_inside_node(struct builder *builder, int first, int end, unsigned cpus,
                             enum sbgp_level level)
{
    if (end - first == 1)
        return first;
    struct item *items = builder->items;
    for (int position = first; position < end; position++)
        key_by_hardware(builder, &items[position], cpus);
    form_runs(items + first, end - first);
    int count = 0;
    for (int start = first, stop; start < end; start = stop) {
        stop = end_of_run(items, start, end);
        int child = build_inside_node(builder, start, stop, (unsigned)(items[start].key >> 32),
                                      items[start].level);
        builder->waiting[first + count++] = child;
    }
    return join_within_limit(builder, builder->waiting + first, count, sbgp_level_name(level));
}

static int build_node(struct builder *builder, int first, int end)
{
    struct sbgp_tree *tree = builder->tree;
    int group = build_inside_node(builder, first, end, UINT16_MAX + 1, SBGP_NODE);
    if (end - first > 1)
        name_level(&tree->groups[group], sbgp_level_name(SBGP_NODE));
    for (int position = first; position < end; position++)
        tree->node_at[position] = tree->nodes;
    tree->node_groups[tree->nodes++] = group;
    tree->largest_node = max_int(tree->largest_node, end - first);
    return group;
}

/* Keys an item by the switch, rack or node that is right under the place `above`. */
static void key_by_network(const struct builder *builder, struct item *item, int above)
{
    const struct sbgp_locality *record = locality_of(builder, item->rank);
    item->level = SBGP_NODE;
    if (builder->levels >> SBGP_FLAT) {
        item->key = builder->spans_nodes ? (uint64_t)item->rank : 0;
        return;
    }
    item->key = record->node;
    const struct sbgp_placement *placement = builder->job->placement;
    for (int place = placement ? record->uplink : above; place != above && place >= 0;
         place = placement->places[place].uplink) {
        item->key = (uint64_t)place;
        item->level = placement->places[place].level;
    }
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than there are levels
static int build_network(struct builder *builder, int first, int end, int place, const char *level)
{
    struct item *items = builder->items;
    for (int position = first; position < end; position++)
        key_by_network(builder, &items[position], place);
    form_runs(items + first, end - first);
    int count = 0;
    for (int start = first, stop; start < end; start = stop) {
        stop = end_of_run(items, start, end);
        int child = items[start].level == SBGP_NODE
                        ? build_node(builder, start, stop)
                        : build_network(builder, start, stop, (int)items[start].key,
                                        sbgp_level_name(items[start].level));
        builder->waiting[first + count++] = child;
    }
    return join(builder, builder->waiting + first, count, level, false);
}

static void build(struct builder *builder)
{
    struct sbgp_tree *tree = builder->tree;
    for (int rank = 0; rank < tree->ranks; rank++) {
        builder->items[rank].rank = rank;
        builder->spans_nodes |= locality_of(builder, rank)->node != locality_of(builder, 0)->node;
        tree->groups[rank] = (struct sbgp_group){
            .first = rank, .size = 1, .leader = rank, .parent = -1, .level = "rank"};
    }
    tree->group_count = tree->ranks;
    tree->top = build_network(builder, 0, tree->ranks, -1, "network");

    for (int position = 0; position < tree->ranks; position++) {
        tree->rank_at[position] = builder->items[position].rank;
        tree->position_of[builder->items[position].rank] = position;
    }
    tree->nodes_in_rank_order = true;
    for (int rank = 1; rank < tree->ranks; rank++)
        if (tree->node_at[tree->position_of[rank]] < tree->node_at[tree->position_of[rank - 1]])
            tree->nodes_in_rank_order = false;
}

/* The arrays were made for the worst case, and a team may live long. */
static void *shrunk(void *array, int count, size_t element_bytes)
{
    void *smaller = realloc(array, (size_t)max_int(count, 1) * element_bytes);
    return smaller ? smaller : array;
}

static strata_status allocate_and_build(struct builder *builder)
{
    struct sbgp_tree *tree = builder->tree;
    size_t ranks = (size_t)tree->ranks;
    tree->rank_at = malloc(ranks * sizeof(int));
    tree->position_of = malloc(ranks * sizeof(int));
    tree->node_at = malloc(ranks * sizeof(int));
    tree->node_groups = malloc(ranks * sizeof(int));
    tree->children = malloc(2 * ranks * sizeof(int));
    tree->groups = calloc(2 * ranks, sizeof *tree->groups);
    if (!builder->items || !builder->waiting || !tree->rank_at || !tree->position_of ||
        !tree->node_at || !tree->node_groups || !tree->children || !tree->groups)
        return FAIL_NO_MEMORY("a team's subgroups");
    build(builder);
    if (tree->groups[tree->top].height > SBGP_MAX_HEIGHT)
        return FAIL(
            STRATA_ERR_SETTING,
            "the subgroups are more than %d levels deep; raise GROUP_LIMIT or name fewer LEVELS",
            SBGP_MAX_HEIGHT);
    tree->groups = shrunk(tree->groups, tree->group_count, sizeof *tree->groups);
    tree->children = shrunk(tree->children, builder->child_count, sizeof(int));
    tree->node_groups = shrunk(tree->node_groups, tree->nodes, sizeof(int));
    return STRATA_OK;
}

/* ---- The job's table ---- */

struct sbgp_tree_table {
    struct sbgp_tree tree; /* but for its pointers */
    unsigned levels;
    int group_limit;
    int numbers[];
};

/* Of each rank: one in each of four arrays, and room for two children. */
enum { NUMBERS_PER_RANK = 6 };

size_t sbgp_tree_table_bytes(int ranks)
{
    return sizeof(struct sbgp_tree_table) +
           (size_t)ranks * (NUMBERS_PER_RANK * sizeof(int) + 2 * sizeof(struct sbgp_group));
}

static struct sbgp_tree borrow(struct sbgp_tree_table *table)
{
    struct sbgp_tree tree = table->tree;
    tree.borrowed = true;
    tree.rank_at = table->numbers;
    tree.position_of = tree.rank_at + tree.ranks;
    tree.node_at = tree.position_of + tree.ranks;
    tree.node_groups = tree.node_at + tree.ranks;
    tree.children = tree.node_groups + tree.ranks;
    tree.groups = (struct sbgp_group *)(table->numbers + (size_t)tree.ranks * NUMBERS_PER_RANK);
    return tree;
}

static bool table_fits(const struct builder *builder)
{
    const struct sbgp_tree_table *table = builder->job->tree_table;
    bool fits = table && builder->tree->ranks == builder->job->ranks &&
                table->levels == builder->levels && table->group_limit == builder->group_limit;
    for (int rank = 0; fits && builder->members && rank < builder->job->ranks; rank++)
        fits = builder->members[rank] == rank;
    return fits;
}

strata_status sbgp_tree_table_fill(const struct sbgp_job *job, const char *levels, int group_limit,
                                   struct sbgp_tree_table *table)
{
    struct sbgp_tree own;
    TRY(sbgp_levels_parse(levels, &table->levels));
    TRY(sbgp_tree_build(job, NULL, job->ranks, levels, group_limit, &own));
    table->tree = own;
    table->group_limit = table->levels >> SBGP_FLAT ? job->ranks : group_limit;
    struct sbgp_tree shared = borrow(table);
    size_t by_rank = (size_t)own.ranks * sizeof(int);
    memcpy(shared.rank_at, own.rank_at, by_rank);
    memcpy(shared.position_of, own.position_of, by_rank);
    memcpy(shared.node_at, own.node_at, by_rank);
    memcpy(shared.node_groups, own.node_groups, (size_t)own.nodes * sizeof(int));
    memcpy(shared.children, own.children, (size_t)(own.group_count - 1) * sizeof(int));
    memcpy(shared.groups, own.groups, (size_t)own.group_count * sizeof *own.groups);
    sbgp_tree_free(&own);
    return STRATA_OK;
}

/* ---- Building and freeing ---- */

strata_status sbgp_tree_build(const struct sbgp_job *job, const int *members, int ranks,
                              const char *levels, int group_limit, struct sbgp_tree *tree)
{
    *tree = (struct sbgp_tree){.ranks = ranks};
    if (ranks < 1 || group_limit < 2)
        return FAIL(STRATA_ERR_ARGUMENT, "a tree needs a rank, and room for two in a subgroup");
    struct builder builder = {.job = job, .members = members, .tree = tree};
    if (sbgp_levels_parse(levels, &builder.levels) != STRATA_OK)
        return FAIL(STRATA_ERR_SETTING, "LEVELS: %s", strata_last_error());
    builder.group_limit = builder.levels >> SBGP_FLAT ? ranks : group_limit;
    if (table_fits(&builder)) {
        *tree = borrow(job->tree_table);
        return STRATA_OK;
    }
    struct item *items = builder.items = malloc((size_t)ranks * sizeof *items);
    int *waiting = builder.waiting = calloc((size_t)ranks, sizeof *waiting);
    strata_status status = allocate_and_build(&builder);
    free(items);
    free(waiting);
    if (status != STRATA_OK)
        sbgp_tree_free(tree);
    return status;
}

void sbgp_tree_free(struct sbgp_tree *tree)
{
    void *arrays[] = {tree->rank_at,  tree->position_of, tree->groups,
                      tree->children, tree->node_groups, tree->node_at};
    for (size_t i = 0; !tree->borrowed && i < COUNT_OF(arrays); i++)
        free(arrays[i]);
    *tree = (struct sbgp_tree){0};
}
