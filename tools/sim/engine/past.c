#include "engine/past.h"

#include "common/tool.h"

/* Sorted ranges that do not touch. Subgroups are ranges, so there are few. Never changed once made,
 * and so shared. */
struct position_set {
    int users, count;
    struct range {
        int first, end;
    } ranges[];
};

static struct position_set *set_with_room(int ranges)
{
    struct position_set *set = allocate(1, sizeof *set + (size_t)ranges * sizeof(struct range));
    set->users = 1;
    return set;
}

static void release(struct position_set *set)
{
    if (set && --set->users == 0)
        free(set);
}

static struct position_set *union_of(const struct position_set *a, const struct position_set *b)
{
    struct position_set *both = set_with_room(a->count + b->count);
    for (int i = 0, j = 0; i < a->count || j < b->count;) {
        bool from_a = j == b->count || (i < a->count && a->ranges[i].first < b->ranges[j].first);
        struct range next = from_a ? a->ranges[i++] : b->ranges[j++];
        if (both->count && both->ranges[both->count - 1].end >= next.first)
            both->ranges[both->count - 1].end =
                max_int(both->ranges[both->count - 1].end, next.end);
        else
            both->ranges[both->count++] = next;
    }
    return both;
}

void past_enter(struct past *past, int position)
{
    past->entered = set_with_room(1);
    past->entered->count = 1;
    past->entered->ranges[0] = (struct range){position, position + 1};
}

int past_entered_count(const struct past *past)
{
    int count = 0;
    for (int i = 0; i < past->entered->count; i++)
        count += past->entered->ranges[i].end - past->entered->ranges[i].first;
    return count;
}

void past_join(struct past *past, const struct past *other)
{
    past->time = later(past->time, other->time);
    for (int level = 0; level < SIM_LEVELS; level++)
        if (past->rounds[level] < other->rounds[level])
            past->rounds[level] = other->rounds[level];
    struct position_set *before = past->entered;
    if (other->entered && before) {
        past->entered = union_of(before, other->entered);
        release(before);
    } else if (other->entered) {
        past->entered = other->entered;
        past->entered->users++;
    }
}

void past_hear(struct past *past, const struct past *other, int level, double time)
{
    struct past heard = *other;
    heard.time = time;
    heard.rounds[level]++;
    past_join(past, &heard);
}

void past_free(struct past *past)
{
    release(past->entered);
    *past = (struct past){0};
}
