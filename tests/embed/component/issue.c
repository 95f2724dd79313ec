/* Under the coll component, a call takes any of its three forms. The reference is the same call on
 * a copy of the communicator that was made while the component was switched off. */
#include "expect.h"
#include "trial.h"

#include <mpi-ext.h>

const bool serves_one_rank = false;

static void enable_component(bool enable)
{
    int provided, index, count;
    MPI_T_cvar_handle handle;
    EXPECT(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided) == MPI_SUCCESS);
    EXPECT(MPI_T_cvar_get_index("coll_strata_enable", &index) == MPI_SUCCESS);
    EXPECT(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count) == MPI_SUCCESS);
    EXPECT(MPI_T_cvar_write(handle, &enable) == MPI_SUCCESS);
    MPI_T_cvar_handle_free(&handle);
    MPI_T_finalize();
}

static MPI_Comm without_strata(MPI_Comm comm)
{
    static int key = MPI_KEYVAL_INVALID;
    MPI_Comm copy;
    int found;
    if (key == MPI_KEYVAL_INVALID)
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_get_attr(comm, key, &copy, &found);
    if (!found) {
        enable_component(false);
        MPI_Comm_dup(comm, &copy);
        enable_component(true);
        MPI_Comm_set_attr(comm, key, copy);
    }
    return copy;
}

#define WITH_INT_ARRAYS(CALL)                                                                      \
    SWITCH(CALL, CALL, UNLESS_IGNORED(s, s->counts), UNLESS_IGNORED(s, s->places),                 \
           UNLESS_IGNORED(r, r->counts), UNLESS_IGNORED(r, r->places))

#define BLOCKING(Name, name, ...) MPI_##Name(__VA_ARGS__)
#define NONBLOCKING(Name, name, ...) MPI_I##name(__VA_ARGS__, request)
#define PERSISTENT(Name, name, ...) MPIX_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, request)

static void run(const struct trial *t) { WITH_INT_ARRAYS(BLOCKING) }
static void post(const struct trial *t, MPI_Request *request) { WITH_INT_ARRAYS(NONBLOCKING) }
static void prepare(const struct trial *t, MPI_Request *request) { WITH_INT_ARRAYS(PERSISTENT) }

void issue(const struct trial *trial, bool reference)
{
    struct trial call = *trial;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm copy = without_strata(trial->comm);
    if (reference) {
        call.comm = copy;
        run(&call);
    } else if (call.variant % 3 == 0 || size_of(call.comm) == 1) {
        run(&call);
    } else if (call.variant % 3 == 1) {
        post(&call, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        prepare(&call, &request);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Request_free(&request);
    }
}
