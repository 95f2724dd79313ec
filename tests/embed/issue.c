/* Under a preload library, MPI_ is Strata and PMPI_ is the host. */
#include "trial.h"

static void issue_small(const struct trial *t, bool reference)
{
#define SMALL(Name, name, ...) (reference ? PMPI_##Name : MPI_##Name)(__VA_ARGS__)
    SWITCH(SMALL, SMALL, UNLESS_IGNORED(s, s->counts), UNLESS_IGNORED(s, s->places),
           UNLESS_IGNORED(r, r->counts), UNLESS_IGNORED(r, r->places))
}

#if MPI_VERSION >= 4
static void issue_large(const struct trial *t, bool reference)
{
    MPI_Count counts[2][MOST_RANKS];
    MPI_Aint places[2][MOST_RANKS];
    for (int i = 0; i < MOST_RANKS; i++) {
        counts[0][i] = t->send.counts[i];
        places[0][i] = t->send.places[i];
        counts[1][i] = t->recv.counts[i];
        places[1][i] = t->recv.places[i];
    }
#define LARGE(Name, name, ...) MPI_##Name##_c(__VA_ARGS__)
    SWITCH(LARGE, SMALL, UNLESS_IGNORED(s, counts[0]), UNLESS_IGNORED(s, places[0]),
           UNLESS_IGNORED(r, counts[1]), UNLESS_IGNORED(r, places[1]))
}
#endif

void issue(const struct trial *trial, bool reference)
{
#if MPI_VERSION >= 4
    if (!reference && trial->variant % 3 == 0) {
        issue_large(trial, reference);
        return;
    }
#endif
    issue_small(trial, reference);
}
