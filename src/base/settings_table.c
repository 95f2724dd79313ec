/* The one table of settings. After a change, `ninja update-settings-page` rewrites the manual. */
#include "base/settings.h"

#include "base/util.h"

#define FIELD(kind_name, member)                                                                   \
    .kind = SETTING_##kind_name, .offset = offsetof(struct settings, member),                      \
    .bytes = sizeof(((struct settings *)0)->member)
#define WORDS(list) .words = (list), .word_count = COUNT_OF(list)
#define FORCED(NAME, calls)                                                                        \
    .name = #NAME "_ALGORITHM", "auto", "Forces the algorithm of " calls ".",                      \
    FIELD(ALGORITHM, team.forced[FAMILY_##NAME]), .family = FAMILY_##NAME, .shared = true

static const struct word switches[] = {
    {"off", 0}, {"on", 1},    {"0", 0},    {"1", 1}, {"no", 0},
    {"yes", 1}, {"false", 0}, {"true", 1}, {"n", 0}, {"y", 1},
};

static const struct word stats_forms[] = {
    {"off", STATS_OFF},   {"on", STATS_LINES},   {"table", STATS_TABLE}, {"json", STATS_JSON},
    {"0", STATS_OFF},     {"1", STATS_LINES},    {"no", STATS_OFF},      {"yes", STATS_LINES},
    {"false", STATS_OFF}, {"true", STATS_LINES}, {"n", STATS_OFF},       {"y", STATS_LINES},
};

static const struct word single_copy_policies[] = {{"auto", SINGLE_COPY_AUTO},
                                                   {"on", SINGLE_COPY_ON},
                                                   {"off", SINGLE_COPY_OFF},
                                                   {"1", SINGLE_COPY_ON},
                                                   {"0", SINGLE_COPY_OFF}};
static const struct word wait_policies[] = {
    {"auto", WAIT_AUTO},
    {"spin", WAIT_SPIN},
    {"yield", WAIT_YIELD},
};

static const struct word log_levels[] = {
    {"none", 0},
    {"warning", STRATA_LOG_WARNING},
    {"info", STRATA_LOG_INFO},
    {"debug", STRATA_LOG_DEBUG},
    {"off", 0},
    {"warn", STRATA_LOG_WARNING},
    {"0", 0},
    {"1", STRATA_LOG_WARNING},
    {"2", STRATA_LOG_INFO},
    {"3", STRATA_LOG_DEBUG},
};

static const struct setting table[] = {
    {"SITE_FILE", "",
     "A file of settings, in place of the installation's etc/strata.ini. With /dev/null none is "
     "read.",
     FIELD(PATH, site_file)},
    {"SERVE", "all",
     "Under MPI or OpenSHMEM, the collectives that Strata serves. A name covers the blocking, "
     "nonblocking and persistent forms. With none, Strata does not start.",
     FIELD(SERVED, unserved), .shared = true},
    {"VERIFY", "off",
     "Under MPI, the host also makes each call that Strata serves, and the results are compared.",
     FIELD(SWITCH, verify), WORDS(switches), .shared = true},

    {"LEVELS", "l3,numa,socket,node",
     "The hardware levels at which ranks form subgroups: any hwloc types, or flat for none.",
     FIELD(LIST, team.levels), .shared = true},
    {"GROUP_LIMIT", "8",
     "The most members of a shared-memory subgroup. A larger one is split evenly.",
     FIELD(COUNT, team.group_limit), .least = 2, .most = 64, .shared = true},
    {"LAYOUT", "",
     "Splits the job into virtual nodes that talk through the network: 2x4 (nodes x ranks), "
     "2x2x2 (nodes x sockets x cores) or 3+2+1.",
     FIELD(FORMULA, layout), .shared = true},
    {"PLACEMENT", "", "A file that assigns ranks to nodes and cores, and nodes to switches.",
     FIELD(PATH, placement)},
    {"TUNING", "", "A file of rules that choose algorithms, such as strata-tune writes.",
     FIELD(PATH, tuning)},

    {"BANKS", "8", "Banks in a rank's ring of shared-memory buffers.", FIELD(COUNT, team.banks),
     .least = 1, .most = 64, .shared = true},
    {"BUFFERS_PER_BANK", "4", "Buffers in a bank. A bank is reused when its readers are past it.",
     FIELD(COUNT, team.buffers_per_bank), .least = 1, .most = 64, .shared = true},
    {"BUFFER_SIZE", "60K", "The size of one buffer. A fragment may take a whole bank.",
     FIELD(SIZE, team.buffer_size), .least = 256, .most = 64 << 20, .multiple = CACHE_LINE,
     .shared = true},
    {"DEPTH", "4", "The fragments of one call that may be in flight at once.",
     FIELD(COUNT, team.depth), .least = 1, .most = 64, .shared = true},
    {"FRAGMENT", "auto", "Forces the size of the fragments into which large data is cut.",
     FIELD(SIZE, team.fragment), .least = 1, .most = 1 << 30, .shared = true},

    {FORCED(BARRIER, "barrier")},
    {FORCED(BROADCAST, "broadcast")},
    {FORCED(REDUCE, "reduce")},
    {FORCED(ALLREDUCE, "allreduce")},
    {FORCED(SCAN, "scan and exscan")},
    {FORCED(GATHER, "gather and gatherv")},
    {FORCED(SCATTER, "scatter and scatterv")},
    {FORCED(ALLGATHER, "allgather, allgatherv and collect")},
    {FORCED(ALLTOALL, "alltoall and alltoallv")},
    {FORCED(REDUCE_SCATTER, "reduce_scatter and reduce_scatterv")},

    {"REPRODUCIBLE", "off",
     "Floating-point reductions give the same bits on any layout, algorithm and CPU.",
     FIELD(SWITCH, team.reproducible), WORDS(switches), .shared = true},
    {"STRICT", "off", "Ranks compare every call, count vectors included, before any data moves.",
     FIELD(SWITCH, team.strict), WORDS(switches), .shared = true},
    {"WARN_AFTER", "60s", "How long a call waits before it says which ranks have not arrived.",
     FIELD(DURATION, team.warn_after)},
    {"TIMEOUT", "never", "How long a call waits before it fails.", FIELD(DURATION, team.timeout)},

    {"PROVIDER", "", "The libfabric provider to use, in place of the best one found.",
     FIELD(TEXT, provider)},
    {"INTERFACE", "", "The network interface to use, in place of the best one found.",
     FIELD(TEXT, interface)},
    {"PORTS", "any",
     "The TCP and UDP ports that Strata may listen on. A node needs three numbers for each of its "
     "ranks.",
     FIELD(PORTS, ports)},
    {"CONNECT_TIMEOUT", "10s", "How long to try to reach a peer over the network.",
     FIELD(DURATION, connect_timeout)},
    {"BOUNCE_LIMIT", "16K", "Has no effect. It is accepted so that older job scripts keep working.",
     FIELD(SIZE, bounce_limit), .most = 4 << 20},

    {"PROGRESS_THREAD", "off", "Starts a thread that advances nonblocking calls.",
     FIELD(SWITCH, progress_thread), WORDS(switches)},
    {"WAIT", "auto",
     "Whether a waiting rank spins or yields its CPU. With auto it yields at once where ranks "
     "outnumber CPUs.",
     FIELD(CHOICE, wait), WORDS(wait_policies)},
    {"SINGLE_COPY", "auto",
     "Whether local ranks read large blocks straight from each other's buffers, by cross-memory "
     "attach. With auto they do while that measures faster.",
     FIELD(CHOICE, single_copy), WORDS(single_copy_policies)},
    {"LOG", "warning", "Which messages to print.", FIELD(CHOICE, log_level), WORDS(log_levels)},
    {"STATS", "off",
     "Under MPI or OpenSHMEM, a report at exit. With on, rank 0 says which of its calls Strata "
     "served, and the other ranks need not agree. With table or json, the report covers all ranks.",
     FIELD(CHOICE, stats), WORDS(stats_forms), .shared = true, .shared_from = STATS_TABLE},
    {"STATS_FILE", "", "The file that takes the table or the JSON, in place of standard error.",
     FIELD(TEXT, stats_file)},
    {"IGNORE_GPU", "off",
     "Under MPI or OpenSHMEM, serves calls although a GPU runtime is loaded. All buffers must be "
     "host memory.",
     FIELD(SWITCH, ignore_gpu), WORDS(switches)},
    {"TEAM_AFTER", "0",
     "Collective calls that an MPI communicator leaves to the host before it gets a team.",
     FIELD(COUNT, team_after), .most = 1000000, .shared = true},
};

_Static_assert(COUNT_OF(table) <= SETTING_ROWS_MOST, "raise SETTING_ROWS_MOST");

const struct setting *setting_at(size_t index)
{
    return index < COUNT_OF(table) ? &table[index] : NULL;
}
