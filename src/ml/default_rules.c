/* The built-in rules. They are read as a tuning file's are: the first that matches wins, and what
 * it leaves open comes from the next. One that does not fit the buffers is passed over. */
#include "ml/schedule.h"

#define KIB(count) ((size_t)(count) << 10)
#define UP_TO(limit)                                                                               \
    {                                                                                              \
        0, (limit)                                                                                 \
    }
#define FROM(limit)                                                                                \
    {                                                                                              \
        (limit), 0                                                                                 \
    }
#define ONE UP_TO(1)

#define RULE(label, which, ...)                                                                    \
    {                                                                                              \
        .name = (label), .family = FAMILY_##which, __VA_ARGS__                                     \
    }
#define USE(algorithm, radix) .choice = {ALGORITHM_##algorithm, (radix)}

/* What holds for every family, before its own rules and after them. */
#define BEFORE(which)                                                                              \
    RULE("two ranks", which, .nodes = ONE, .ranks_per_node = UP_TO(2), USE(DIRECT, 0),             \
         .fragment = KIB(16)),                                                                     \
        RULE("two lone ranks", which, .nodes = UP_TO(2), .ranks_per_node = ONE, USE(DIRECT, 0))
#define AFTER(which) RULE("last resort", which, USE(DIRECT, 4), .fragment = KIB(512))

#define SMALL_NODE .nodes = ONE, .ranks_per_node = UP_TO(8)

const struct rule default_rules[] = {
    BEFORE(BARRIER),
    RULE("small node", BARRIER, SMALL_NODE, USE(DIRECT, 0)),
    RULE("any", BARRIER, USE(KNOMIAL, 4)),
    AFTER(BARRIER),

    BEFORE(BROADCAST),
    RULE("small node", BROADCAST, SMALL_NODE, USE(DIRECT, 0)),
    RULE("small data", BROADCAST, .bytes = UP_TO(KIB(16)), USE(KNOMIAL, 4)),
    RULE("large data", BROADCAST, USE(NARY, 2)),
    AFTER(BROADCAST),

    BEFORE(REDUCE),
    RULE("small data", REDUCE, .bytes = UP_TO(KIB(16)), USE(KNOMIAL, 4)),
    RULE("two nodes", REDUCE, .nodes = {2, 2}, USE(KNOMIAL, 2)),
    RULE("large data", REDUCE, USE(REDUCE_SCATTER_GATHER, 4)),
    AFTER(REDUCE),

    BEFORE(ALLREDUCE),
    RULE("small node", ALLREDUCE, SMALL_NODE, .bytes = UP_TO(KIB(1)), USE(DIRECT, 0)),
    RULE("small data", ALLREDUCE, .bytes = UP_TO(KIB(1)), USE(KNOMIAL, 4)),
    RULE("medium data", ALLREDUCE, .bytes = UP_TO(KIB(16)), USE(RECURSIVE_DOUBLING, 0)),
    RULE("two nodes", ALLREDUCE, .nodes = {2, 2}, USE(RECURSIVE_DOUBLING, 0)),
    RULE("large data", ALLREDUCE, USE(REDUCE_SCATTER_ALLGATHER, 4)),
    AFTER(ALLREDUCE),

    BEFORE(SCAN),
    RULE("small node", SCAN, SMALL_NODE, USE(DIRECT, 0)),
    RULE("any", SCAN, USE(RECURSIVE_DOUBLING, 0)),
    AFTER(SCAN),

    BEFORE(GATHER),
    RULE("small node", GATHER, SMALL_NODE, USE(DIRECT, 0)),
    RULE("small blocks", GATHER, .bytes = UP_TO(KIB(4)), USE(KNOMIAL, 4)),
    RULE("large blocks", GATHER, USE(DIRECT, 0)),
    AFTER(GATHER),

    BEFORE(SCATTER),
    RULE("small node", SCATTER, SMALL_NODE, USE(DIRECT, 0)),
    RULE("small blocks", SCATTER, .bytes = UP_TO(KIB(4)), USE(KNOMIAL, 4)),
    RULE("large blocks", SCATTER, USE(DIRECT, 0)),
    AFTER(SCATTER),

    BEFORE(ALLGATHER),
    RULE("small node", ALLGATHER, SMALL_NODE, USE(DIRECT, 0)),
    RULE("large blocks on one node", ALLGATHER, .nodes = ONE, .bytes = FROM(KIB(4)),
         USE(DIRECT, 0)),
    RULE("large blocks on lone ranks", ALLGATHER, .ranks_per_node = ONE, .bytes = FROM(KIB(32)),
         USE(RING, 0)),
    RULE("any", ALLGATHER, USE(KNOMIAL, 4)),
    AFTER(ALLGATHER),

    BEFORE(ALLTOALL),
    RULE("one node", ALLTOALL, .nodes = ONE, USE(DIRECT, 0)),
    RULE("tiny blocks on many nodes", ALLTOALL, .nodes = FROM(9), .bytes = UP_TO(64),
         USE(BRUCK, 4)),
    RULE("lone ranks", ALLTOALL, .ranks_per_node = ONE, USE(DIRECT, 0)),
    RULE("small blocks", ALLTOALL, .bytes = UP_TO(KIB(4)), USE(PAIRWISE, 0)),
    RULE("large blocks", ALLTOALL, USE(DIRECT, 0)),
    AFTER(ALLTOALL),

    BEFORE(REDUCE_SCATTER),
    RULE("small node", REDUCE_SCATTER, SMALL_NODE, USE(DIRECT, 0)),
    RULE("large blocks on lone ranks", REDUCE_SCATTER, .ranks_per_node = ONE,
         .bytes = FROM(KIB(32)), USE(DIRECT, 0)),
    RULE("any", REDUCE_SCATTER, USE(KNOMIAL, 4)),
    AFTER(REDUCE_SCATTER),
};

const size_t default_rule_count = COUNT_OF(default_rules);
