/* Seeded random numbers that are the same on every machine. */
#ifndef SUPPORT_DICE_H
#define SUPPORT_DICE_H

#include "base/util.h"

#include <stdbool.h>

struct dice {
    uint64_t state;
};

/* An independent stream for each (seed, purpose). */
static inline struct dice dice_for(uint64_t seed, uint64_t purpose)
{
    return (struct dice){hash_word(hash_word(0, seed), purpose)};
}

static inline uint64_t dice_word(struct dice *dice)
{
    dice->state++;
    return hash_word(hash_word(dice->state, 0), dice->state);
}

static inline size_t dice_below(struct dice *dice, size_t limit)
{
    return limit ? dice_word(dice) % limit : 0;
}

static inline int dice_between(struct dice *dice, int least, int most)
{
    return least + (int)dice_below(dice, (size_t)most - least + 1);
}

static inline bool dice_one_in(struct dice *dice, size_t n) { return dice_below(dice, n) == 0; }

#define DICE_PICK(dice, array) ((array)[dice_below(dice, COUNT_OF(array))])

/* Fills `order` with a permutation of 0 to count - 1. */
static inline void dice_permute(struct dice *dice, int *order, int count)
{
    for (int i = 0; i < count; i++) {
        int other = dice_between(dice, 0, i);
        order[i] = other < i ? order[other] : i;
        order[other] = i;
    }
}

#endif
