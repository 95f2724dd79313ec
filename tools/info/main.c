/* strata-info: what Strata does in a job. */
#include "hierarchy.h"
#include "sections.h"

static const char help[] =
    "Usage: strata-info [OPTION...] [COLLECTIVE]\n"
    "Shows what Strata does in a job: its subgroups, network, kernels, memory and settings, or\n"
    "how it runs one call. Under a launcher it describes that job. Alone it imagines one on\n"
    "machines like this, by default with a rank on each core of one node.\n"
    "\n"
    "Options:\n"
    "  --layout LAYOUT      2x30 is nodes x ranks, 8x2x64 nodes x sockets x cores, 3+2+1 a list\n"
    "  --show LIST          only some of tree, network, kernels, memory, settings; or all\n"
    "  --full               show every subgroup, even those that are alike\n"
    "  --dot                print the hierarchy for Graphviz: strata-info --dot | dot -Tsvg\n"
    "  --rank RANK          whose plan to show for the call (default 0)\n" QUERY_HELP;

enum { SHOW_TREE = 1, SHOW_NETWORK = 2, SHOW_KERNELS = 4, SHOW_MEMORY = 8, SHOW_SETTINGS = 16 };
enum { SHOW_ALL = 31 };

struct options {
    struct query query;
    int show;
    bool full, dot;
    size_t rank;
};

static int read_sections(char *list)
{
    static const struct word sections[] = {
        {"tree", SHOW_TREE},     {"network", SHOW_NETWORK},   {"kernels", SHOW_KERNELS},
        {"memory", SHOW_MEMORY}, {"settings", SHOW_SETTINGS}, {"all", SHOW_ALL},
    };
    int show = 0;
    for (const char *word; (word = text_next(&list, ", "));) {
        int section = 0;
        check_option("--show",
                     text_choose(word, "section", sections, COUNT_OF(sections), &section));
        show |= section;
    }
    return show;
}

static void read_options(int argc, char **argv, struct options *options)
{
    static const struct option all[] = {
        {"show", required_argument, NULL, 'S'},
        {"full", no_argument, NULL, 'f'},
        {"dot", no_argument, NULL, 'd'},
        {"rank", required_argument, NULL, 'R'},
        QUERY_OPTIONS,
    };
    struct query *query = &options->query;
    for (int option; (option = query_next_option(query, argc, argv, all, help)) >= 0;) {
        switch (option) {
        case 'S': options->show |= read_sections(optarg); break;
        case 'f': options->full = true; break;
        case 'd': options->dot = true; break;
        default:
            query->has_call_option = true;
            check_option("--rank", text_to_count(optarg, &options->rank));
        }
    }
    if (options->dot && (query->json || query->has_call))
        die(EXIT_USAGE, "--dot draws only the hierarchy, so it takes no --json and no collective");
    if (!options->show)
        options->show = query->has_call && !query->json ? SHOW_TREE : SHOW_ALL;
}

static void describe(const struct options *options, const struct subject *subject,
                     const struct explanation *call, struct json *json)
{
    if (json) {
        json_object(json, NULL);
        json_count(json, "format", 1);
        json_string(json, "version", strata_version());
    }
    describe_job(subject, json);
    describe_warnings(subject, json);
    if (options->show & SHOW_TREE && json) {
        hierarchy_write(subject, json);
    } else if (options->show & SHOW_TREE) {
        printf("\nHierarchy\n");
        hierarchy_print(subject, options->full);
    }
    if (options->show & SHOW_NETWORK)
        describe_network(subject, json);
    if (options->show & SHOW_KERNELS)
        describe_kernels(subject, json);
    if (options->show & SHOW_MEMORY)
        describe_memory(subject, json);
    if (options->show & SHOW_SETTINGS)
        describe_settings(subject, json);
    if (options->query.has_call)
        describe_call(subject, call, json);
    if (json)
        json_end(json);
}

int main(int argc, char **argv)
{
    static struct subject subject;
    struct options options = {.query = QUERY_DEFAULTS};
    struct explanation call = {0};
    strata_status status = STRATA_OK;
    read_options(argc, argv, &options);
    if (subject_open(&options.query, &subject)) {
        if (options.query.has_call)
            status = explain_call(&subject, &options.query, options.rank, &call);
        if (options.dot)
            hierarchy_draw(&subject, options.full);
        else if (status == STRATA_OK)
            describe(&options, &subject, &call,
                     options.query.json ? &(struct json){.stream = stdout} : NULL);
    }
    /* The other ranks are waiting in strata_finalize, so a complaint comes after it. */
    struct phrase complaint = phrase_of("%s", strata_last_error());
    plan_free(&call.plan);
    subject_close(&subject);
    if (status != STRATA_OK)
        die(EXIT_USAGE, "%s", complaint.text);
    return finish_output();
}
