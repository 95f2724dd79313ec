/* What lies before a point in a rank's plan. Flags and messages carry it to other ranks. */
#ifndef ENGINE_PAST_H
#define ENGINE_PAST_H

#include "engine/engine.h"

/* All zero is empty. */
struct past {
    double time;
    uint32_t rounds[SIM_LEVELS];
    struct position_set *entered; /* if the run keeps track, who is known to have come */
};

static inline double later(double a, double b) { return a > b ? a : b; }

void past_enter(struct past *past, int position);
int past_entered_count(const struct past *past);

/* Adds all of `other` to `past`. */
void past_join(struct past *past, const struct past *other);

/* Adds `other` as it is seen from one hop away at a level. */
void past_hear(struct past *past, const struct past *other, int level, double time);

void past_free(struct past *past);

#endif
