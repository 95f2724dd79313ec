/* The parts of the description. Each prints text, or with `json` writes one member of an object. */
#ifndef INFO_SECTIONS_H
#define INFO_SECTIONS_H

#include "common/json.h"
#include "subject.h"

void describe_job(const struct subject *subject, struct json *json);
void describe_warnings(const struct subject *subject, struct json *json);
void describe_network(const struct subject *subject, struct json *json);
void describe_kernels(const struct subject *subject, struct json *json);
void describe_memory(const struct subject *subject, struct json *json);
void describe_settings(const struct subject *subject, struct json *json);

/* A call, worked out for one rank. */
struct explanation {
    const struct query *query;
    int rank;
    struct selection selection;
    struct fragment first;
    uint64_t fragments;
    struct plan plan; /* of the first fragment */
};

/* plan_free is due on the plan whatever it returns. */
strata_status explain_call(const struct subject *subject, const struct query *query, size_t rank,
                           struct explanation *call);
void describe_call(const struct subject *subject, const struct explanation *call,
                   struct json *json);

#endif
