#include "timeline.h"

#include "common/format.h"
#include "common/json.h"
#include "common/tool.h"

#include <errno.h>
#include <math.h>
#include <string.h>

struct timeline {
    const char *path;
    struct json json;
    const struct topology *topology;
    int ranks, lanes;
    bool *named; /* by rank, then lane */
};

struct timeline *timeline_open(const char *path, const struct topology *topology, size_t ranks)
{
    struct timeline *timeline = allocate(1, sizeof *timeline);
    *timeline = (struct timeline){.path = path,
                                  .json = {.stream = fopen(path, "w"), .one_line_from = 3},
                                  .topology = topology,
                                  .ranks = (int)min_size(ranks, (size_t)topology->ranks),
                                  .lanes = topology->settings.depth};
    if (!timeline->json.stream)
        die(EXIT_FAILURE, "cannot write %s: %s", path, strerror(errno));
    timeline->named = allocate((size_t)timeline->ranks * (size_t)timeline->lanes, sizeof(bool));
    json_object(&timeline->json, NULL);
    json_string(&timeline->json, "displayTimeUnit", "ns");
    json_array(&timeline->json, "traceEvents");
    return timeline;
}

void timeline_close(struct timeline *timeline)
{
    json_end(&timeline->json);
    json_end(&timeline->json);
    bool failed = ferror(timeline->json.stream);
    if (fclose(timeline->json.stream) != 0 || failed)
        die(EXIT_FAILURE, "cannot write %s: %s", timeline->path, strerror(errno));
    free(timeline->named);
    free(timeline);
}

static int track_of(const struct timeline *timeline, const struct sim_event *event)
{
    return event->rank * timeline->lanes + event->lane;
}

/* Viewers take processes and threads from one range of numbers, in which 0 is special. */
static void begin_event(struct timeline *timeline, const struct sim_event *event, const char *phase,
                        const char *name)
{
    const struct sbgp_tree *tree = &timeline->topology->tree;
    int node = tree->node_at[tree->position_of[event->rank]];
    json_object(&timeline->json, NULL);
    json_string(&timeline->json, "ph", phase);
    json_string(&timeline->json, "name", name);
    json_count(&timeline->json, "pid", 1 + (uint64_t)node);
    json_count(&timeline->json, "tid",
               1 + (uint64_t)tree->nodes + (uint64_t)track_of(timeline, event));
}

static void add_name(struct timeline *timeline, const struct sim_event *event, const char *kind,
                     const char *name)
{
    begin_event(timeline, event, "M", kind);
    json_object(&timeline->json, "args");
    json_string(&timeline->json, "name", name);
    json_end(&timeline->json);
    json_end(&timeline->json);
}

static void name_track(struct timeline *timeline, const struct sim_event *event)
{
    struct phrase name = phrase_of("rank %d", event->rank);
    if (event->lane)
        phrase_add(&name, ", lane %d", event->lane);
    add_name(timeline, event, "process_name",
             timeline->topology->job->localities[event->rank].host_name);
    add_name(timeline, event, "thread_name", name.text);
    timeline->named[track_of(timeline, event)] = true;
}

void timeline_add(const struct sim_event *event, void *context)
{
    struct timeline *timeline = context;
    struct json *json = &timeline->json;
    if (event->rank >= timeline->ranks)
        return;
    if (!timeline->named[track_of(timeline, event)])
        name_track(timeline, event);
    /* Viewers count whole nanoseconds, and drop slices that rounding makes overlap. */
    double start = round(event->start * 1e9);
    begin_event(timeline, event, "X", step_name(event->step->kind));
    json_real(json, "ts", start / 1e3);
    json_real(json, "dur", (round(event->end * 1e9) - start) / 1e3);
    json_object(json, "args");
    json_count(json, "fragment", (uint64_t)event->fragment);
    json_string(json, "step", step_text(event->step, event->operands).text);
    json_end(json);
    json_end(json);
}
