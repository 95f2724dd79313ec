/* A program is a plan fitted to a team's ring, so that running it needs no lookup. In it,
 *
 * - a slot span's offset counts from mate 0's slot,
 * - an await has the mate in `count`, the offset of its flag from mate 0's in `from`, and in
 *   `bytes` how much small data follows the flag's line,
 * - a copy has its `manner`,
 * - the readers are mates. */
#ifndef ML_PROGRAM_H
#define ML_PROGRAM_H

#include "ml/plan/selection.h"

enum { FAR_COPY_BYTES = 4096 };

enum manner {
    MANNER_PLAIN,
    MANNER_WORD,   /* eight bytes */
    MANNER_EXPORT, /* see export.h; it may be repeated */
    MANNER_GENERAL /* repeated, or large and from beyond this core's caches */
};

struct program {
    struct plan plan;
    const struct step *end;
    int width; /* in slots */
    bool built;
    bool opens_with_flag; /* it first publishes, after at most one small copy from IN */
    bool in_buffers;      /* its slots are the large ones, not the flags' lines */
};

struct route;

strata_status program_build(strata_team *team, const struct route *route,
                            const struct fragment *fragment, struct program *program);

void program_free(struct program *program);

#endif
