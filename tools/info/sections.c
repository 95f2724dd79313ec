#include "sections.h"

#include "common/tool.h"
#include "hierarchy.h"
#include "ml/team/team.h"
#include "op/component.h"

#include <string.h>

enum { PAGE_WIDTH = 100 };

static void print_wrapped(int indent, const char *text)
{
    while (*text) {
        size_t length = strlen(text);
        size_t room = (size_t)(PAGE_WIDTH - indent);
        const char *gap = length > room ? memrchr(text, ' ', room + 1) : NULL;
        length = gap ? (size_t)(gap - text) : length;
        printf("%*s%.*s\n", indent, "", (int)length, text);
        text += length + (gap != NULL);
    }
}

void describe_job(const struct subject *subject, struct json *json)
{
    const struct sbgp_tree *tree = subject->machine;
    if (json) {
        json_object(json, "job");
        json_bool(json, "imagined", !subject->world);
        json_count(json, "ranks", (uint64_t)tree->ranks);
        json_count(json, "nodes", (uint64_t)tree->nodes);
        json_count(json, "largest_node", (uint64_t)tree->largest_node);
        json_end(json);
        return;
    }
    printf("Strata %s, %s job of %s on %s\n", strata_version(),
           subject->world ? "in a" : "for an imagined",
           count_text((uint64_t)tree->ranks, "rank").text,
           count_text((uint64_t)tree->nodes, "node").text);
}

/* ---- Warnings ---- */

/* A rank that has its node to itself loses little by wandering. */
static bool is_unbound(const struct subject *subject, int rank)
{
    const struct sbgp_tree *tree = subject->machine;
    return !(subject->topology->job->localities[rank].flags & SBGP_BOUND) &&
           sbgp_node(tree, tree->node_at[tree->position_of[rank]])->size > 1;
}

static bool is_crowded(const struct subject *subject, int rank) { return subject->crowded[rank]; }

static const struct warning {
    const char *kind;
    bool (*applies)(const struct subject *subject, int rank);
    const char *text;
} warnings[] = {
    {"unbound", is_unbound,
     "They join no subgroup below their node, and may move away from their memory. Bind them, as "
     "with mpirun --bind-to core."},
    {"crowded", is_crowded,
     "They outnumber the CPUs that they may use, so each wait costs a trip through the scheduler. "
     "Start fewer ranks on a node, or give them more CPUs."},
};

void describe_warnings(const struct subject *subject, struct json *json)
{
    int *ranks = allocate((size_t)subject->topology->ranks, sizeof *ranks);
    if (json)
        json_array(json, "warnings");
    for (const struct warning *warning = warnings; warning < warnings + COUNT_OF(warnings);
         warning++) {
        int count = 0;
        for (int rank = 0; rank < subject->topology->ranks; rank++)
            if (warning->applies(subject, rank))
                ranks[count++] = rank;
        if (count && json) {
            json_object(json, NULL);
            json_string(json, "kind", warning->kind);
            json_count(json, "count", (uint64_t)count);
            json_string(json, "ranks", ranks_text(ranks, count).text);
            json_string(json, "advice", warning->text);
            json_end(json);
        } else if (count) {
            printf("\nWarning: %s %s %s: %s\n", count_text((uint64_t)count, "rank").text,
                   count == 1 ? "is" : "are", warning->kind, ranks_text(ranks, count).text);
            print_wrapped(2, warning->text);
        }
    }
    if (json)
        json_end(json);
    free(ranks);
}

/* ---- The network ---- */

/* A preview is one line: "PROVIDER on INTERFACE: REASON". */
static struct ofi_description preview(const struct settings *settings, char *line, size_t capacity)
{
    if (ofi_preview(settings, line, capacity) != STRATA_OK)
        return (struct ofi_description){.reason = strata_last_error()};
    char *interface = strstr(line, " on ");
    char *reason = interface ? strstr(interface, ": ") : NULL;
    if (!reason)
        return (struct ofi_description){.reason = line};
    *interface = *reason = '\0';
    return (struct ofi_description){
        .provider = line, .interface = interface + strlen(" on "), .reason = reason + strlen(": ")};
}

void describe_network(const struct subject *subject, struct json *json)
{
    char line[2 * STATUS_MESSAGE_BYTES];
    struct ofi_description network = {.reason = "a job on one node loads no libfabric"};
    if (subject->world && subject->world->exec.context->endpoint)
        network = *ofi_describe(subject->world->exec.context->endpoint);
    else if (subject->machine->nodes > 1)
        network = preview(subject->settings, line, sizeof line);
    if (json) {
        json_object(json, "network");
        json_string(json, "provider", network.provider);
        json_string(json, "interface", network.interface);
        json_string(json, "reason", network.reason);
        json_end(json);
        return;
    }
    printf("\nNetwork\n");
    if (network.provider)
        printf("  provider %s, interface %s, %s\n", network.provider, network.interface,
               subject->world ? "on rank 0" : "between hosts like this one");
    else
        printf("  none\n");
    print_wrapped(2, phrase_of("why: %s", network.reason).text);
}

/* ---- Kernels ---- */

static void write_kernels(struct json *json)
{
    json_object(json, "kernels");
    json->one_line_from = json->depth + 1;
    for (strata_type type = STRATA_BYTE; type < OP_TYPE_LIMIT; type++) {
        json_object(json, op_type_name(type));
        for (strata_op op = STRATA_SUM; op < OP_LIMIT; op++)
            if (op_component(op, type))
                json_string(json, op_name(op), op_component(op, type));
        json_end(json);
    }
    json->one_line_from = 0;
    json_end(json);
}

/* Such as "avx2 for sum, min; portable for product". */
static struct phrase kernels_of(strata_type type)
{
    struct phrase phrase = {""};
    struct phrase only = {""};
    int components = 0;
    for (const struct op_component *const *component = op_components; *component; component++) {
        int served = 0;
        for (strata_op op = STRATA_SUM; op < OP_LIMIT; op++) {
            const char *name = op_component(op, type);
            if (!name || strcmp(name, (*component)->name) != 0)
                continue;
            if (served++)
                phrase_add(&phrase, ", %s", op_name(op));
            else
                phrase_add(&phrase, "%s%s for %s", components++ ? "; " : "", name, op_name(op));
            only = phrase_of("%s", name);
        }
    }
    return components == 1 ? only : phrase;
}

void describe_kernels(const struct subject *subject, struct json *json)
{
    bool listed[OP_TYPE_LIMIT] = {false};
    if (json) {
        write_kernels(json);
        return;
    }
    printf("\nReduction kernels, on %s\n", subject->world ? "rank 0" : "this CPU");
    for (strata_type first = STRATA_BYTE; first < OP_TYPE_LIMIT; first++) {
        char types[OP_TYPE_LIMIT * TEXT_NUMBER_BYTES] = "";
        struct phrase kernels = kernels_of(first);
        for (strata_type type = first, used = 0; type < OP_TYPE_LIMIT; type++) {
            if (listed[type] || strcmp(kernels_of(type).text, kernels.text) != 0)
                continue;
            listed[type] = true;
            used += (strata_type)snprintf(types + used, sizeof types - used, "%s%s",
                                          used ? ", " : "", op_type_name(type));
        }
        if (*types) {
            print_wrapped(2, kernels.text);
            print_wrapped(6, types);
        }
    }
}

/* ---- Memory ---- */

/* The team itself, its lists of members and its tree. */
static size_t table_bytes(const struct sbgp_tree *tree)
{
    size_t numbers = 5 * (size_t)tree->ranks + (size_t)tree->group_count + (size_t)tree->nodes +
                     (size_t)tree->largest_node;
    return sizeof(strata_team) + sizeof(struct group) + numbers * sizeof(int) +
           (size_t)tree->group_count * sizeof *tree->groups;
}

void describe_memory(const struct subject *subject, struct json *json)
{
    const struct team_settings *settings = &subject->topology->settings;
    size_t locals = (size_t)subject->machine->largest_node;
    size_t row = sm_row_bytes(settings);
    size_t buffers = sm_pool_usual_bytes(subject->topology->job->caches.l2);
    size_t most = (size_t)(settings->banks * settings->buffers_per_bank) * settings->buffer_size;
    size_t shared = row + (locals > 1 ? max_size(buffers, most) : 0);
    size_t tables = table_bytes(&subject->topology->tree);
    if (json) {
        json_object(json, "memory");
        json_count(json, "small_shared_bytes", row);
        json_count(json, "shared_bytes", shared);
        json_count(json, "node_shared_bytes", shared * locals);
        json_count(json, "table_bytes", tables);
        json_end(json);
        return;
    }
    printf("\nMemory for a team of all the ranks\n"
           "  %10s  shared, for a rank, while the team has moved only small data\n"
           "  %10s  shared, for a rank, with the buffers that all its teams use\n"
           "  %10s  shared, for the largest node, with those buffers\n"
           "  %10s  private tables, for a rank; plans and scratch come with the calls\n",
           bytes_text(row).text, bytes_text(shared).text, bytes_text(shared * locals).text,
           bytes_text(tables).text);
}

/* ---- Settings ---- */

void describe_settings(const struct subject *subject, struct json *json)
{
    const struct team_settings *team = &subject->topology->settings;
    if (json)
        json_object(json, "settings");
    else
        printf("\nSettings\n");
    const struct setting *setting;
    for (size_t i = 0; (setting = setting_at(i)); i++) {
        char value[SETTING_PATH_BYTES] = "";
        struct phrase values;
        struct phrase name = phrase_of("STRATA_%s", setting->name);
        settings_format(subject->settings, team, setting->name, value, sizeof value);
        setting_describe_values(setting, values.text, sizeof values.text);
        if (!json) {
            printf("  %s=%s  (%s)\n", name.text, value, setting_source(setting, team));
            print_wrapped(6, setting->help);
            if (setting->kind == SETTING_ALGORITHM || setting->kind == SETTING_CHOICE)
                print_wrapped(6, phrase_of("One of: %s.", values.text).text);
            continue;
        }
        json_object(json, name.text);
        json_string(json, "value", value);
        json_string(json, "source", setting_source(setting, team));
        json_string(json, "default", setting->default_value);
        json_string(json, "values", values.text);
        json_string(json, "help", setting->help);
        json_end(json);
    }
    if (json)
        json_end(json);
}
