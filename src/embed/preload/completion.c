/* MPI's functions on requests, for any mix of Strata's and the host's.
 *
 * Each gives the whole array to the host, which takes a token for an inactive request and fills in
 * an empty status. Arguments are read only once the host has checked them. */
#include "preload/job.h"
#include "preload/progress.h"
#include "preload/requests.h"
#include "preload/tables.h"
#include "shared/report.h"

static struct request *ours(const MPI_Request *handle)
{
    return requests_exist() && handle ? requests_find(*handle) : NULL;
}

static struct request *active(const MPI_Request *handle)
{
    struct request *request = ours(handle);
    return request && request->active ? request : NULL;
}

static bool any_running(int count, const MPI_Request *handles)
{
    for (int i = 0; handles && i < count; i++) {
        const struct request *request = active(&handles[i]);
        if (request && !request_has_ended(request))
            return true;
    }
    return false;
}

/* The next three take NULL `taken` from MPI_Request_get_status and its kin, which leave requests
 * as they are. The others pass their array again. */
static int retire(struct request *request, MPI_Request *taken, int index)
{
    return taken ? request_retire(request, &taken[index]) : MPI_SUCCESS;
}

/* Adds one request's error to the result of a call that has filled `filled` statuses. */
static int add_error(int result, int error, MPI_Status *statuses, int filled, int index)
{
    if (statuses != MPI_STATUSES_IGNORE && (error || result)) {
        for (int i = 0; !result && i < filled; i++)
            statuses[i].MPI_ERROR = MPI_SUCCESS;
        statuses[index].MPI_ERROR = error;
    }
    return result ? result : error ? MPI_ERR_IN_STATUS : MPI_SUCCESS;
}

/* Whether the host has dealt with an array, though some requests may have failed. */
static bool accepted(int result)
{
    int class = MPI_SUCCESS;
    if (result)
        pmpi.Error_class(result, &class);
    return class == MPI_SUCCESS || class == MPI_ERR_IN_STATUS;
}

static void empty_status(struct request *request, MPI_Status *status)
{
    if (status != MPI_STATUS_IGNORE)
        pmpi.Test(&request->token, &(int){0}, status);
}

static int finish_all(int result, int count, const MPI_Request *handles, MPI_Status *statuses,
                      MPI_Request *taken)
{
    for (int i = 0; i < count && requests_exist(); i++) {
        struct request *request = active(&handles[i]);
        if (request) {
            request_wait(request);
            result = add_error(result, retire(request, taken, i), statuses, count, i);
        }
    }
    return result;
}

/* Each follows a call in which the host has completed none of its own. */
static int finish_any(int count, const MPI_Request *handles, int *index, int *flag,
                      MPI_Status *status, MPI_Request *taken)
{
    for (int i = 0; i < count; i++) {
        struct request *request = active(&handles[i]);
        if (!request)
            continue;
        *flag = request_has_ended(request);
        if (*flag) {
            *index = i;
            empty_status(request, status);
            return retire(request, taken, i);
        }
    }
    return MPI_SUCCESS;
}

static int finish_some(int result, int count, const MPI_Request *handles, int *done, int *indices,
                       MPI_Status *statuses, MPI_Request *taken)
{
    for (int i = 0; i < count; i++) {
        struct request *request = active(&handles[i]);
        if (request && *done == MPI_UNDEFINED)
            *done = 0;
        if (!request || !request_has_ended(request))
            continue;
        int n = (*done)++;
        indices[n] = i;
        if (statuses != MPI_STATUSES_IGNORE)
            empty_status(request, &statuses[n]);
        result = add_error(result, retire(request, taken, i), statuses, n, n);
    }
    return result;
}

/* ---- MPI 4.1's functions, for an older host ---------------------------------------------- */

/* They cannot tell an inactive request of the host's from a complete one. */
static bool is_hosts(const MPI_Request *handle)
{
    return *handle != pmpi.no_request && !ours(handle);
}

static int stand_in_all(int count, MPI_Request *handles, int *flag, MPI_Status *statuses)
{
    int error = MPI_SUCCESS;
    *flag = 1;
    for (int i = 0; i < count && *flag && !error; i++)
        error = pmpi.Request_get_status(
            handles[i], flag, statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[i]);
    return error;
}

static int stand_in_any(int count, MPI_Request *handles, int *index, int *flag, MPI_Status *status)
{
    int error = pmpi.Request_get_status(pmpi.no_request, flag, status);
    *index = MPI_UNDEFINED;
    for (int i = 0; i < count && *index == MPI_UNDEFINED && !error; i++)
        if (is_hosts(&handles[i]) && !(error = pmpi.Request_get_status(handles[i], flag, status)) &&
            *flag)
            *index = i;
    return error;
}

static int stand_in_some(int count, MPI_Request *handles, int *done, int *indices,
                         MPI_Status *statuses)
{
    int error = MPI_SUCCESS;
    *done = MPI_UNDEFINED;
    for (int i = 0, found = 0, flag = 0; i < count && !error; i++)
        if (is_hosts(&handles[i])) {
            error = pmpi.Request_get_status(handles[i], &flag,
                                            statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE
                                                                            : &statuses[found]);
            if (flag)
                indices[found++] = i;
            *done = found;
        }
    return error;
}

#define HOST_OR(name, stand_in) (HOST_HAS(name) ? HOST(name) : (stand_in))

/* ---- Tests -------------------------------------------------------------------------------- */

/* A program that polls one of ours in a loop counts on that to move its other messages. */
static bool poll_one(const struct request *request)
{
    if (!request_has_ended(request))
        progress_poll();
    bool ended = request_has_ended(request);
    if (!ended)
        progress_host(NULL);
    return ended;
}

static void poll_if_needed(void)
{
    if (requests_exist() && progress_needs_polling())
        progress_poll();
}

static int serve_MPI_Test(MPI_Request *handle, int *flag, MPI_Status *status)
{
    struct request *request = flag ? active(handle) : NULL;
    if (!request) {
        poll_if_needed();
        return HOST(MPI_Test)(handle, flag, status);
    }
    *flag = poll_one(request);
    if (!*flag)
        return MPI_SUCCESS;
    empty_status(request, status);
    return request_retire(request, handle);
}

static int serve_MPI_Request_get_status(MPI_Request handle, int *flag, MPI_Status *status)
{
    struct request *request = flag ? active(&handle) : NULL;
    if (!request) {
        poll_if_needed();
        return HOST(MPI_Request_get_status)(handle, flag, status);
    }
    *flag = poll_one(request);
    if (*flag)
        empty_status(request, status);
    return MPI_SUCCESS;
}

/* The host must complete none of its own while one of ours runs. */
#define TEST_ALL(name, taken)                                                                      \
    static int serve_##name(int count, MPI_Request *handles, int *flag, MPI_Status *statuses)      \
    {                                                                                              \
        if (!requests_exist() || !flag)                                                            \
            return HOST_OR(name, stand_in_all)(count, handles, flag, statuses);                    \
        progress_poll();                                                                           \
        if (any_running(count, handles)) {                                                         \
            progress_host(NULL);                                                                   \
            *flag = 0;                                                                             \
            return MPI_SUCCESS;                                                                    \
        }                                                                                          \
        int result = HOST_OR(name, stand_in_all)(count, handles, flag, statuses);                  \
        return accepted(result) && (result || *flag)                                               \
                   ? finish_all(result, count, handles, statuses, taken)                           \
                   : result;                                                                       \
    }

#define TEST_ANY(name, taken)                                                                      \
    static int serve_##name(int count, MPI_Request *handles, int *index, int *flag,                \
                            MPI_Status *status)                                                    \
    {                                                                                              \
        if (!requests_exist())                                                                     \
            return HOST_OR(name, stand_in_any)(count, handles, index, flag, status);               \
        progress_poll();                                                                           \
        int error = HOST_OR(name, stand_in_any)(count, handles, index, flag, status);              \
        if (error || (*flag && *index != MPI_UNDEFINED))                                           \
            return error;                                                                          \
        bool host_idle = *flag;                                                                    \
        error = finish_any(count, handles, index, flag, status, taken);                            \
        if (host_idle && !*flag)                                                                   \
            progress_host(NULL);                                                                   \
        return error;                                                                              \
    }

#define TEST_SOME(name, taken)                                                                     \
    static int serve_##name(int count, MPI_Request *handles, int *done, int *indices,              \
                            MPI_Status *statuses)                                                  \
    {                                                                                              \
        if (!requests_exist())                                                                     \
            return HOST_OR(name, stand_in_some)(count, handles, done, indices, statuses);          \
        progress_poll();                                                                           \
        int result = HOST_OR(name, stand_in_some)(count, handles, done, indices, statuses);        \
        if (!accepted(result))                                                                     \
            return result;                                                                         \
        bool host_idle = *done == MPI_UNDEFINED;                                                   \
        result = finish_some(result, count, handles, done, indices, statuses, taken);              \
        if (host_idle && !*done)                                                                   \
            progress_host(NULL);                                                                   \
        return result;                                                                             \
    }

TEST_ALL(MPI_Testall, handles)
TEST_ANY(MPI_Testany, handles)
TEST_SOME(MPI_Testsome, handles)
TEST_ALL(MPI_Request_get_status_all, NULL)
TEST_ANY(MPI_Request_get_status_any, NULL)
TEST_SOME(MPI_Request_get_status_some, NULL)

/* ---- Waits -------------------------------------------------------------------------------- */

static bool host_may_block(void) { return !requests_exist() || !progress_needs_polling(); }

static int serve_MPI_Wait(MPI_Request *handle, MPI_Status *status)
{
    struct request *request = active(handle);
    if (request) {
        request_wait(request);
        empty_status(request, status);
        return request_retire(request, handle);
    }
    for (unsigned polls = 0; !host_may_block(); progress_pause(&polls)) {
        int done, error = serve_MPI_Test(handle, &done, status);
        if (error || done)
            return error;
    }
    return HOST(MPI_Wait)(handle, status);
}

static int serve_MPI_Waitall(int count, MPI_Request *handles, MPI_Status *statuses);

static int wait_for_hosts(int count, MPI_Request *handles, MPI_Status *statuses)
{
    for (unsigned polls = 0; !host_may_block(); progress_pause(&polls)) {
        progress_poll();
        int done, result = HOST(MPI_Testall)(count, handles, &done, statuses);
        if (result || done)
            return result;
    }
    return HOST(MPI_Waitall)(count, handles, statuses);
}

static int serve_MPI_Waitall(int count, MPI_Request *handles, MPI_Status *statuses)
{
    int result = wait_for_hosts(count, handles, statuses);
    return requests_exist() && accepted(result)
               ? finish_all(result, count, handles, statuses, handles)
               : result;
}

static bool must_poll(int count, const MPI_Request *handles)
{
    for (int i = 0; requests_exist() && handles && i < count; i++)
        if (active(&handles[i]))
            return true;
    return !host_may_block();
}

static int serve_MPI_Waitany(int count, MPI_Request *handles, int *index, MPI_Status *status)
{
    for (unsigned polls = 0; must_poll(count, handles); progress_pause(&polls)) {
        int done, error = serve_MPI_Testany(count, handles, index, &done, status);
        if (error || done)
            return error;
    }
    return HOST(MPI_Waitany)(count, handles, index, status);
}

static int serve_MPI_Waitsome(int count, MPI_Request *handles, int *done, int *indices,
                              MPI_Status *statuses)
{
    for (unsigned polls = 0; must_poll(count, handles); progress_pause(&polls)) {
        int result = serve_MPI_Testsome(count, handles, done, indices, statuses);
        if (result || *done)
            return result;
    }
    return HOST(MPI_Waitsome)(count, handles, done, indices, statuses);
}

/* ---- Starting and freeing ----------------------------------------------------------------- */

static int refuse(const struct request *request, const char *why)
{
    embed_say("%s", why);
    return request_raise(request, MPI_ERR_REQUEST);
}

static int serve_MPI_Start(MPI_Request *handle)
{
    struct request *request = ours(handle);
    if (!request)
        return HOST(MPI_Start)(handle);
    if (request->active || !request->persistent)
        return refuse(request, "cannot start a collective request that is active");
    request_start(request);
    progress_host_now_and_then();
    return MPI_SUCCESS;
}

static int serve_MPI_Startall(int count, MPI_Request *handles)
{
    bool mixed = false;
    for (int i = 0; requests_exist() && handles && i < count && !mixed; i++)
        mixed = ours(&handles[i]);
    int error = mixed ? MPI_SUCCESS : HOST(MPI_Startall)(count, handles);
    for (int i = 0; mixed && !error && i < count; i++)
        error = serve_MPI_Start(&handles[i]);
    return error;
}

static int serve_MPI_Request_free(MPI_Request *handle)
{
    struct request *request = ours(handle);
    if (!request)
        return HOST(MPI_Request_free)(handle);
    request_free(request, handle);
    return MPI_SUCCESS;
}

static int serve_MPI_Cancel(MPI_Request *handle)
{
    const struct request *request = ours(handle);
    return request ? refuse(request, "cannot cancel a collective request")
                   : HOST(MPI_Cancel)(handle);
}

entry_table completion_entries = {COMPLETION_ENTRIES(SERVED_BY)};
