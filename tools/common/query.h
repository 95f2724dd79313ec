/* The part of the command line that names a job, its settings and a call. */
#ifndef COMMON_QUERY_H
#define COMMON_QUERY_H

#include "common/tool.h"
#include "ml/plan/selection.h"

enum { QUERY_MOST_SETTINGS = 64 };

struct query {
    const char *layout;                            /* or NULL */
    const char *settings[QUERY_MOST_SETTINGS + 1]; /* ends with NULL */
    bool json;

    bool has_call;
    bool has_call_option;
    strata_collective collective;
    size_t bytes, root;
    strata_type type;
    strata_op op;
    bool ordered, in_place;
};

#define QUERY_DEFAULTS                                                                             \
    {                                                                                              \
        .bytes = 8, .type = STRATA_FLOAT64, .op = STRATA_SUM                                       \
    }

/* A tool's own options come first, and return letters that these do not use, or numbers past 255.
 */
// clang-format off
#define QUERY_OPTIONS                                                                              \
    {"layout", required_argument, NULL, 'l'}, {"set", required_argument, NULL, 's'},               \
    {"bytes", required_argument, NULL, 'b'}, {"root", required_argument, NULL, 'r'},               \
    {"type", required_argument, NULL, 't'}, {"op", required_argument, NULL, 'o'},                  \
    {"ordered", no_argument, NULL, 'O'}, {"in-place", no_argument, NULL, 'i'},                     \
    {"json", no_argument, NULL, 'j'}, TOOL_OPTIONS
// clang-format on

#define QUERY_HELP                                                                                 \
    "  --set NAME=VALUE     a setting, in place of the environment's STRATA_NAME\n"                \
    "  --bytes SIZE         the call's vector, or one rank's block (default 8)\n"                  \
    "  --root RANK          the call's root (default 0)\n"                                         \
    "  --type TYPE          what a reduction works on (default float64)\n"                         \
    "  --op OP              what a reduction does (default sum)\n"                                 \
    "  --ordered            the op is not commutative\n"                                           \
    "  --in-place           the input is already in the output\n"                                  \
    "  --json               print JSON in place of text\n" TOOL_HELP

/* Returns the next of the tool's own options, as getopt_long does, or -1 after the last. It deals
 * with the common ones and the collective, and exits on a bad one. */
int query_next_option(struct query *query, int argc, char **argv, const struct option *options,
                      const char *help);

/* A job that does not exist, with a team of all its ranks. */
struct imagined {
    struct settings settings;
    struct rule_set rules;
    struct sbgp_job job;
    struct topology topology;
};

/* With `here`, nodes are like this machine. Exits on failure. */
void imagine(const struct query *query, bool here, struct imagined *imagined);
void imagined_close(struct imagined *imagined);

/* The team's tree, or if its levels are flat, one that has the true nodes. Exits on failure. */
const struct sbgp_tree *true_tree(struct topology *topology);

/* The call's shape on a team. A v-form gets equal blocks. */
strata_status query_shape(const struct query *query, const struct topology *topology,
                          struct shape *shape);

/* Writes "allreduce of 8 B, sum of float64", with no newline. */
void query_print_call(const struct query *query, FILE *stream);

#endif
