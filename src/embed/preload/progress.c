#include "preload/progress.h"

#include "preload/job.h"
#include "shared/report.h"
#include "shared/request.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <time.h>

/* ---- The host's messages ------------------------------------------------------------------ */

/* Reading the clock costs a tenth of the shortest collective, so quick calls seldom do. */
enum { CALLS_PER_CLOCK = 32 };
static const double host_interval = 200e-6;

_Thread_local int progress_countdown __attribute__((tls_model("initial-exec")));
static _Thread_local double clock_read, host_progressed;

/* A probe turns the host's progress engine only if it finds nothing, as this one never does. */
void progress_host(void *context)
{
    int found;
    (void)context;
    pmpi.Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, job.own, &found, MPI_STATUS_IGNORE);
}

void progress_host_if_due(void)
{
    double now = job_seconds();
    progress_countdown = now - clock_read < host_interval ? CALLS_PER_CLOCK : 0;
    clock_read = now;
    if (now - host_progressed >= host_interval) {
        host_progressed = now;
        progress_host(NULL);
    }
}

/* ---- Strata's requests, by a hook in the host's progress engine --------------------------- */

static enum { BY_NOTHING, BY_OPAL, BY_ASYNC, BY_THREAD } mover;

atomic_int progress_program;
bool progress_needs_notice;

static void note_poll(void)
{
    if (atomic_load_explicit(&progress_program, memory_order_relaxed) == PROGRAM_ELSEWHERE)
        atomic_store_explicit(&progress_program, PROGRAM_POLLED, memory_order_relaxed);
}

static int advance(void)
{
    if (embed_requests_running()) {
        note_poll();
        strata_progress(embed_job.world);
    }
    return 0;
}

static bool call_opal(const char *name)
{
    int (*function)(int (*)(void)) = (int (*)(int (*)(void)))symbol_of_host(name);
    return function && function(advance) == 0;
}

/* MPICH 5 polls such a task until it says that it is done. Older headers lack these. */
enum { ASYNC_PENDING = 0, ASYNC_DONE = 1, ASYNC_DEFAULT_STREAM = 0x3c000000 };
static int (*async_start)(int (*poll)(void *task), void *state, int stream);
static bool async_pending;

static int async_poll(void *task)
{
    (void)task;
    async_pending = mover == BY_ASYNC && embed_requests_running();
    if (async_pending)
        advance();
    return async_pending ? ASYNC_PENDING : ASYNC_DONE;
}

/* ---- And by a thread: where the host has no hook, and while the program computes ---------- */

/* Once data has moved, the thread stays eager for long enough that its peers' threads wake too. */
enum { TICK_NANOSECONDS = 1000000, NAP_NANOSECONDS = 20000, IDLE_TICKS = 100 };
static const double yield_for = 50e-6, nap_for = 2e-3;

static struct {
    pthread_t id;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool started, stopping;
    atomic_bool ticking; /* otherwise it must be woken */
    atomic_bool wanted;  /* a request has started since its last tick */
    atomic_int excluded;
} thread = {.lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};

static pthread_mutex_t takeover = PTHREAD_MUTEX_INITIALIZER;

/* Returns false when the thread is to end. */
static bool await_requests(bool idle)
{
    pthread_mutex_lock(&thread.lock);
    if (idle) {
        thread.ticking = false;
        while (!thread.stopping && !thread.wanted)
            pthread_cond_wait(&thread.wake, &thread.lock);
        thread.ticking = true;
    }
    bool stopping = thread.stopping;
    pthread_mutex_unlock(&thread.lock);
    return !stopping;
}

/* Returns whether anything moved. */
static bool move_once(void)
{
    pthread_mutex_lock(&takeover);
    uint64_t before = strata_progress_count(embed_job.world);
    if (!thread.excluded)
        strata_progress(embed_job.world);
    pthread_mutex_unlock(&takeover);
    return strata_progress_count(embed_job.world) != before;
}

static void take_over(void)
{
    double moved = -nap_for;
    while (progress_program == PROGRAM_ELSEWHERE && embed_requests_running()) {
        if (move_once())
            moved = job_seconds();
        else if (job_seconds() - moved < yield_for)
            sched_yield();
        else if (job_seconds() - moved < nap_for)
            nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
        else
            break;
    }
}

static void *move_requests(void *unused)
{
    for (int idle = 0; await_requests(idle > IDLE_TICKS);) {
        bool wanted = atomic_exchange(&thread.wanted, false);
        idle = wanted || (idle == 0 && embed_requests_running()) ? 0 : idle + 1;
        atomic_compare_exchange_strong(&progress_program, &(int){PROGRAM_POLLED},
                                       PROGRAM_ELSEWHERE);
        nanosleep(&(struct timespec){.tv_nsec = TICK_NANOSECONDS}, NULL);
        take_over();
    }
    return unused;
}

/* Signals are for the program's own threads. */
static void start_thread(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread.id, NULL, move_requests, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        embed_say("nonblocking collectives will move only in MPI's waits, tests and collectives: "
                  "cannot start a thread: %s",
                  strerror(error));
    thread.started = !error;
    thread.ticking = true;
}

static void wake_thread(bool stopping)
{
    pthread_mutex_lock(&thread.lock);
    thread.stopping = stopping;
    if (thread.started)
        pthread_cond_signal(&thread.wake);
    else if (!stopping && !thread.ticking)
        start_thread();
    pthread_mutex_unlock(&thread.lock);
}

/* ---- Either ------------------------------------------------------------------------------- */

static unsigned spin_polls;

/* MPICH may hold a lock while it polls a task, and Strata may want it for a user's op. */
bool progress_open(void)
{
    spin_polls = pmpi_host_yields() ? 0 : 256;
    async_start = (__typeof__(async_start))symbol_of_host("PMPIX_Async_start");
    if (call_opal("opal_progress_register"))
        mover = BY_OPAL;
    else
        mover =
            async_start && sizeof(MPI_Comm) == sizeof(int) && !job.threads ? BY_ASYNC : BY_THREAD;
    progress_needs_notice = mover != BY_OPAL;
    return mover == BY_THREAD && !job.threads;
}

void progress_close(void)
{
    if (mover == BY_OPAL)
        call_opal("opal_progress_unregister");
    wake_thread(true);
    if (thread.started)
        pthread_join(thread.id, NULL);
    mover = BY_NOTHING;
}

void progress_expect(bool large)
{
    if (mover == BY_ASYNC && !async_pending)
        async_pending = async_start(async_poll, NULL, ASYNC_DEFAULT_STREAM) == MPI_SUCCESS;
    if ((mover != BY_THREAD && !large) || thread.wanted)
        return;
    thread.wanted = true;
    if (!thread.ticking)
        wake_thread(false);
}

void progress_poll(void)
{
    note_poll();
    embed_requests_progress();
}

bool progress_needs_polling(void) { return mover == BY_THREAD && embed_requests_running(); }

bool progress_exclude_thread(MPI_Op op)
{
    if (!op || job.threads || embed_op_find(op)->handle)
        return false;
    pthread_mutex_lock(&takeover);
    thread.excluded++;
    pthread_mutex_unlock(&takeover);
    return true;
}

void progress_admit_thread(void) { thread.excluded--; }

void progress_pause(unsigned *polls)
{
    if (*polls < spin_polls)
        ++*polls;
    else
        sched_yield();
}
