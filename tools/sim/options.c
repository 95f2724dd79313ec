#include "options.h"

#include "base/status.h"
#include "common/tool.h"

#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: strata-sim --layout LAYOUT [OPTION...] COLLECTIVE\n"
    "Runs Strata's own selection and plans for one call on a job of any size, with no processes. "
    "It\n"
    "proves the result, counts the traffic at each level, and gives a time from a model.\n"
    "\n"
    "The model, in which times are like 1.5us and bandwidths are bytes a second, like 12G:\n"
    "  --latency TIME       L: a message's time on the network (default 1.5us)\n"
    "  --overhead TIME      o: a rank's time to send or receive one (default 0.25us)\n"
    "  --gap TIME           g: between messages through a node's card (default 0.02us)\n"
    "  --bandwidth SIZE     1/G: of a node's card, each way (default 12G)\n"
    "  --flag-latency TIME  until another core sees a flag (default 0.1us)\n"
    "  --step TIME          the cost of any step of a plan (default 0.005us)\n"
    "  --copy-rate SIZE     of one rank (default 10G)\n"
    "  --reduce-rate SIZE   of one rank, for each operand after the first (default 8G)\n"
    "\n"
    "Options:\n"
    "  --layout LAYOUT      64x16 is nodes x ranks, 64x2x8 nodes x sockets x cores, 3+2+1 a list\n"
    "  --flat               compare with STRATA_LEVELS=flat even if that takes long\n"
    "  --no-flat            do not compare\n"
    "  --timeline FILE      write the steps as a trace for ui.perfetto.dev\n"
    "  --timeline-ranks N   put the first N ranks in the trace (default 256)\n"
    "  --memory SIZE        give up past this much memory (default: half of the machine's)\n";

#define FIELD(name) offsetof(struct sim_model, name)

const struct parameter parameters[] = {
    {"latency", FIELD(latency), false, "1.5us"},
    {"overhead", FIELD(overhead), false, "0.25us"},
    {"gap", FIELD(gap), false, "0.02us"},
    {"bandwidth", FIELD(wire_byte), true, "12G"},
    {"flag-latency", FIELD(flag_latency), false, "0.1us"},
    {"step", FIELD(step), false, "0.005us"},
    {"copy-rate", FIELD(copy_byte), true, "10G"},
    {"reduce-rate", FIELD(reduce_byte), true, "8G"},
};

const size_t parameter_count = COUNT_OF(parameters);

enum {
    OPTION_FLAT = 256,
    OPTION_NO_FLAT,
    OPTION_TIMELINE,
    OPTION_RANKS,
    OPTION_MEMORY,
    OPTION_MODEL
};

static const struct option fixed_options[] = {
    QUERY_OPTIONS,
    {"flat", no_argument, NULL, OPTION_FLAT},
    {"no-flat", no_argument, NULL, OPTION_NO_FLAT},
    {"timeline", required_argument, NULL, OPTION_TIMELINE},
    {"timeline-ranks", required_argument, NULL, OPTION_RANKS},
    {"memory", required_argument, NULL, OPTION_MEMORY},
};

double parameter_value(const struct parameter *parameter, const struct sim_model *model)
{
    double seconds = *(const double *)((const char *)model + parameter->offset);
    return parameter->is_bandwidth ? 1 / seconds : seconds;
}

static strata_status read_parameter(const struct parameter *parameter, const char *text,
                                    struct sim_model *model)
{
    double *field = (double *)((char *)model + parameter->offset);
    size_t bytes;
    if (!parameter->is_bandwidth) {
        if (text_to_seconds(text, field) != STRATA_OK || *field > 1)
            return FAIL(STRATA_ERR_SETTING,
                        "'%.60s' is not a time of up to a second, such as 0.3us", text);
        return STRATA_OK;
    }
    TRY(text_to_size(text, &bytes));
    if (bytes == 0)
        return FAIL(STRATA_ERR_SETTING, "a bandwidth cannot be 0");
    *field = 1 / (double)bytes;
    return STRATA_OK;
}

static void set_parameter(size_t index, const char *text, struct sim_model *model)
{
    if (read_parameter(&parameters[index], text, model) != STRATA_OK)
        die(EXIT_USAGE, "--%s: %s", parameters[index].name, strata_last_error());
}

void options_read(int argc, char **argv, struct options *options)
{
    struct option all[COUNT_OF(fixed_options) + COUNT_OF(parameters) + 1] = {0};
    *options = (struct options){
        .query = QUERY_DEFAULTS,
        .timeline_ranks = 256,
        .memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE) / 2,
    };
    memcpy(all, fixed_options, sizeof fixed_options);
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        all[COUNT_OF(fixed_options) + i] =
            (struct option){parameters[i].name, required_argument, NULL, OPTION_MODEL + (int)i};
        set_parameter(i, parameters[i].default_value, &options->model);
    }
    for (int option; (option = query_next_option(&options->query, argc, argv, all, help)) >= 0;) {
        switch (option) {
        case OPTION_FLAT: options->flat = COMPARE_ALWAYS; break;
        case OPTION_NO_FLAT: options->flat = COMPARE_NEVER; break;
        case OPTION_TIMELINE: options->timeline = optarg; break;
        case OPTION_RANKS:
            check_option("--timeline-ranks", text_to_count(optarg, &options->timeline_ranks));
            break;
        case OPTION_MEMORY: check_option("--memory", text_to_size(optarg, &options->memory)); break;
        default: set_parameter((size_t)(option - OPTION_MODEL), optarg, &options->model);
        }
    }
    if (!options->query.has_call)
        die(EXIT_USAGE, "name a collective, as in: strata-sim --layout 64x2x16 allreduce");
}
