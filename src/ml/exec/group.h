/* A group is an ordered list of world ranks with its settings, and all that follows from those
 * alone: which members are local, the subgroup tree, and prepared calls. Teams of the same members
 * and settings share one, so a duplicate builds no tree and plans nothing again. */
#ifndef ML_EXEC_GROUP_H
#define ML_EXEC_GROUP_H

#include "ml/exec/context.h"
#include "ml/exec/prepared.h"

enum { GROUP_CACHE_BITS = 8 };

struct group {
    int rank, size, nodes;
    int local_rank, local_size;
    int *members;       /* world ranks, by rank */
    int *local_of;      /* by rank; -1 on other nodes */
    int *rank_of_local; /* by local rank */
    bool kept_apart;    /* two members are on one machine, and yet cannot share memory */
    uint64_t members_hash, settings_hash;

    struct lock lock; /* guards the cache, and the trees that the topology builds on demand */
    struct topology topology;
    struct prepared *cache[CACHE_ENTRIES(GROUP_CACHE_BITS)];

    /* The context's lock guards these. */
    int teams;
    TAILQ_ENTRY(group) in_world;
};

/* Some ranks of a group, or of the world if `of` is NULL. NULL `ranks` are the first `count`. */
struct member_list {
    const struct group *of;
    const int *ranks;
    int count;
};

/* A world rank. */
static inline int member_at(const struct member_list *list, int index)
{
    int rank = list->ranks ? list->ranks[index] : index;
    return list->of ? list->of->members[rank] : rank;
}

uint64_t member_list_hash(const struct member_list *list);

/* The list must be valid, and hold this rank. */
strata_status group_create(struct context *context, const struct member_list *list,
                           const struct team_settings *settings, uint64_t settings_hash,
                           struct group **made);
void group_destroy(struct group *group);

bool group_has_members(const struct group *group, const struct member_list *list);

/* The rank of a world rank, or -1. It searches. */
int group_rank_of(const struct group *group, int world_rank);

#endif
