/* The command line of strata-bench. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include "base/text.h"
#include "measure.h"

enum { FORMS = FORM_PERSISTENT + 1, MOST_COLLECTIVES = 64 };

extern const struct word form_names[FORMS];

struct options {
    strata_collective collectives[MOST_COLLECTIVES];
    int collective_count;
    size_t min_bytes, max_bytes, step;
    double seconds;
    bool forms[FORMS];
    bool check, csv, overlap, reproducible, unknown_root, setup;
};

/* Exits on a bad command line. */
void options_read(int argc, char **argv, struct options *options);

#endif
