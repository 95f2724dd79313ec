/* Which level of the machine a piece of traffic belongs to. */
#include "common/tool.h"
#include "engine/run.h"

#include <string.h>

/* A subgroup that only splits a large one counts as the level that it is part of. */
static bool is_part(const struct sbgp_group *group) { return strcmp(group->level, "part") == 0; }

static int level_named(struct sim_result *result, const char *name)
{
    for (int level = 0; level < result->level_count; level++)
        if (strcmp(result->levels[level].name, name) == 0)
            return level;
    if (result->level_count < SIM_LEVELS)
        result->levels[result->level_count++].name = name;
    else
        result->levels[SIM_LEVELS - 1].name = "others";
    return result->level_count - 1;
}

void levels_open(struct run *run)
{
    const struct sbgp_tree *tree = run->machine;
    run->level_of_group = allocate((size_t)tree->group_count, 1);
    for (int height = 1; height <= tree->groups[tree->top].height; height++) {
        for (int index = tree->ranks; index < tree->group_count; index++) {
            const struct sbgp_group *group = &tree->groups[index];
            if (group->height != height || is_part(group))
                continue;
            int level = level_named(run->result, group->level);
            run->level_of_group[index] = (unsigned char)level;
            run->result->levels[level].groups++;
        }
    }
    for (int index = tree->ranks; index < tree->group_count; index++) {
        int whole = index;
        while (is_part(&tree->groups[whole]))
            whole = tree->groups[whole].parent;
        run->level_of_group[index] = run->level_of_group[whole];
    }
}

static void count_rank(struct sim_result *result, int rank, int level)
{
    result->levels[level].ranks += !(result->loads[rank].levels >> level & 1);
    result->loads[rank].levels |= 1U << level;
}

int level_between(struct run *run, int rank, int peer)
{
    const struct sbgp_tree *tree = run->machine;
    int index = tree->position_of[rank];
    while (!sbgp_holds(&tree->groups[index], tree->position_of[peer]))
        index = tree->groups[index].parent;
    int level = run->level_of_group[index];
    count_rank(run->result, rank, level);
    count_rank(run->result, peer, level);
    return level;
}
