/* A seeded mixture of collectives, teams, settings and calling forms, all of it checked. */
#ifndef SUPPORT_MIX_H
#define SUPPORT_MIX_H

#include "trial.h"

enum { SETTING_LIST_LENGTH = 24, SETTING_BYTES = 64 };

/* A NULL-terminated list of "NAME=value" with its own storage. Start it zeroed; do not copy it. */
struct setting_list {
    const char *items[SETTING_LIST_LENGTH + 1];
    char text[SETTING_LIST_LENGTH][SETTING_BYTES];
    int count;
};

__attribute__((format(printf, 2, 3))) void setting_add(struct setting_list *list,
                                                       const char *format, ...);

/* Adds settings for banks, subgroups and levels that any call can be served with. */
void setting_draw_geometry(struct setting_list *list, struct dice *dice);

/* A case is a few calls that are outstanding together, on several teams. It depends only on the
 * seed, its number and the parent team, so it can be run alone. */
struct mix {
    uint64_t seed;
    int first_case, cases;
    size_t max_bytes;
    bool verbose; /* prints each call */
};

struct mix_tally {
    long served, refused; /* only a forced algorithm may refuse a call */
};

/* Collective over `parent`, which must force no algorithm. Fails as CHECK does. */
struct mix_tally mix_run(strata_team *parent, const struct mix *mix);

#endif
