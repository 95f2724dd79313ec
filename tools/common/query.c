#include "common/query.h"

#include "base/log.h"
#include "base/status.h"
#include "common/format.h"
#include "op/op.h"

#include <string.h>

enum { MOST_NAMES = 64 };

/* In all the blocks of one buffer. */
#define MOST_BYTES ((size_t)1 << 50)

/* `name_of` names the values from `first` on, and then gives "unknown". */
static uint32_t choose(const char *text, const char *what, const char *(*name_of)(uint32_t),
                       uint32_t first)
{
    struct word words[MOST_NAMES];
    size_t count = 0;
    for (uint32_t value = first; count < MOST_NAMES && strcmp(name_of(value), "unknown") != 0;
         value++)
        words[count++] = (struct word){name_of(value), (int)value};
    int value = 0;
    check(text_choose(text, what, words, count, &value));
    return (uint32_t)value;
}

static void add_setting(struct query *query, const char *text)
{
    size_t count = 0;
    while (query->settings[count])
        count++;
    if (count == QUERY_MOST_SETTINGS)
        die(EXIT_USAGE, "--set may be given at most %d times", QUERY_MOST_SETTINGS);
    query->settings[count] = text;
}

static void read_collective(struct query *query, int count, char **words)
{
    if (count > 1)
        die(EXIT_USAGE, "name one collective, not both '%s' and '%s'", words[0], words[1]);
    query->has_call = count == 1;
    if (query->has_call)
        check(collective_parse(words[0], &query->collective));
    else if (query->has_call_option)
        die(EXIT_USAGE, "an option describes a call, so name a collective too, such as allreduce");
    if (query->has_call && collective_traits[query->collective].neighborhood)
        die(EXIT_USAGE, "%s has no algorithm to choose: each block goes straight to its neighbour",
            words[0]);
}

static bool read_call_option(struct query *query, int option)
{
    switch (option) {
    case 'b': check_option("--bytes", text_to_size(optarg, &query->bytes)); break;
    case 'r': check_option("--root", text_to_count(optarg, &query->root)); break;
    case 't': query->type = choose(optarg, "type", op_type_name, STRATA_BYTE); break;
    case 'o': query->op = choose(optarg, "op", op_name, STRATA_SUM); break;
    case 'O': query->ordered = true; break;
    case 'i': query->in_place = true; break;
    default: return false;
    }
    query->has_call_option = true;
    return true;
}

int query_next_option(struct query *query, int argc, char **argv, const struct option *options,
                      const char *help)
{
    for (;;) {
        int option = next_option(argc, argv, "h", options, help);
        switch (option) {
        case 'l': query->layout = optarg; break;
        case 's': add_setting(query, optarg); break;
        case 'j': query->json = true; break;
        case -1: read_collective(query, argc - optind, argv + optind); return -1;
        default:
            if (!read_call_option(query, option))
                return option;
        }
    }
}

void imagine(const struct query *query, bool here, struct imagined *imagined)
{
    struct settings *settings = &imagined->settings;
    check(settings_load(settings, query->settings));
    log_set_level(settings->log_level);
    settings_warn_unknown();
    const char *layout = query->layout ? query->layout : settings->layout;
    if (!*layout)
        die(EXIT_USAGE, "give a layout, such as --layout 64x2x16");
    check(rules_load(settings->tuning, &imagined->rules));
    check((here ? sbgp_job_imagine_here : sbgp_job_imagine)(&imagined->job, layout, settings));
    imagined->topology = (struct topology){.job = &imagined->job,
                                           .rules = &imagined->rules,
                                           .ranks = imagined->job.ranks,
                                           .settings = settings->team};
    check(topology_open(&imagined->topology));
}

void imagined_close(struct imagined *imagined)
{
    topology_close(&imagined->topology);
    sbgp_job_close(&imagined->job);
    rules_free(&imagined->rules);
}

const struct sbgp_tree *true_tree(struct topology *topology)
{
    const struct sbgp_tree *tree = NULL;
    bool is_flat = text_same(topology->settings.levels, "flat");
    check(topology_tree(topology, is_flat ? "node" : NULL, &tree));
    return tree;
}

static size_t bytes_of(const struct query *query)
{
    return query->collective == STRATA_BARRIER ? 0 : query->bytes;
}

strata_status query_shape(const struct query *query, const struct topology *topology,
                          struct shape *shape)
{
    enum family family = family_of(query->collective);
    struct op_reducer reducer = {.element_bytes = 1};
    if (family_traits[family].reduces)
        TRY(op_resolve(query->op, query->type, &reducer));
    if (reducer.averages && family == FAMILY_SCAN)
        return FAIL(STRATA_ERR_UNSUPPORTED, "a scan cannot average");
    if (bytes_of(query) % reducer.element_bytes)
        return FAIL(STRATA_ERR_ARGUMENT, "%zu bytes are not a whole number of %s elements",
                    query->bytes, op_type_name(query->type));
    if (bytes_of(query) > MOST_BYTES / (size_t)topology->ranks)
        return FAIL(STRATA_ERR_ARGUMENT, "%zu bytes are too many for %d ranks", query->bytes,
                    topology->ranks);
    if (query->root >= (size_t)topology->ranks)
        return FAIL(STRATA_ERR_ARGUMENT, "root %zu is not among the %d ranks", query->root,
                    topology->ranks);
    *shape = shape_of(family, bytes_of(query), reducer.element_bytes, (int)query->root);
    shape->exclusive = query->collective == STRATA_EXSCAN;
    shape->averages = reducer.averages;
    shape->ordered = family_traits[family].reduces &&
                     (query->ordered || (reducer.rounds && topology->settings.reproducible));
    shape->in_place = query->in_place;
    return STRATA_OK;
}

void query_print_call(const struct query *query, FILE *stream)
{
    enum family family = family_of(query->collective);
    const struct family_traits *traits = &family_traits[family];
    const char *name = strata_collective_name(query->collective);
    bool is_v_form = strcmp(name, family_name(family)) != 0 && query->collective != STRATA_EXSCAN;
    fputs(name, stream);
    if (family != FAMILY_BARRIER)
        fprintf(stream, " of %s%s%s", is_v_form ? "equal " : "",
                traits->in_blocks || traits->out_blocks ? "blocks of " : "",
                bytes_text(query->bytes).text);
    if (traits->reduces)
        fprintf(stream, ", %s of %s%s", op_name(query->op), op_type_name(query->type),
                query->ordered ? " in rank order" : "");
    if (family_has_root(family))
        fprintf(stream, ", root %zu", query->root);
    if (query->in_place)
        fputs(", in place", stream);
}
