/* A run's steps in the Trace Event Format, which Perfetto and Chrome open. A node is a process
 * there, and a rank has a track for each fragment that it can have in flight. */
#ifndef SIM_TIMELINE_H
#define SIM_TIMELINE_H

#include "engine/engine.h"

struct timeline;

/* Each exits if the file cannot be written. */
struct timeline *timeline_open(const char *path, const struct topology *topology, size_t ranks);
void timeline_close(struct timeline *timeline);

/* An observer for sim_run, whose context is the timeline. */
void timeline_add(const struct sim_event *event, void *context);

#endif
