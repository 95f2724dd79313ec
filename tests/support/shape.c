/* Draws the calls that trials make. */
#include "trial.h"

#include <stdio.h>

bool collective_reduces(strata_collective collective)
{
    return (collective >= STRATA_REDUCE && collective <= STRATA_EXSCAN) ||
           collective >= STRATA_REDUCE_SCATTER;
}

static void draw_reduction(struct dice *dice, struct shape *shape)
{
    static const size_t opaque_bytes[] = {2, 3, 12, 40, 100};
    bool scans = shape->collective == STRATA_SCAN || shape->collective == STRATA_EXSCAN;
    static const strata_op favoured[] = {STRATA_SUM, OP_USER_ORDERED};
    do
        shape->op = dice_one_in(dice, 3) ? DICE_PICK(dice, favoured)
                                         : (strata_op)dice_between(dice, STRATA_SUM, OPS - 1);
    while (scans && shape->op == STRATA_AVERAGE);
    do
        shape->type = dice_one_in(dice, 4) ? STRATA_OPAQUE(DICE_PICK(dice, opaque_bytes))
                                           : (strata_type)dice_between(dice, 1, TYPES - 1);
    while (!reference_is_legal(shape->op, shape->type));
}

/* Counts gather where libraries change course: at none, at the team's size, at powers of two. */
static size_t draw_count(struct dice *dice, int ranks, size_t element_bytes, size_t most)
{
    int bits = 0;
    while (most * element_bytes >> (bits + 1))
        bits++;
    size_t power = ((size_t)1 << dice_between(dice, 0, bits)) / element_bytes;
    switch (dice_below(dice, 16)) {
    case 0: return 0;
    case 1:
    case 2: return 1;
    case 3: return ranks + dice_between(dice, -1, 1);
    case 4:
    case 5: return dice_below(dice, 64 / element_bytes + 2);
    case 6:
    case 7:
    case 8: return max_size(power, 1) + dice_between(dice, -1, 1);
    case 9: return dice_below(dice, most + 1);
    default: return power + dice_below(dice, power + 1);
    }
}

struct shape shape_draw_of(strata_collective collective, uint64_t seed, int ranks, size_t max_bytes)
{
    static const size_t opaque_bytes[] = {1, 3, 7, 24, 100, 1000};
    static const enum placing placings[] = {APART, APART, APART, ALL_IN_PLACE, SOME_IN_PLACE};
    struct dice dice = dice_for(seed, 's');
    struct shape shape = {.seed = seed, .collective = collective};
    shape.root = dice_between(&dice, 0, ranks - 1);
    shape.root_unknown = collective == STRATA_BROADCAST && dice_one_in(&dice, 3);
    shape.placing = DICE_PICK(&dice, placings);
    if (collective_reduces(collective))
        draw_reduction(&dice, &shape);
    else if (dice_one_in(&dice, 4))
        shape.type = STRATA_OPAQUE(DICE_PICK(&dice, opaque_bytes));
    else
        shape.type = dice_between(&dice, 1, TYPES - 1);
    size_t element_bytes = reference_size(shape.type);
    size_t most = max_bytes / element_bytes / (collective >= STRATA_GATHER ? ranks : 1) + 1;
    shape.count = min_size(draw_count(&dice, ranks, element_bytes, most), most);
    shape.typed = dice_one_in(&dice, 4);
    return shape;
}

struct shape shape_draw(uint64_t seed, int ranks, size_t max_bytes)
{
    struct dice dice = dice_for(seed, 'c');
    return shape_draw_of(dice_below(&dice, TRIAL_COLLECTIVES), seed, ranks, max_bytes);
}

const char *shape_text(const struct shape *shape, char text[SHAPE_TEXT_BYTES])
{
    static const char *const placings[] = {"", ", in place", ", in place on some ranks"};
    snprintf(text, SHAPE_TEXT_BYTES, "%s(%zu x %s of %zu B, op %s, %sroot %d%s%s)",
             strata_collective_name(shape->collective), shape->count,
             reference_type_name(shape->type), reference_size(shape->type),
             reference_op_name(shape->op), shape->root_unknown ? "unknown " : "", shape->root,
             placings[shape->placing], shape->typed ? ", typed" : "");
    return text;
}
