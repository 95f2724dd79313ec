#include "ml/plan/shape.h"

const struct family_traits family_traits[FAMILIES] = {
    [FAMILY_BROADCAST] = {.from_root = true},
    [FAMILY_REDUCE] = {.to_root = true, .reduces = true},
    [FAMILY_ALLREDUCE] = {.reduces = true},
    [FAMILY_SCAN] = {.reduces = true},
    [FAMILY_GATHER] = {.to_root = true, .out_blocks = true},
    [FAMILY_SCATTER] = {.from_root = true, .in_blocks = true},
    [FAMILY_ALLGATHER] = {.out_blocks = true},
    [FAMILY_ALLTOALL] = {.in_blocks = true, .out_blocks = true},
    [FAMILY_REDUCE_SCATTER] = {.in_blocks = true, .reduces = true},
};

struct shape shape_of(enum family family, size_t bytes, size_t element, int root)
{
    const struct family_traits *traits = &family_traits[family];
    return (struct shape){
        .family = family,
        .root = root,
        .element = traits->reduces ? element : 1,
        .bytes = bytes,
        .in = {.bytes = bytes, .stride = traits->in_blocks ? bytes : 0},
        .out = {.bytes = bytes, .stride = traits->out_blocks ? bytes : 0},
    };
}
