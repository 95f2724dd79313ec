/* The ways to choose the members of a new team. */
#include "ml/call/waiter.h"
#include "ml/setup/creation.h"
#include "ml/watchdog/watchdog.h"

#include <stdlib.h>

struct split_key {
    int color, key, rank;
};

static strata_status check_call(const char *function, const strata_team *parent, strata_team **team)
{
    if (team)
        *team = NULL;
    if (!parent || !team)
        return FAIL(STRATA_ERR_ARGUMENT, "%s: parent or team is NULL", function);
    return STRATA_OK;
}

static int compare_keys(const void *left, const void *right)
{
    const struct split_key *a = left;
    const struct split_key *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

/* Keeps the keys of one colour, in the new team's order, and lists their ranks. */
static int list_color(struct split_key *keys, int size, int color, int *ranks)
{
    int count = 0;
    for (int rank = 0; rank < size; rank++)
        if (keys[rank].color == color)
            keys[count++] = keys[rank];
    qsort(keys, (size_t)count, sizeof *keys, compare_keys);
    for (int i = 0; i < count; i++)
        ranks[i] = keys[i].rank;
    return count;
}

/* The parent's signature is new after every call on it, and the same on all its ranks. */
static strata_status create_from(strata_team *parent, const int *ranks, int count,
                                 const strata_team_options *options, strata_team **team)
{
    struct team_parameters parameters = {
        parent->world, parent, {parent->exec.group, ranks, count}, options};
    strata_status status = team_create(&parameters, parent->exec.signature, true, team);
    /* Members that did get the new team may next wait for this one on the parent. */
    if (status == STRATA_ERR_PEER_DIED)
        team_fail(parent, watchdog_blame_death(parent->watch));
    return status;
}

strata_status strata_team_dup(strata_team *parent, const strata_team_options *options,
                              strata_team **team)
{
    TRY(check_call(__func__, parent, team));
    TRY(strata_barrier(parent));
    return create_from(parent, NULL, strata_team_size(parent), options, team);
}

strata_status strata_team_split(strata_team *parent, int color, int key,
                                const strata_team_options *options, strata_team **team)
{
    TRY(check_call(__func__, parent, team));
    struct split_key mine = {color, key, strata_team_rank(parent)};
    struct split_key *keys =
        malloc((size_t)strata_team_size(parent) * (sizeof *keys + sizeof(int)));
    if (!keys) {
        requests_drain(parent);
        return team_fail(parent, FAIL_NO_MEMORY("splitting a team"));
    }
    int *ranks = (int *)(keys + strata_team_size(parent));
    strata_status status = strata_allgather(parent, &mine, keys, 1, STRATA_OPAQUE(sizeof mine));
    if (status == STRATA_OK && color >= 0) {
        int count = list_color(keys, strata_team_size(parent), color, ranks);
        status = create_from(parent, ranks, count, options, team);
    }
    free(keys);
    return status;
}

strata_status strata_team_split_level(strata_team *parent, const char *level,
                                      const strata_team_options *options, strata_team **team)
{
    TRY(check_call(__func__, parent, team));
    if (!level)
        return FAIL(STRATA_ERR_ARGUMENT, "%s: level is NULL", __func__);
    const struct sbgp_job *job = &parent->world->context.job;
    uint64_t own;
    TRY(sbgp_object_of(job, parent->exec.group->members[strata_team_rank(parent)], level, &own));
    int first = 0;
    for (uint64_t object;; first++) {
        TRY(sbgp_object_of(job, parent->exec.group->members[first], level, &object));
        if (object == own)
            break;
    }
    return strata_team_split(parent, first, 0, options, team);
}

static strata_status check_list(const char *function, const strata_team *parent, const int *ranks,
                                int count)
{
    unsigned char *marks = parent->world->marks;
    strata_status status = STRATA_OK;
    int marked = 0;
    world_lock(parent->world);
    while (marked < count && status == STRATA_OK) {
        int rank = ranks[marked];
        if (rank < 0 || rank >= strata_team_size(parent))
            status = FAIL(STRATA_ERR_ARGUMENT, "%s: %d is not a rank of a team of %d", function,
                          rank, strata_team_size(parent));
        else if (marks[rank])
            status = FAIL(STRATA_ERR_ARGUMENT, "%s: rank %d is listed twice", function, rank);
        else
            marks[ranks[marked++]] = 1;
    }
    if (status == STRATA_OK && !marks[strata_team_rank(parent)])
        status = FAIL(STRATA_ERR_ARGUMENT, "%s: the caller, rank %d, is not listed", function,
                      strata_team_rank(parent));
    while (marked > 0)
        marks[ranks[--marked]] = 0;
    world_unlock(parent->world);
    return status;
}

strata_status strata_team_create(strata_team *parent, const int *ranks, int count, uint64_t tag,
                                 const strata_team_options *options, strata_team **team)
{
    TRY(check_call(__func__, parent, team));
    if (!ranks)
        return FAIL(STRATA_ERR_ARGUMENT, "%s: ranks is NULL", __func__);
    TRY(check_list(__func__, parent, ranks, count));
    struct team_parameters parameters = {
        parent->world, parent, {parent->exec.group, ranks, count}, options};
    return team_create(&parameters, hash_word(parent->exec.id, tag), false, team);
}

strata_status strata_team_derive(strata_team *parent, const int *ranks, int count, uint64_t tag,
                                 const strata_team_options *options, strata_team **team)
{
    TRY(check_call(__func__, parent, team));
    if (ranks)
        TRY(check_list(__func__, parent, ranks, count));
    else
        count = strata_team_size(parent);
    struct team_parameters parameters = {
        parent->world, parent, {parent->exec.group, ranks, count}, options};
    return team_derive(&parameters, tag, team);
}
