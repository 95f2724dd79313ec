/* strata-tune: measures the algorithms on this job's layout, and writes a tuning file. */
#include "base/status.h"
#include "base/util.h"
#include "output.h"

#include <getopt.h>
#include <string.h>

enum { EXIT_USAGE = 2, LARGEST_SIZE = 256 << 20, SETTING_BYTES = 48 };

static const char help[] =
    "Usage: strata-tune [OPTION...] [COLLECTIVE...]\n"
    "Measures algorithms, radices and fragment sizes, and writes the ones that beat the default\n"
    "to a tuning file for STRATA_TUNING. Launch it as you launch your program:\n"
    "prterun -n 8 strata-tune --time 2min\n"
    "\n"
    "Options:\n"
    "  -o, --output FILE  the file to write; an old one becomes FILE.old (default "
    "strata-tuning.ini)\n"
    "  --time DURATION    the time budget, such as 30s or 5min (default 60s)\n"
    "  --max-bytes SIZE   the largest vector or block, such as 64K or 16M (default 4M)\n"
    "  --quiet            show no progress\n"
    "  --help             print this text\n"
    "  --version          print the version\n"
    "\n"
    "Collectives (default: all):\n"
    "  barrier broadcast reduce allreduce scan gather scatter allgather alltoall reduce_scatter\n";

struct command {
    struct search_request request;
    const char *output;
    bool quiet;
    bool answered; /* --help or --version */
};

static strata_status take_option(int letter, struct command *command)
{
    struct search_request *request = &command->request;
    switch (letter) {
    case 'o': command->output = optarg; break;
    case 'q': command->quiet = true; break;
    case 't':
        if (text_to_seconds(optarg, &request->seconds) != STRATA_OK || request->seconds <= 0)
            return FAIL(STRATA_ERR_ARGUMENT, "--time takes a duration such as 30s, not '%s'",
                        optarg);
        break;
    case 'b':
        if (text_to_size(optarg, &request->max_bytes) != STRATA_OK ||
            request->max_bytes < sizeof(float) || request->max_bytes > LARGEST_SIZE)
            return FAIL(STRATA_ERR_ARGUMENT, "--max-bytes takes a size from 4 to %dM, not '%s'",
                        LARGEST_SIZE >> 20, optarg);
        break;
    case 'V':
        printf("strata-tune %s\n", strata_version());
        command->answered = true;
        break;
    case 'h':
        fputs(help, stdout);
        command->answered = true;
        break;
    default: return FAIL(STRATA_ERR_ARGUMENT, "see strata-tune --help"); /* getopt has said why */
    }
    return STRATA_OK;
}

static strata_status read_command(int argc, char **argv, struct command *command)
{
    static const struct option known[] = {
        {"output", required_argument, NULL, 'o'},
        {"time", required_argument, NULL, 't'},
        {"max-bytes", required_argument, NULL, 'b'},
        {"quiet", no_argument, NULL, 'q'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {NULL, 0, NULL, 0},
    };
    *command = (struct command){.request = {.max_bytes = 4 << 20, .seconds = 60},
                                .output = "strata-tuning.ini"};
    for (int letter; (letter = getopt_long(argc, argv, "ho:", known, NULL)) != -1;) {
        TRY(take_option(letter, command));
        if (command->answered)
            return STRATA_OK;
    }
    for (enum family family = 0; family < FAMILIES; family++)
        command->request.families[family] = optind == argc;
    for (int i = optind; i < argc; i++) {
        enum family family;
        TRY(family_parse(argv[i], &family));
        command->request.families[family] = true;
    }
    return STRATA_OK;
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

static bool failed(strata_status status)
{
    if (status != STRATA_OK)
        fprintf(stderr, "strata-tune: %s\n", strata_last_error());
    return status != STRATA_OK;
}

/* Rank 0 alone touches the file. `refused` is a failure that has been reported, and after which the
 * ranks can still finish together. */
static strata_status tune(strata_team *world, struct command *command, bool *refused)
{
    static struct search_result result;
    bool leads = strata_team_rank(world) == 0;
    if (strata_team_size(world) == 1)
        return FAIL(STRATA_ERR_ARGUMENT, "one rank has nothing to tune; run this under a launcher, "
                                         "with the nodes and ranks of your program");
    *refused = leads && failed(output_check(command->output));
    TRY(strata_broadcast(world, refused, 1, STRATA_BOOL, 0));
    if (*refused)
        return STRATA_OK;
    command->request.progress = leads && !command->quiet ? stderr : NULL;
    TRY(search(world, &command->request, &result));
    *refused = leads && failed(output_write(command->output, &result));
    if (leads && !*refused && !command->quiet)
        summarize(command, &result);
    return STRATA_OK;
}

int main(int argc, char **argv)
{
    struct command command;
    if (failed(read_command(argc, argv, &command)))
        return EXIT_USAGE;
    if (command.answered)
        return 0;
    static strata_team *world;
    bool refused = false;
    /* After a failure of this rank alone, finalizing could wait for ever. */
    return failed(start_untuned(&world)) || failed(tune(world, &command, &refused)) ||
           failed(strata_finalize(world)) || refused;
}
