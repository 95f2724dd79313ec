/* The ways to choose the members of a new team. */
#include "ml/request.h"
#include "ml/setup/founding.h"

#include <stdlib.h>

struct ballot {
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

static int compare_ballots(const void *left, const void *right)
{
    const struct ballot *a = left;
    const struct ballot *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

/* Keeps the ballots of one colour, in the new team's order, and lists their ranks. */
static int count_ballots(struct ballot *ballots, int size, int color, int *ranks)
{
    int count = 0;
    for (int rank = 0; rank < size; rank++)
        if (ballots[rank].color == color)
            ballots[count++] = ballots[rank];
    qsort(ballots, (size_t)count, sizeof *ballots, compare_ballots);
    for (int i = 0; i < count; i++)
        ranks[i] = ballots[i].rank;
    return count;
}

/* The parent's signature is new after every call on it, and the same on all its ranks. */
static strata_status found_from(strata_team *parent, const int *ranks, int count,
                                const strata_team_options *options, strata_team **team)
{
    struct charter charter = {parent->world,     parent,  ranks, count,
                              parent->signature, options, true};
    return team_found(&charter, team);
}

strata_status strata_team_dup(strata_team *parent, const strata_team_options *options,
                              strata_team **team)
{
    TRY(check_call(__func__, parent, team));
    TRY(strata_barrier(parent));
    return found_from(parent, NULL, parent->size, options, team);
}

strata_status strata_team_split(strata_team *parent, int color, int key,
                                const strata_team_options *options, strata_team **team)
{
    TRY(check_call(__func__, parent, team));
    struct ballot mine = {color, key, parent->rank};
    struct ballot *ballots = malloc((size_t)parent->size * (sizeof *ballots + sizeof(int)));
    if (!ballots) {
        requests_drain(parent);
        return team_fail(parent, FAIL_NO_MEMORY("splitting a team"));
    }
    int *ranks = (int *)(ballots + parent->size);
    strata_status status = strata_allgather(parent, &mine, ballots, 1, STRATA_OPAQUE(sizeof mine));
    if (status == STRATA_OK && color >= 0) {
        int count = count_ballots(ballots, parent->size, color, ranks);
        status = found_from(parent, ranks, count, options, team);
    }
    free(ballots);
    return status;
}

strata_status strata_team_split_level(strata_team *parent, const char *level,
                                      const strata_team_options *options, strata_team **team)
{
    TRY(check_call(__func__, parent, team));
    if (!level)
        return FAIL(STRATA_ERR_ARGUMENT, "%s: level is NULL", __func__);
    const struct sbgp_job *job = &parent->world->job;
    uint64_t own;
    TRY(sbgp_object_of(job, parent->members[parent->rank], level, &own));
    int first = 0;
    for (uint64_t object;; first++) {
        TRY(sbgp_object_of(job, parent->members[first], level, &object));
        if (object == own)
            break;
    }
    return strata_team_split(parent, first, 0, options, team);
}

static strata_status check_list(const strata_team *parent, const int *ranks, int count)
{
    unsigned char *marks = parent->world->marks;
    strata_status status = STRATA_OK;
    int marked = 0;
    world_lock(parent->world);
    while (marked < count && status == STRATA_OK) {
        int rank = ranks[marked];
        if (rank < 0 || rank >= parent->size)
            status =
                FAIL(STRATA_ERR_ARGUMENT, "strata_team_create: %d is not a rank of a team of %d",
                     rank, parent->size);
        else if (marks[rank])
            status = FAIL(STRATA_ERR_ARGUMENT, "strata_team_create: rank %d is listed twice", rank);
        else
            marks[ranks[marked++]] = 1;
    }
    if (status == STRATA_OK && !marks[parent->rank])
        status = FAIL(STRATA_ERR_ARGUMENT, "strata_team_create: the caller, rank %d, is not listed",
                      parent->rank);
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
    TRY(check_list(parent, ranks, count));
    struct charter charter = {parent->world, parent, ranks, count, hash_word(parent->id, tag),
                              options,       false};
    return team_found(&charter, team);
}
