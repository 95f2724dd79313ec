/* Questions about a settled job. */
#include "sbgp/locality.h"

#include "base/status.h"
#include "base/util.h"
#include "sbgp/layout.h"
#include "sbgp/placement.h"

#include <string.h>

static bool cpus_within(const struct sbgp_cpus *inner, const struct sbgp_cpus *outer)
{
    return inner->count > 0 && inner->count <= outer->count && inner->first >= outer->first &&
           inner->last <= outer->last && (inner->folded & ~outer->folded) == 0;
}

/* The records among which a rank's rivals for CPU time are. */
struct rivals {
    const struct sbgp_locality *begin, *end;
};

static bool confines_too_many(struct rivals rivals, const struct sbgp_locality *owner)
{
    uint32_t confined = 0;
    for (const struct sbgp_locality *other = rivals.begin; other < rivals.end; other++)
        confined += other->kernel == owner->kernel && cpus_within(&other->cpus, &owner->cpus);
    return confined > owner->cpus.count;
}

static bool exceeds_quota(struct rivals rivals, uint64_t kernel, struct sbgp_quota quota)
{
    uint64_t sharers = 0;
    for (const struct sbgp_locality *other = rivals.begin; quota.thousandths && other < rivals.end;
         other++)
        sharers +=
            other->kernel == kernel && (other->quotas[SBGP_TIGHTEST_QUOTA].group == quota.group ||
                                        other->quotas[SBGP_OUTERMOST_QUOTA].group == quota.group);
    return 1000 * sharers > quota.thousandths;
}

/* A rank is crowded if its own CPUs, or a neighbour's that include them, confine too many ranks. */
bool sbgp_crowded(const struct sbgp_job *job, int rank)
{
    const struct sbgp_locality *mine = &job->localities[rank];
    struct rivals rivals = {job->localities, job->localities + job->ranks};
    if (job->imagined) {
        struct sbgp_seat seat = sbgp_layout_seat(job->layout, rank);
        rivals = (struct rivals){mine - seat.index, mine - seat.index + seat.ranks};
    }
    for (int i = 0; i < SBGP_QUOTAS; i++)
        if (exceeds_quota(rivals, mine->kernel, mine->quotas[i]))
            return true;
    const struct sbgp_cpus *tried = NULL;
    for (const struct sbgp_locality *other = rivals.begin; mine->cpus.count && other < rivals.end;
         other++) {
        if (other->kernel != mine->kernel || !cpus_within(&mine->cpus, &other->cpus) ||
            (tried && tried->count == other->cpus.count && cpus_within(tried, &other->cpus)))
            continue;
        if (confines_too_many(rivals, other))
            return true;
        tried = &other->cpus;
    }
    return false;
}

bool sbgp_are_kept_apart(const struct sbgp_locality *a, const struct sbgp_locality *b)
{
    return a->kernel == b->kernel && a->host != b->host && strcmp(a->host_name, b->host_name) == 0;
}

strata_status sbgp_object_of(const struct sbgp_job *job, int rank, const char *level,
                             uint64_t *object)
{
    enum sbgp_level parsed;
    if (sbgp_level_parse(level, SBGP_RACK, &parsed) != STRATA_OK)
        return STRATA_ERR_ARGUMENT;
    const struct sbgp_locality *record = &job->localities[rank];
    uint64_t node = hash_word(0, record->node);
    *object = node;
    if (parsed < SBGP_HARDWARE_LEVELS) {
        struct sbgp_object holder = record->objects[parsed];
        *object = hash_word(node, holder.cpus ? (uint64_t)holder.cpus << 32 | holder.first_cpu
                                              : (uint64_t)rank);
    } else if (parsed != SBGP_NODE) {
        const struct sbgp_placement *placement = job->placement;
        if (!placement || !(parsed == SBGP_RACK ? placement->has_racks : placement->has_switches))
            return FAIL(STRATA_ERR_ARGUMENT, "the level '%s' needs a placement file that has it",
                        sbgp_level_name(parsed));
        int place = sbgp_place_above(placement, record->uplink, parsed);
        if (place >= 0)
            *object = hash_word(placement->hash, (uint64_t)place);
    }
    return STRATA_OK;
}
