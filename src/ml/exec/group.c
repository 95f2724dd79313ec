#include "ml/exec/group.h"

#include "base/status.h"

#include <stdlib.h>
#include <string.h>

uint64_t member_list_hash(const struct member_list *list)
{
    if (list->of && !list->ranks && list->count == list->of->size)
        return list->of->members_hash;
    uint64_t hash = 0;
    for (int i = 0; i < list->count; i++)
        hash = hash_word(hash, (uint64_t)member_at(list, i));
    return hash;
}

static strata_status map_ranks(const struct context *context, const struct member_list *list,
                               struct group *group)
{
    size_t size = (size_t)list->count, locals = 0;
    for (int rank = 0; rank < list->count; rank++)
        locals += context_is_local(context, member_at(list, rank));
    group->members = calloc(2 * size + locals + 1, sizeof *group->members);
    if (!group->members)
        return FAIL_NO_MEMORY("a team's members");
    group->size = list->count;
    group->local_of = group->members + size;
    group->rank_of_local = group->local_of + size;
    for (int rank = 0; rank < group->size; rank++) {
        group->members[rank] = member_at(list, rank);
        bool local = context_is_local(context, group->members[rank]);
        group->local_of[rank] = local ? group->local_size : -1;
        if (local)
            group->rank_of_local[group->local_size++] = rank;
        if (group->members[rank] == context->rank)
            group->rank = rank;
    }
    group->local_rank = group->local_of[group->rank];
    group->members_hash = member_list_hash(list);
    return STRATA_OK;
}

static int compare_machines(const void *left, const void *right, void *localities)
{
    int ranks[] = {*(const int *)left, *(const int *)right};
    const struct sbgp_locality *a = (const struct sbgp_locality *)localities + ranks[0];
    const struct sbgp_locality *b = (const struct sbgp_locality *)localities + ranks[1];
    int order = a->kernel != b->kernel ? (a->kernel > b->kernel) - (a->kernel < b->kernel)
                                       : strcmp(a->host_name, b->host_name);
    return order ? order : ranks[0] - ranks[1];
}

/* The tree cannot say, since flat levels make it treat each rank as a node. */
static strata_status count_nodes(const struct context *context, struct group *group)
{
    struct sbgp_locality *localities = context->job.localities;
    int *nodes = malloc((size_t)group->size * sizeof *nodes);
    size_t count = 0;
    if (!nodes)
        return FAIL_NO_MEMORY("a team's members");
    for (int rank = 0; rank < group->size; rank++) {
        nodes[count] = context->peers[group->members[rank]].node;
        count += count == 0 || nodes[count] != nodes[count - 1];
    }
    qsort_r(nodes, count, sizeof *nodes, compare_machines, localities);
    for (size_t i = 0; i < count; i++) {
        group->nodes += i == 0 || nodes[i] != nodes[i - 1];
        group->kept_apart |=
            i > 0 && sbgp_are_kept_apart(&localities[nodes[i]], &localities[nodes[i - 1]]);
    }
    free(nodes);
    return STRATA_OK;
}

static strata_status fill(struct context *context, const struct member_list *list,
                          const struct team_settings *settings, struct group *group)
{
    TRY(map_ranks(context, list, group));
    TRY(count_nodes(context, group));
    group->topology =
        (struct topology){.job = &context->job,
                          .rules = &context->rules,
                          .members = group->members,
                          .ranks = group->size,
                          .max_message_bytes = OFI_MAX_MESSAGE_BYTES,
                          .tcp = context->endpoint && ofi_describe(context->endpoint)->tcp,
                          .settings = *settings};
    return topology_open(&group->topology);
}

strata_status group_create(struct context *context, const struct member_list *list,
                           const struct team_settings *settings, uint64_t settings_hash,
                           struct group **made)
{
    struct group *group = calloc(1, sizeof *group);
    if (!group)
        return FAIL_NO_MEMORY("a team");
    group->lock = lock_new(context->lock.needed);
    group->settings_hash = settings_hash;
    strata_status status = fill(context, list, settings, group);
    if (status == STRATA_OK)
        *made = group;
    else
        group_destroy(group);
    return status;
}

void group_destroy(struct group *group)
{
    cache_clear(group->cache, GROUP_CACHE_BITS);
    topology_close(&group->topology);
    free(group->members);
    free(group);
}

bool group_has_members(const struct group *group, const struct member_list *list)
{
    if (group->size != list->count)
        return false;
    if (list->of == group && !list->ranks)
        return true;
    for (int rank = 0; rank < group->size; rank++)
        if (group->members[rank] != member_at(list, rank))
            return false;
    return true;
}

int group_rank_of(const struct group *group, int world_rank)
{
    for (int rank = 0; rank < group->size; rank++)
        if (group->members[rank] == world_rank)
            return rank;
    return -1;
}
