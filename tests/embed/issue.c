/* Under the preload library, a call takes any of its forms. The reference is the host's own. */
#include "../../src/embed/shared/signatures.h"
#include "host.h"
#include "trial.h"

const bool serves_one_rank = true;

enum form { BLOCKING_FORM, NONBLOCKING_FORM, PERSISTENT_FORM, FORMS };

#define WITH_INT_ARRAYS(CALL)                                                                      \
    SWITCH(CALL, CALL, UNLESS_IGNORED(s, s->counts), UNLESS_IGNORED(s, s->places),                 \
           UNLESS_IGNORED(r, r->counts), UNLESS_IGNORED(r, r->places))

#define IN_HOST(Name, name, ...) HOST(Name)(__VA_ARGS__)
#define IN_FORM(Name, name, ...)                                                                   \
    (form == BLOCKING_FORM      ? MPI_##Name(__VA_ARGS__)                                          \
     : form == NONBLOCKING_FORM ? MPI_I##name(__VA_ARGS__, request)                                \
                                : INIT(Name)(__VA_ARGS__, MPI_INFO_NULL, request))

static void issue_in_host(const struct trial *t) { WITH_INT_ARRAYS(IN_HOST) }

static void issue_small(const struct trial *t, enum form form,
                        MPI_Request *request){WITH_INT_ARRAYS(IN_FORM)}

/* The library has the large-count functions even where the host does not. */
#define DECLARE_LARGE(Name, name, collective, SIGNATURE)                                           \
    __attribute__((weak)) int MPI_##Name##_c(SIGNATURE(AS_PARAMETER, MPI_Count, MPI_Aint)),        \
        MPI_I##name##_c(SIGNATURE(AS_PARAMETER, MPI_Count, MPI_Aint), MPI_Request *request),       \
        MPI_##Name##_init_c(SIGNATURE(AS_PARAMETER, MPI_Count, MPI_Aint), MPI_Info info,           \
                            MPI_Request *request);
#if MPI_VERSION < 4
EMBED_COUNTED_COLLECTIVES(DECLARE_LARGE)
#endif

    static void issue_large(const struct trial *t, enum form form, MPI_Request *request)
{
    /* A request may read them until it is freed. */
    static MPI_Count counts[2][MOST_RANKS];
    static MPI_Aint places[2][MOST_RANKS];
    for (int i = 0; i < MOST_RANKS; i++) {
        counts[0][i] = t->send.counts[i];
        places[0][i] = t->send.places[i];
        counts[1][i] = t->recv.counts[i];
        places[1][i] = t->recv.places[i];
    }
#define LARGE(Name, name, ...)                                                                     \
    (form == BLOCKING_FORM      ? MPI_##Name##_c(__VA_ARGS__)                                      \
     : form == NONBLOCKING_FORM ? MPI_I##name##_c(__VA_ARGS__, request)                            \
                                : MPI_##Name##_init_c(__VA_ARGS__, MPI_INFO_NULL, request))
    SWITCH(LARGE, IN_FORM, UNLESS_IGNORED(s, counts[0]), UNLESS_IGNORED(s, places[0]),
           UNLESS_IGNORED(r, counts[1]), UNLESS_IGNORED(r, places[1]))
}

void issue(const struct trial *trial, bool reference)
{
    enum form form = trial->variant % FORMS;
    MPI_Request request = MPI_REQUEST_NULL;
    if (reference)
        issue_in_host(trial);
    else if (trial->variant / FORMS % 3 == 0)
        issue_large(trial, form, &request);
    else
        issue_small(trial, form, &request);
    if (request != MPI_REQUEST_NULL && form == PERSISTENT_FORM)
        MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (request != MPI_REQUEST_NULL)
        MPI_Request_free(&request);
}
