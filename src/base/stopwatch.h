/* Times a wait that polls often. Time for which the job was suspended does not count. */
#ifndef BASE_STOPWATCH_H
#define BASE_STOPWATCH_H

#include "base/util.h"

/* In seconds. A process that does not look at the clock for this long has not been waiting. */
#define LONGEST_LOOK_GAP 0.5

/* It starts zeroed. */
struct stopwatch {
    double seconds, read_at;
};

static inline double stopwatch_read(struct stopwatch *watch)
{
    double now = seconds_now();
    double gap = watch->read_at > 0 ? now - watch->read_at : 0;
    watch->read_at = now;
    return watch->seconds += gap < LONGEST_LOOK_GAP ? gap : LONGEST_LOOK_GAP;
}

#endif
