/* The subgroup tree, as text, as a Graphviz picture and as JSON. */
#ifndef INFO_HIERARCHY_H
#define INFO_HIERARCHY_H

#include "common/format.h"
#include "common/json.h"
#include "subject.h"

/* Unless `full`, one subgroup stands for the siblings that are like it. */
void hierarchy_print(const struct subject *subject, bool full);
void hierarchy_draw(const struct subject *subject, bool full);

void hierarchy_write(const struct subject *subject, struct json *json);

/* Sorts the ranks, and writes the first few runs as a placement file would: "0-3, 8-14/2, ...". */
struct phrase ranks_text(int *ranks, int count);

#endif
