/* The command line of strata-sim. */
#ifndef SIM_OPTIONS_H
#define SIM_OPTIONS_H

#include "common/query.h"
#include "engine/engine.h"

enum comparison { COMPARE_IF_QUICK, COMPARE_ALWAYS, COMPARE_NEVER };

struct options {
    struct query query;
    struct sim_model model;
    enum comparison flat;
    bool tcp;
    const char *timeline; /* or NULL */
    size_t timeline_ranks;
    size_t memory;
};

/* One figure of the model: a time, or a bandwidth that is kept as the time for one byte. */
struct parameter {
    const char *name, *json_key;
    size_t offset;
    bool is_bandwidth;
    const char *default_value;
};

extern const struct parameter parameters[];
extern const size_t parameter_count;

/* In seconds, or in bytes a second. */
double parameter_value(const struct parameter *parameter, const struct sim_model *model);

/* Exits on a bad command line. */
void options_read(int argc, char **argv, struct options *options);

#endif
