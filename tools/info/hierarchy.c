#include "hierarchy.h"

#include "common/tool.h"
#include "sbgp/placement.h"

#include <string.h>

enum { RUNS_SHOWN = 4, KINDS_SHOWN = 6, ALIKE_SHOWN = 2 };

static int compare_ranks(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

struct phrase ranks_text(int *ranks, int count)
{
    struct phrase phrase = {""};
    qsort(ranks, (size_t)count, sizeof *ranks, compare_ranks);
    int first = 0;
    for (int runs = 0; first < count && runs < RUNS_SHOWN; runs++) {
        int step = first + 1 < count ? ranks[first + 1] - ranks[first] : 0;
        int last = first;
        while (last + 1 < count && ranks[last + 1] - ranks[last] == step)
            last++;
        if (step > 1 && last - first < 3)
            last = first;
        phrase_add(&phrase, "%s%d", runs ? ", " : "", ranks[first]);
        if (last > first)
            phrase_add(&phrase, step > 1 ? "-%d/%d" : "-%d", ranks[last], step);
        first = last + 1;
    }
    if (first < count)
        phrase_add(&phrase, ", ...");
    return phrase;
}

/* ---- The outline: what is shown of the tree ---- */

/* One subgroup, or several siblings summed up. */
struct entry {
    int number, parent, depth;
    const char *level;
    bool is_summary;
    struct phrase title, ranks, leaders;
};

struct outline {
    const struct subject *subject;
    const struct sbgp_tree *tree;
    bool full;
    void (*show)(const struct entry *entry);
    uint64_t *shapes; /* by group: equal for groups that are alike */
    int entries;
};

static bool is_node(const struct sbgp_tree *tree, const struct sbgp_group *group)
{
    return sbgp_node(tree, tree->node_at[group->first]) == group;
}

/* A node of one rank is a leaf, but under flat levels a leaf only stands in for a node. */
static const char *level_of(const struct subject *subject, const struct sbgp_group *group)
{
    const struct sbgp_tree *tree = &subject->topology->tree;
    return is_node(tree, group) && tree->nodes == subject->machine->nodes ? "node" : group->level;
}

static bool is_level(const struct subject *subject, const struct sbgp_group *group,
                     const char *level)
{
    return strcmp(level_of(subject, group), level) == 0;
}

/* The lowest switch or rack that holds both ends of a group, or NULL. */
static const char *place_name(const struct subject *subject, const struct sbgp_group *group)
{
    const struct sbgp_job *job = subject->topology->job;
    const int *ranks = subject->topology->tree.rank_at + group->first;
    const struct sbgp_place *places = job->placement->places;
    for (int a = job->localities[ranks[0]].uplink; a >= 0; a = places[a].uplink)
        for (int b = job->localities[ranks[group->size - 1]].uplink; b >= 0; b = places[b].uplink)
            if (a == b)
                return places[a].name;
    return NULL;
}

/* Of a node, a switch or a rack; any other group has none. */
static const char *name_of(const struct subject *subject, const struct sbgp_group *group)
{
    if (is_level(subject, group, "node"))
        return subject_node_name(subject, subject->topology->tree.rank_at[group->first]);
    if (is_level(subject, group, "switch") || is_level(subject, group, "rack"))
        return place_name(subject, group);
    return NULL;
}

/* Such as "socket", "switch leaf1" or "node0". */
static struct phrase title_of(const struct subject *subject, const struct sbgp_group *group)
{
    const char *level = level_of(subject, group);
    const char *name = name_of(subject, group);
    if (name && strncmp(name, level, strlen(level)) != 0)
        return phrase_of("%s %s", level, name);
    return phrase_of("%s", name ? name : level);
}

/* Children come before their parents among the groups. */
static void find_shapes(struct outline *outline)
{
    const struct sbgp_tree *tree = outline->tree;
    outline->shapes = allocate((size_t)tree->group_count, sizeof *outline->shapes);
    for (int index = 0; index < tree->group_count; index++) {
        const struct sbgp_group *group = &tree->groups[index];
        uint64_t shape = hash_bytes((uint64_t)(group->leader - group->first), group->level,
                                    strlen(group->level));
        for (int i = 0; i < group->child_count; i++)
            shape = hash_word(shape, outline->shapes[tree->children[group->first_child + i]]);
        outline->shapes[index] = shape;
    }
}

/* Shows `entry` with the ranks and leaders of some groups, and returns its number. */
static int show(struct outline *outline, struct entry entry, const int *groups, int count)
{
    const struct sbgp_tree *tree = outline->tree;
    int total = 0;
    for (int i = 0; i < count; i++)
        total += tree->groups[groups[i]].size;
    int *ranks = allocate((size_t)total, sizeof *ranks);
    for (int i = 0, used = 0; i < count; i++)
        for (int k = 0; k < tree->groups[groups[i]].size; k++)
            ranks[used++] = tree->rank_at[tree->groups[groups[i]].first + k];
    entry.ranks = phrase_of("%s %s", total > 1 ? "ranks" : "rank", ranks_text(ranks, total).text);
    for (int i = 0; i < count; i++)
        ranks[i] = tree->rank_at[tree->groups[groups[i]].leader];
    if (total > count)
        entry.leaders = phrase_of("led by %s", ranks_text(ranks, count).text);
    free(ranks);
    entry.number = outline->entries++;
    outline->show(&entry);
    return entry.number;
}

static void show_group(struct outline *outline, int index, int parent, int depth);

// NOLINTNEXTLINE(misc-no-recursion): no deeper than the tree
static void show_alike(struct outline *outline, const int *groups, int count, int parent, int depth)
{
    const struct sbgp_group *first = &outline->tree->groups[groups[0]];
    struct entry entry = {
        .parent = parent, .depth = depth, .level = level_of(outline->subject, first)};
    if (is_level(outline->subject, first, "rank")) {
        entry.title = phrase_of("in no smaller subgroup");
        show(outline, entry, groups, count);
        return;
    }
    int shown = outline->full || count <= ALIKE_SHOWN ? count : 1;
    for (int i = 0; i < shown; i++)
        show_group(outline, groups[i], parent, depth);
    entry.is_summary = true;
    entry.title = phrase_of("%s more like it", number_text((uint64_t)(count - shown)).text);
    if (shown < count)
        show(outline, entry, groups + shown, count - shown);
}

/* Takes the siblings that are like the first out of `left`, and returns how many there were. */
static int take_alike(const struct outline *outline, int *left, int count, int *alike)
{
    uint64_t shape = outline->shapes[left[0]];
    int taken = 0;
    for (int i = 0; i < count; i++) {
        if (outline->shapes[left[i]] == shape)
            alike[taken++] = left[i];
        else
            left[i - taken] = left[i];
    }
    return taken;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than the tree
static void show_group(struct outline *outline, int index, int parent, int depth)
{
    const struct subject *subject = outline->subject;
    const struct sbgp_tree *tree = outline->tree;
    const struct sbgp_group *group = &tree->groups[index];
    struct entry entry = {.parent = parent, .depth = depth, .level = level_of(subject, group)};
    entry.title = title_of(subject, group);
    int number = show(outline, entry, &index, 1);
    if (group->height == 0 ||
        (group->height == 1 && is_level(subject, sbgp_child(tree, group, 0), "rank")))
        return;

    int count = group->child_count;
    int *left = allocate(2 * (size_t)count, sizeof *left);
    int *alike = left + count;
    memcpy(left, &tree->children[group->first_child], (size_t)count * sizeof *left);
    for (int kinds = 0; count > 0 && (outline->full || kinds < KINDS_SHOWN); kinds++) {
        int taken = take_alike(outline, left, count, alike);
        show_alike(outline, alike, taken, number, depth + 1);
        count -= taken;
    }
    entry = (struct entry){.parent = number, .depth = depth + 1, .level = "", .is_summary = true};
    entry.title = phrase_of("%s more of other shapes", number_text((uint64_t)count).text);
    if (count > 0)
        show(outline, entry, left, count);
    free(left);
}

static void walk(const struct subject *subject, bool full, void (*shower)(const struct entry *))
{
    struct outline outline = {subject, &subject->topology->tree, full, shower, NULL, 0};
    find_shapes(&outline);
    show_group(&outline, outline.tree->top, -1, 0);
    free(outline.shapes);
}

/* ---- Text ---- */

static void print_entry(const struct entry *entry)
{
    int indent = 2 * (entry->depth + 1);
    printf("%*s%-*s %s%s%s\n", indent, "", max_int(32 - indent, 0), entry->title.text,
           entry->ranks.text, *entry->leaders.text ? "; " : "", entry->leaders.text);
}

void hierarchy_print(const struct subject *subject, bool full) { walk(subject, full, print_entry); }

/* ---- Graphviz ---- */

static const char *colour_of(const char *level)
{
    static const char *const colours[][2] = {
        {"network", "#cfe2f3"}, {"rack", "#dbe9f6"}, {"switch", "#e7f0f9"}, {"node", "#fce5b8"},
        {"part", "#eeeeee"},    {"rank", "#ffffff"}, {"", "#ffffff"},
    };
    for (size_t i = 0; i < COUNT_OF(colours); i++)
        if (strcmp(level, colours[i][0]) == 0)
            return colours[i][1];
    return "#d9ead3";
}

static void print_escaped(const char *text)
{
    for (; *text; text++) {
        if (strchr("<>&\"", *text))
            printf("&#%d;", *text);
        else
            putchar(*text);
    }
}

static void draw_entry(const struct entry *entry)
{
    printf("  g%d [fillcolor=\"%s\"%s, label=<<b>", entry->number, colour_of(entry->level),
           entry->is_summary ? ", style=\"rounded,filled,dashed\"" : "");
    print_escaped(entry->title.text);
    printf("</b><br/>%s%s%s>];\n", entry->ranks.text, *entry->leaders.text ? "<br/>" : "",
           entry->leaders.text);
    if (entry->parent >= 0)
        printf("  g%d -> g%d%s;\n", entry->parent, entry->number,
               entry->is_summary ? " [style=dashed]" : "");
}

void hierarchy_draw(const struct subject *subject, bool full)
{
    printf(
        "digraph hierarchy {\n"
        "  graph [ordering=out, nodesep=0.2, ranksep=0.35];\n"
        "  node [shape=box, style=\"rounded,filled\", color=\"#666666\", fontname=\"Helvetica\", "
        "fontsize=11];\n"
        "  edge [arrowhead=none, color=\"#666666\"];\n");
    walk(subject, full, draw_entry);
    printf("}\n");
}

/* ---- JSON ---- */

// NOLINTNEXTLINE(misc-no-recursion): no deeper than the tree
static void write_group(const struct subject *subject, struct json *json, const char *key,
                        const struct sbgp_group *group)
{
    const struct sbgp_tree *tree = &subject->topology->tree;
    json_object(json, key);
    json_string(json, "level", level_of(subject, group));
    json_string(json, "name", name_of(subject, group));
    json_count(json, "size", (uint64_t)group->size);
    json_count(json, "leader", (uint64_t)tree->rank_at[group->leader]);

    json->one_line_from = json->depth + 1;
    json_array(json, "ranks");
    if (group->height == 0)
        json_count(json, NULL, (uint64_t)tree->rank_at[group->first]);
    for (int i = 0; i < group->child_count; i++)
        if (is_level(subject, sbgp_child(tree, group, i), "rank"))
            json_count(json, NULL, (uint64_t)tree->rank_at[sbgp_child(tree, group, i)->first]);
    json_end(json);
    json->one_line_from = 0;

    json_array(json, "groups");
    for (int i = 0; i < group->child_count; i++)
        if (!is_level(subject, sbgp_child(tree, group, i), "rank"))
            write_group(subject, json, NULL, sbgp_child(tree, group, i));
    json_end(json);
    json_end(json);
}

void hierarchy_write(const struct subject *subject, struct json *json)
{
    const struct sbgp_tree *tree = &subject->topology->tree;
    write_group(subject, json, "tree", &tree->groups[tree->top]);
}
