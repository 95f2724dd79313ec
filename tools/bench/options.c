#include "options.h"

#include "base/algorithm.h"
#include "common/tool.h"

const struct word form_names[FORMS] = {{"blocking", FORM_BLOCKING},
                                       {"nonblocking", FORM_NONBLOCKING},
                                       {"persistent", FORM_PERSISTENT}};

static const char help[] =
    "Usage: strata-bench [OPTION...] [COLLECTIVE...]\n"
    "Times Strata's collectives. Run it under a PMIx launcher:\n"
    "prterun -n 4 strata-bench allreduce\n"
    "\n"
    "Options:\n"
    "  --check              validate the results at every size; exit with 1 if one is wrong\n"
    "  --min-bytes SIZE     the first size (default 4)\n"
    "  --max-bytes SIZE     the last size, such as 65536, 64K or 16M (default 1M)\n"
    "  --step FACTOR        from one size to the next (default 2)\n"
    "  --time DURATION      to spend on each figure (default 20ms)\n"
    "  --forms LIST         of blocking (the default), nonblocking and persistent; or all\n"
    "  --overlap            add the share of a nonblocking call that hides behind computation\n"
    "  --reproducible       add the time in reproducible mode, and its ratio to the first form's\n"
    "  --unknown-root       only the root of a broadcast knows who the root is\n"
    "  --setup              instead of collectives, measure start-up and the cost of a team\n"
    "  --csv                print comma-separated values\n" TOOL_HELP "\n"
    "Collectives (default: all):\n"
    "  barrier broadcast reduce allreduce scan exscan gather gatherv scatter scatterv allgather\n"
    "  allgatherv collect alltoall alltoallv reduce_scatter reduce_scatterv alltoallw\n"
    "  neighbor_allgather neighbor_allgatherv neighbor_alltoall neighbor_alltoallv\n"
    "  neighbor_alltoallw\n"
    "\n"
    "A size is that of the whole vector up to exscan, and of one rank's block from gather on.\n"
    "Blocks are equal and contiguous, and a rank's neighbours are the two next to it in a ring.\n"
    "Elements are float32, and reductions are sums. A time is for one call on the slowest rank:\n"
    "the median of 7 batches, with the input rewritten before each call and the root rotating.\n"
    "STRATA_ variables apply as in any program; strata-info lists them.\n";

static void read_forms(char *list, bool *forms)
{
    bool all = text_same(list, "all");
    for (int form = 0; form < FORMS; form++)
        forms[form] = all;
    if (all)
        return;
    const char *name = text_next(&list, ",");
    do {
        int form = 0;
        check_option("--forms", text_choose(name ? name : "", "form", form_names, FORMS, &form));
        forms[form] = true;
    } while ((name = text_next(&list, ",")));
}

static void read_option(int option, struct options *options)
{
    switch (option) {
    case 'a': check_option("--min-bytes", text_to_size(optarg, &options->min_bytes)); break;
    case 'z': check_option("--max-bytes", text_to_size(optarg, &options->max_bytes)); break;
    case 's': check_option("--step", text_to_count(optarg, &options->step)); break;
    case 't': check_option("--time", text_to_seconds(optarg, &options->seconds)); break;
    case 'f': read_forms(optarg, options->forms); break;
    case 'c': options->check = true; break;
    case 'o': options->overlap = true; break;
    case 'r': options->reproducible = true; break;
    case 'u': options->unknown_root = true; break;
    case 'p': options->setup = true; break;
    default: options->csv = true;
    }
}

static void add_collectives(const char *name, struct options *options)
{
    bool all = text_same(name, "all");
    strata_collective collective = 0;
    if (!all)
        check(collective_parse(name, &collective));
    do {
        if (options->collective_count == MOST_COLLECTIVES)
            die(EXIT_USAGE, "at most %d collectives can be named", MOST_COLLECTIVES);
        options->collectives[options->collective_count++] = collective;
    } while (all && ++collective < (strata_collective)COLLECTIVES);
}

static void check_numbers(const struct options *options)
{
    if (options->min_bytes == 0 || options->min_bytes % sizeof(float))
        die(EXIT_USAGE, "--min-bytes must be a positive multiple of 4");
    if (options->max_bytes < options->min_bytes)
        die(EXIT_USAGE, "--max-bytes must be at least the first size, %zu", options->min_bytes);
    if (options->step < 2)
        die(EXIT_USAGE, "--step must be at least 2");
}

void options_read(int argc, char **argv, struct options *options)
{
    static const struct option known[] = {{"min-bytes", required_argument, NULL, 'a'},
                                          {"max-bytes", required_argument, NULL, 'z'},
                                          {"step", required_argument, NULL, 's'},
                                          {"time", required_argument, NULL, 't'},
                                          {"forms", required_argument, NULL, 'f'},
                                          {"check", no_argument, NULL, 'c'},
                                          {"overlap", no_argument, NULL, 'o'},
                                          {"reproducible", no_argument, NULL, 'r'},
                                          {"unknown-root", no_argument, NULL, 'u'},
                                          {"setup", no_argument, NULL, 'p'},
                                          {"csv", no_argument, NULL, 'v'},
                                          TOOL_OPTIONS};
    *options = (struct options){.min_bytes = 4,
                                .max_bytes = 1 << 20,
                                .step = 2,
                                .seconds = 0.02,
                                .forms = {[FORM_BLOCKING] = true}};
    for (int option; (option = next_option(argc, argv, "h", known, help)) >= 0;)
        read_option(option, options);
    for (int i = optind; i < argc; i++)
        add_collectives(argv[i], options);
    if (optind == argc)
        add_collectives("all", options);
    else if (options->setup)
        die(EXIT_USAGE, "--setup times no collective, so name none");
    check_numbers(options);
}
