/* strata-tune: measures the algorithms on this job's layout, and writes a tuning file. */
#include "common/tool.h"
#include "output.h"

#include <errno.h>

enum { LARGEST_SIZE = 256 << 20, SETTING_BYTES = 48 };

static const char help[] =
    "Usage: strata-tune [OPTION...] [COLLECTIVE...]\n"
    "Measures algorithms, radices and fragment sizes, and writes the ones that beat the default\n"
    "to a tuning file for STRATA_TUNING. Launch it as you launch your program:\n"
    "prterun -n 8 strata-tune --time 2min\n"
    "\n"
    "Options:\n"
    "  -o, --output FILE    default strata-tuning.ini; an old file is kept as FILE.old\n"
    "  --time DURATION      the time budget, such as 30s or 5min (default 60s)\n"
    "  --max-bytes SIZE     the largest vector or block, such as 64K or 16M (default 4M)\n"
    "  --quiet              show no progress\n" TOOL_HELP "\n"
    "Collectives (default: all):\n"
    "  barrier broadcast reduce allreduce scan gather scatter allgather alltoall reduce_scatter\n";

struct command {
    struct search_request request;
    const char *output;
    bool quiet;
};

static void read_option(int letter, struct command *command)
{
    struct search_request *request = &command->request;
    switch (letter) {
    case 'o': command->output = optarg; break;
    case 'q': command->quiet = true; break;
    case 't':
        if (text_to_seconds(optarg, &request->seconds) != STRATA_OK || request->seconds <= 0)
            die(EXIT_USAGE, "--time takes a duration such as 30s, not '%s'", optarg);
        break;
    default:
        if (text_to_size(optarg, &request->max_bytes) != STRATA_OK ||
            request->max_bytes < sizeof(float) || request->max_bytes > LARGEST_SIZE)
            die(EXIT_USAGE, "--max-bytes takes a size from 4 to %dM, not '%s'", LARGEST_SIZE >> 20,
                optarg);
    }
}

static void read_command(int argc, char **argv, struct command *command)
{
    static const struct option known[] = {
        {"output", required_argument, NULL, 'o'},
        {"time", required_argument, NULL, 't'},
        {"max-bytes", required_argument, NULL, 'b'},
        {"quiet", no_argument, NULL, 'q'},
        TOOL_OPTIONS,
    };
    *command = (struct command){.request = {.max_bytes = 4 << 20, .seconds = 60},
                                .output = "strata-tuning.ini"};
    for (int letter; (letter = next_option(argc, argv, "ho:", known, help)) >= 0;)
        read_option(letter, command);
    bool all = optind == argc;
    for (int i = optind; i < argc; i++) {
        enum family family = 0;
        if (text_same(argv[i], "all"))
            all = true;
        else
            check(family_parse(argv[i], &family));
        command->request.families[family] = true;
    }
    for (enum family family = 0; all && family < FAMILIES; family++)
        command->request.families[family] = true;
}

/* The rules are to beat the built-in ones, whatever the environment tunes or forces. */
static strata_status start_untuned(strata_team **world)
{
    char forced[FAMILIES][SETTING_BYTES];
    const char *settings[FAMILIES + 3] = {[FAMILIES] = "TUNING=", "FRAGMENT=auto"};
    for (enum family family = 0; family < FAMILIES; family++) {
        snprintf(forced[family], sizeof forced[family], "%s_ALGORITHM=auto", family_name(family));
        settings[family] = forced[family];
    }
    strata_options options = STRATA_OPTIONS_INIT;
    options.settings = settings;
    return strata_init(&options, world);
}

static void summarize(const struct command *command, const struct search_result *result)
{
    if (result->bands_skipped)
        fprintf(stderr,
                "Time ran out for %d of %d size ranges; a longer --time would cover them.\n",
                result->bands_skipped, result->bands);
    fprintf(stderr, "Wrote %d rule%s. To use the file, set STRATA_TUNING=%s\n",
            result->finding_count, result->finding_count == 1 ? "" : "s", command->output);
}

/* Rank 0 alone touches the file. Its failure is said at once, but the ranks finish together. */
static bool succeeded(strata_status status)
{
    if (status != STRATA_OK)
        fprintf(stderr, "%s: %s\n", program_invocation_short_name, strata_last_error());
    return status == STRATA_OK;
}

static bool tune(strata_team *world, struct command *command)
{
    static struct search_result result;
    bool leads = strata_team_rank(world) == 0;
    bool writable = !leads || succeeded(output_check(command->output));
    check(strata_broadcast(world, &writable, 1, STRATA_BOOL, 0));
    if (!writable)
        return false;
    command->request.progress = leads && !command->quiet ? stderr : NULL;
    check(search(world, &command->request, &result));
    if (leads && !succeeded(output_write(command->output, &result)))
        return false;
    if (leads && !command->quiet)
        summarize(command, &result);
    return true;
}

int main(int argc, char **argv)
{
    static strata_team *world; /* reachable at an early exit, for a leak checker */
    struct command command;
    read_command(argc, argv, &command);
    check(start_untuned(&world));
    bool alone = strata_team_size(world) == 1;
    bool written = !alone && tune(world, &command);
    check(strata_finalize(world));
    if (alone)
        die(EXIT_USAGE, "one rank has nothing to tune; run this under a launcher, with the nodes "
                        "and ranks of your program");
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}
