#include "options.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: strata-sim --layout LAYOUT [OPTION...] COLLECTIVE\n"
    "Runs Strata's own selection and plans for one call on a job of any size, with no processes.\n"
    "It proves the result, counts the traffic at each level, and gives a time from a model.\n"
    "\n"
    "The model, in which times are like 1.5us, and rates like 12GiB/s or 100Gbit/s:\n"
    "  --latency TIME       L: a message's time on the network (default 1.5us)\n"
    "  --overhead TIME      o: a rank's time to send or receive one (default 0.25us)\n"
    "  --gap TIME           g: between messages through a node's card (default 0.02us)\n"
    "  --bandwidth RATE     1/G: of a node's card, each way (default 12GiB/s)\n"
    "  --flag-latency TIME  until another core sees a flag (default 0.1us)\n"
    "  --step TIME          the cost of any step of a plan (default 0.005us)\n"
    "  --copy-rate RATE     of one rank (default 10GiB/s)\n"
    "  --reduce-rate RATE   of one rank, for each operand after the first (default 8GiB/s)\n"
    "\n"
    "Options:\n"
    "  --layout LAYOUT      64x16 is nodes x ranks, 64x2x8 nodes x sockets x cores, 3+2+1 a list\n"
    "  --tcp                choose algorithms as Strata does over TCP, not over RDMA\n"
    "  --flat               compare with STRATA_LEVELS=flat even if that takes long\n"
    "  --no-flat            do not compare\n"
    "  --timeline FILE      write the steps as a trace for ui.perfetto.dev\n"
    "  --timeline-ranks N   put the first N ranks in the trace (default 256)\n"
    "  --memory SIZE        give up past this much memory (default: half of the "
    "machine's)\n" QUERY_HELP;

#define FIELD(name) offsetof(struct sim_model, name)

const struct parameter parameters[] = {
    {"latency", "latency_seconds", FIELD(latency), false, "1.5us"},
    {"overhead", "overhead_seconds", FIELD(overhead), false, "0.25us"},
    {"gap", "gap_seconds", FIELD(gap), false, "0.02us"},
    {"bandwidth", "wire_bytes_per_second", FIELD(wire_byte), true, "12G"},
    {"flag-latency", "flag_latency_seconds", FIELD(flag_latency), false, "0.1us"},
    {"step", "step_seconds", FIELD(step), false, "0.005us"},
    {"copy-rate", "copy_bytes_per_second", FIELD(copy_byte), true, "10G"},
    {"reduce-rate", "reduce_bytes_per_second", FIELD(reduce_byte), true, "8G"},
};

const size_t parameter_count = COUNT_OF(parameters);

enum {
    OPTION_FLAT = 256,
    OPTION_NO_FLAT,
    OPTION_TCP,
    OPTION_TIMELINE,
    OPTION_RANKS,
    OPTION_MEMORY,
    OPTION_MODEL
};

static const struct option fixed_options[] = {
    {"flat", no_argument, NULL, OPTION_FLAT},
    {"no-flat", no_argument, NULL, OPTION_NO_FLAT},
    {"tcp", no_argument, NULL, OPTION_TCP},
    {"timeline", required_argument, NULL, OPTION_TIMELINE},
    {"timeline-ranks", required_argument, NULL, OPTION_RANKS},
    {"memory", required_argument, NULL, OPTION_MEMORY},
    QUERY_OPTIONS,
};

double parameter_value(const struct parameter *parameter, const struct sim_model *model)
{
    double seconds = *(const double *)((const char *)model + parameter->offset);
    return parameter->is_bandwidth ? 1 / seconds : seconds;
}

/* Bytes a second, or 0. Networks are sold in bits with decimal prefixes, and "100Gb" might mean
 * either, so bits must be spelled out. */
static double read_rate(const char *text)
{
    static const char prefixes[] = "kmgt";
    static const struct {
        const char *name;
        double base, bytes;
    } units[] = {{"", 1024, 1},          {"B", 1024, 1},      {"B/s", 1024, 1},
                 {"iB", 1024, 1},        {"iB/s", 1024, 1},   {"bit", 1000, 0.125},
                 {"bit/s", 1000, 0.125}, {"bps", 1000, 0.125}};
    char *unit;
    double number = strtod(text, &unit);
    unit += strspn(unit, " ");
    const char *prefix = *unit ? strchr(prefixes, text_lower(*unit)) : NULL;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcmp(prefix ? unit + 1 : unit, units[i].name) == 0)
            return number * units[i].bytes *
                   pow(units[i].base, prefix ? (double)(prefix - prefixes + 1) : 0);
    return 0;
}

static void set_parameter(size_t index, const char *text, struct sim_model *model)
{
    const struct parameter *parameter = &parameters[index];
    double *field = (double *)((char *)model + parameter->offset);
    if (parameter->is_bandwidth) {
        double rate = read_rate(text);
        if (!(rate >= 1 && rate <= 0x1p60))
            die(EXIT_USAGE, "--%s: '%.60s' is not a rate, such as 12GiB/s or 100Gbit/s",
                parameter->name, text);
        *field = 1 / rate;
    } else if (text_to_seconds(text, field) != STRATA_OK || *field > 1) {
        die(EXIT_USAGE, "--%s: '%.60s' is not a time of up to a second, such as 0.3us",
            parameter->name, text);
    }
}

void options_read(int argc, char **argv, struct options *options)
{
    struct option all[COUNT_OF(fixed_options) + COUNT_OF(parameters)];
    *options = (struct options){
        .query = QUERY_DEFAULTS,
        .timeline_ranks = 256,
        .memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE) / 2,
    };
    memcpy(all + COUNT_OF(parameters), fixed_options, sizeof fixed_options);
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        all[i] =
            (struct option){parameters[i].name, required_argument, NULL, OPTION_MODEL + (int)i};
        set_parameter(i, parameters[i].default_value, &options->model);
    }
    for (int option; (option = query_next_option(&options->query, argc, argv, all, help)) >= 0;) {
        switch (option) {
        case OPTION_FLAT: options->flat = COMPARE_ALWAYS; break;
        case OPTION_NO_FLAT: options->flat = COMPARE_NEVER; break;
        case OPTION_TCP: options->tcp = true; break;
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
