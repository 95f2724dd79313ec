#include "candidate.h"

#include "base/status.h"
#include "ml/plan/selection.h"
#include "ml/team/team.h"

enum { SMALLEST_FRAGMENT = 4 << 10, MOST_FRAGMENTS = 256 };

static uint64_t hash_span(uint64_t hash, struct span span)
{
    return hash_word(hash_word(hash, span.offset), (uint64_t)span.rank * SPACES + span.space);
}

static uint64_t hash_plan(uint64_t hash, const struct plan *plan)
{
    for (int i = 0; i < plan->step_count; i++) {
        const struct step *step = &plan->steps[i];
        hash = hash_word(hash_word(hash, step->kind), (uint64_t)step->peer);
        hash = hash_word(hash_word(hash, step->bytes), (uint64_t)step->count);
        hash = hash_span(hash_span(hash, step->from), step->to);
    }
    return hash;
}

/* Hashes what this rank would do for the call's first fragment. */
static strata_status hash_own_plan(const struct candidates *candidates, struct candidate candidate,
                                   uint64_t *hash)
{
    const struct topology *real = &candidates->world->exec.group->topology;
    struct topology topology = {.job = real->job,
                                .members = real->members,
                                .ranks = real->ranks,
                                .settings = real->settings,
                                .max_message_bytes = real->max_message_bytes,
                                .tcp = real->tcp};
    topology.settings.forced[candidates->family] = candidate.choice;
    topology.settings.fragment = candidate.fragment;
    TRY(topology_open(&topology));

    int rank = strata_team_rank(candidates->world);
    struct shape shape = shape_of(candidates->family, candidates->bytes, sizeof(float), 0);
    struct selection selection;
    struct fragment fragment = {0};
    struct plan plan = {0};
    strata_status status = selection_make(&topology, &shape, &selection);
    if (status == STRATA_OK && selection_next(&selection, &fragment))
        status = selection_plan(&selection, &fragment, rank, &plan);
    *hash = hash_plan(hash_word((uint64_t)rank, fragment.bytes), &plan);
    plan_free(&plan);
    topology_close(&topology);
    return status;
}

static strata_status add_if_new(struct candidates *candidates, struct candidate candidate)
{
    uint64_t fingerprint = 0;
    strata_status status = hash_own_plan(candidates, candidate, &fingerprint);
    if (status == STRATA_ERR_UNSUPPORTED && candidates->count > 0)
        return STRATA_OK;
    TRY(status);
    TRY(strata_allreduce(candidates->world, STRATA_IN_PLACE, &fingerprint, 1, STRATA_UINT64,
                         STRATA_SUM));
    for (int i = 0; i < candidates->count; i++)
        if (candidates->fingerprints[i] == fingerprint)
            return STRATA_OK;
    if (candidates->count < MOST_CANDIDATES) {
        candidates->fingerprints[candidates->count] = fingerprint;
        candidates->list[candidates->count++] = candidate;
    }
    return STRATA_OK;
}

strata_status candidates_add_algorithms(struct candidates *candidates)
{
    static const int radices[] = {0, 2, 3, 4, 8, 16};
    candidates->count = 0;
    TRY(add_if_new(candidates, (struct candidate){0}));
    for (enum algorithm algorithm = ALGORITHM_DIRECT; algorithm < ALGORITHMS; algorithm++)
        for (size_t i = 0; i < COUNT_OF(radices) && family_offers(candidates->family, algorithm);
             i++)
            TRY(add_if_new(candidates, (struct candidate){.choice = {algorithm, radices[i]}}));
    return STRATA_OK;
}

strata_status candidates_add_fragments(struct candidates *candidates,
                                       struct algorithm_choice choice)
{
    /* The last is the whole of the band's largest size, which is twice the middle one. */
    for (size_t fragment = SMALLEST_FRAGMENT; fragment <= 2 * candidates->bytes; fragment *= 2)
        if (fragment >= candidates->bytes / MOST_FRAGMENTS)
            TRY(add_if_new(candidates, (struct candidate){choice, fragment}));
    return STRATA_OK;
}

strata_status candidate_team(strata_team *world, enum family family, struct candidate candidate,
                             strata_team **team)
{
    char name[ALGORITHM_TEXT_BYTES];
    char algorithm[CANDIDATE_TEXT_BYTES];
    char fragment[CANDIDATE_TEXT_BYTES];
    snprintf(algorithm, sizeof algorithm, "%s_ALGORITHM=%s", family_name(family),
             algorithm_format(candidate.choice, name));
    snprintf(fragment, sizeof fragment, "FRAGMENT=%zu", candidate.fragment);
    strata_team_options options = STRATA_TEAM_OPTIONS_INIT;
    options.settings = (const char *const[]){algorithm, fragment, NULL};
    return strata_team_dup(world, &options, team);
}

const char *candidate_describe(struct candidate candidate, char text[CANDIDATE_TEXT_BYTES])
{
    char name[ALGORITHM_TEXT_BYTES];
    char size[TEXT_NUMBER_BYTES];
    snprintf(text, CANDIDATE_TEXT_BYTES, "%s%s%s",
             candidate.choice.algorithm ? algorithm_format(candidate.choice, name) : "default",
             candidate.fragment ? ", fragment " : "",
             candidate.fragment ? text_from_size(candidate.fragment, size) : "");
    return text;
}
