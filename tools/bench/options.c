#include "options.h"

#include "base/status.h"

#include <getopt.h>

const struct word form_names[FORMS] = {{"blocking", FORM_BLOCKING},
                                       {"nonblocking", FORM_NONBLOCKING},
                                       {"persistent", FORM_PERSISTENT}};

static const char help[] =
    "Usage: strata-bench [OPTION...] [COLLECTIVE...]\n"
    "Times Strata's collectives. Run it under a PMIx launcher: prterun -n 4 strata-bench "
    "allreduce\n"
    "\n"
    "Options:\n"
    "  --check           validate the results at every size; exit with 1 if one is wrong\n"
    "  --min-bytes SIZE  the first size (default 4)\n"
    "  --max-bytes SIZE  the last size, such as 65536, 64K or 16M (default 1M)\n"
    "  --step FACTOR     from one size to the next (default 2)\n"
    "  --time DURATION   to spend on each figure (default 20ms)\n"
    "  --forms LIST      of blocking, nonblocking and persistent, or all (default blocking)\n"
    "  --overlap         add the share of a nonblocking call that hides behind computation\n"
    "  --reproducible    add the time in reproducible mode, and its ratio to the first form's\n"
    "  --unknown-root    only the root of a broadcast knows who the root is\n"
    "  --setup           instead of collectives, measure start-up and the cost of a team\n"
    "  --csv             print comma-separated values\n"
    "  --help            print this text\n"
    "  --version         print the version\n"
    "\n"
    "Collectives (default: all):\n"
    "  barrier broadcast reduce allreduce scan exscan gather gatherv scatter scatterv allgather\n"
    "  allgatherv collect alltoall alltoallv reduce_scatter reduce_scatterv\n"
    "\n"
    "A size is that of the whole vector up to exscan, and of one rank's block from gather on.\n"
    "Elements are float32, and reductions are sums. A time is for one call on the slowest rank:\n"
    "the median of 7 batches, with the input rewritten before each call and the root rotating.\n"
    "STRATA_ variables apply as in any program; strata-info lists them.\n";

static strata_status parse_forms(char *list, bool *forms)
{
    bool all = text_same(list, "all");
    for (int form = 0; form < FORMS; form++)
        forms[form] = all;
    if (all)
        return STRATA_OK;
    const char *name = text_next(&list, ",");
    do {
        int form;
        TRY(text_choose(name ? name : "", "form", form_names, FORMS, &form));
        forms[form] = true;
    } while ((name = text_next(&list, ",")));
    return STRATA_OK;
}

static strata_status parse_option(int option, struct options *options)
{
    switch (option) {
    case 'a': return text_to_size(optarg, &options->min_bytes);
    case 'z': return text_to_size(optarg, &options->max_bytes);
    case 's': return text_to_count(optarg, &options->step);
    case 't': return text_to_seconds(optarg, &options->seconds);
    case 'f': return parse_forms(optarg, options->forms);
    case 'c': options->check = true; break;
    case 'o': options->overlap = true; break;
    case 'r': options->reproducible = true; break;
    case 'u': options->unknown_root = true; break;
    case 'p': options->setup = true; break;
    case 'v': options->csv = true; break;
    case 'V':
        printf("strata-bench %s\n", strata_version());
        options->answered = true;
        break;
    default: fputs(help, stdout); options->answered = true;
    }
    return STRATA_OK;
}

static strata_status add_collectives(const char *name, struct options *options)
{
    struct word words[MOST_COLLECTIVES] = {{"all", -1}, {"bcast", STRATA_BROADCAST}};
    int known = 0, chosen;
    for (; strata_collective_name(known); known++)
        words[2 + known] = (struct word){strata_collective_name(known), known};
    TRY(text_choose(name, "collective", words, 2 + known, &chosen));
    for (int collective = 0; collective < known; collective++) {
        if (chosen >= 0 && chosen != collective)
            continue;
        if (options->collective_count == MOST_COLLECTIVES)
            return FAIL(STRATA_ERR_ARGUMENT, "at most %d collectives can be named",
                        MOST_COLLECTIVES);
        options->collectives[options->collective_count++] = collective;
    }
    return STRATA_OK;
}

static strata_status check_numbers(const struct options *options)
{
    if (options->min_bytes == 0 || options->min_bytes % sizeof(float))
        return FAIL(STRATA_ERR_ARGUMENT, "--min-bytes must be a positive multiple of 4");
    if (options->max_bytes < options->min_bytes)
        return FAIL(STRATA_ERR_ARGUMENT, "--max-bytes must be at least the first size, %zu",
                    options->min_bytes);
    if (options->step < 2)
        return FAIL(STRATA_ERR_ARGUMENT, "--step must be at least 2");
    return STRATA_OK;
}

strata_status options_parse(int argc, char **argv, struct options *options)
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
                                          {"help", no_argument, NULL, 'h'},
                                          {"version", no_argument, NULL, 'V'},
                                          {NULL, 0, NULL, 0}};
    *options = (struct options){.min_bytes = 4,
                                .max_bytes = 1 << 20,
                                .step = 2,
                                .seconds = 0.02,
                                .forms = {[FORM_BLOCKING] = true}};
    for (int option, index = 0; (option = getopt_long(argc, argv, ":h", known, &index)) != -1;) {
        if (option == ':')
            return FAIL(STRATA_ERR_ARGUMENT, "%s needs a value", argv[optind - 1]);
        if (option == '?' && optopt && argv[optind - 1][1] != '-')
            return FAIL(STRATA_ERR_ARGUMENT, "unknown option '-%c'", optopt);
        if (option == '?')
            return FAIL(STRATA_ERR_ARGUMENT, "unknown option '%s'", argv[optind - 1]);
        if (parse_option(option, options) != STRATA_OK)
            return FAIL(STRATA_ERR_ARGUMENT, "--%s: %s", known[index].name, strata_last_error());
        if (options->answered)
            return STRATA_OK;
    }
    for (int i = optind; i < argc; i++)
        TRY(add_collectives(argv[i], options));
    if (optind == argc)
        TRY(add_collectives("all", options));
    return check_numbers(options);
}
