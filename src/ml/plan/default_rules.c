/* The built-in rules. They are read as a tuning file's are: the first that matches wins, and what
 * it leaves open comes from the next. One that does not fit the buffers is passed over. */
#include "ml/plan/selection.h"

enum { K = 1024, M = K * K };

/* clang-format off */
#define ANY       {0, 0}
#define TO(most)  {0, (most)}
#define FROM(low) {(low), 0}
#define JUST(it)  {(it), (it)}
#define FEW       {2, 8}
/* NOLINTBEGIN(bugprone-macro-parentheses): the ranges are initialisers */
#define RULE(which, sizes, node_counts, node_sizes, algorithm, radix, fragment_bytes, ...) \
    {.family = FAMILY_##which, .bytes = sizes, .nodes = node_counts,                       \
     .ranks_per_node = node_sizes, .choice = {ALGORITHM_##algorithm, (radix)},             \
     .fragment = (fragment_bytes), .name = __VA_ARGS__}
/* NOLINTEND(bugprone-macro-parentheses) */

const struct rule default_rules[] = {
    /*   collective      bytes         nodes    per node algorithm            radix  fragment */
    RULE(EVERY,          ANY,          JUST(1), ANY,     AUTO,                     0, FITS_L2, "one node"),
    RULE(EVERY,          ANY,          JUST(1), TO(2),   DIRECT,                   0,       0, "two ranks"),
    RULE(ALLREDUCE,      FROM(M / 4),  JUST(2), JUST(1), REDUCE_SCATTER_ALLGATHER, 2,       M, "two lone ranks, large data"),
    RULE(EVERY,          ANY,          TO(2),   JUST(1), DIRECT,                   0,       0, "two lone ranks"),
    RULE(EVERY,          ANY,          ANY,     ANY,     AUTO,                     0, 512 * K, "few messages over TCP", .tcp_only = true),

    RULE(BARRIER,        ANY,          JUST(1), TO(8),   DIRECT,                   0,       0, "small node"),
    RULE(BARRIER,        ANY,          ANY,     ANY,     KNOMIAL,                  4,       0, "any team"),

    RULE(BROADCAST,      TO(256 * K),  ANY,     FROM(2), AUTO,                     0,  32 * K, "short pipeline"),
    RULE(BROADCAST,      ANY,          JUST(1), TO(8),   DIRECT,                   0,       0, "small node"),
    RULE(BROADCAST,      TO(16 * K),   ANY,     ANY,     KNOMIAL,                  4,       0, "small data"),
    RULE(BROADCAST,      ANY,          ANY,     ANY,     NARY,                     2,       0, "large data"),

    RULE(REDUCE,         TO(256 * K),  JUST(2), FEW,     AUTO,                     0,  32 * K, "short pipeline"),
    RULE(REDUCE,         TO(16 * K),   ANY,     ANY,     KNOMIAL,                  4,       0, "small data"),
    RULE(REDUCE,         ANY,          JUST(2), ANY,     KNOMIAL,                  2,       0, "two nodes"),
    RULE(REDUCE,         ANY,          ANY,     ANY,     REDUCE_SCATTER_GATHER,    4,       0, "large data"),

    RULE(ALLREDUCE,      TO(K),        JUST(1), TO(8),   DIRECT,                   0,       0, "small node"),
    RULE(ALLREDUCE,      TO(K),        ANY,     ANY,     KNOMIAL,                  4,       0, "small data"),
    RULE(ALLREDUCE,      TO(16 * K),   ANY,     ANY,     RECURSIVE_DOUBLING,       0,       0, "medium data"),
    RULE(ALLREDUCE,      ANY,          JUST(2), ANY,     RECURSIVE_DOUBLING,       0,       0, "two nodes"),
    RULE(ALLREDUCE,      ANY,          ANY,     ANY,     REDUCE_SCATTER_ALLGATHER, 4,       0, "large data"),

    RULE(SCAN,           ANY,          JUST(1), TO(8),   DIRECT,                   0,       0, "small node"),
    RULE(SCAN,           ANY,          ANY,     ANY,     RECURSIVE_DOUBLING,       0,       0, "any team"),

    RULE(GATHER,         ANY,          JUST(1), TO(8),   DIRECT,                   0,       0, "small node"),
    RULE(GATHER,         TO(4 * K),    ANY,     ANY,     KNOMIAL,                  4,       0, "small blocks"),
    RULE(GATHER,         TO(16 * K),   FROM(2), FROM(2), KNOMIAL,                  4,       0, "medium blocks over TCP", .tcp_only = true),

    RULE(SCATTER,        ANY,          JUST(1), TO(8),   DIRECT,                   0,       0, "small node"),
    RULE(SCATTER,        TO(4 * K),    ANY,     ANY,     KNOMIAL,                  4,       0, "small blocks"),
    RULE(SCATTER,        TO(16 * K),   FROM(2), FROM(2), KNOMIAL,                  4,       0, "medium blocks over TCP", .tcp_only = true),

    RULE(ALLGATHER,      ANY,          JUST(1), TO(8),   DIRECT,                   0,       0, "small node"),
    RULE(ALLGATHER,      FROM(4 * K),  JUST(1), ANY,     DIRECT,                   0,       0, "large blocks on one node"),
    RULE(ALLGATHER,      FROM(32 * K), ANY,     JUST(1), RING,                     0,       0, "large blocks on lone ranks"),
    RULE(ALLGATHER,      ANY,          ANY,     ANY,     KNOMIAL,                  4,       0, "any team"),

    RULE(ALLTOALL,       ANY,          JUST(1), ANY,     DIRECT,                   0,       0, "one node"),
    RULE(ALLTOALL,       TO(64),       FROM(9), ANY,     BRUCK,                    4,       0, "tiny blocks on many nodes"),
    RULE(ALLTOALL,       TO(4 * K),    ANY,     FROM(2), PAIRWISE,                 0,       0, "small blocks"),

    RULE(REDUCE_SCATTER, ANY,          JUST(1), TO(8),   DIRECT,                   0,       0, "small node"),
    RULE(REDUCE_SCATTER, FROM(32 * K), ANY,     JUST(1), DIRECT,                   0,       0, "large blocks on lone ranks"),
    RULE(REDUCE_SCATTER, ANY,          ANY,     ANY,     KNOMIAL,                  4,       0, "any team"),

    RULE(EVERY,          ANY,          ANY,     ANY,     DIRECT,                   4, 512 * K, "rank to rank"),
};
/* clang-format on */

const size_t default_rule_count = COUNT_OF(default_rules);
