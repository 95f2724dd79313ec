/* The optional thread that advances requests while the program computes. */
#include "ml/call/progress.h"
#include "ml/call/request.h"

#include <sched.h>
#include <signal.h>
#include <string.h>

/* After this many empty polls, it naps between them and leaves the core to the program. */
enum { EAGER_POLLS = 64, NAP_NANOSECONDS = 20000 };

/* Sleeps until there is work, and returns false when the world is ending. */
static bool await_work(struct world *world)
{
    pthread_mutex_lock(&world->context.lock.mutex);
    while (!world->stopping && TAILQ_EMPTY(&world->busy))
        pthread_cond_wait(&world->work, &world->context.lock.mutex);
    bool stopping = world->stopping;
    pthread_mutex_unlock(&world->context.lock.mutex);
    return !stopping;
}

static void *progress_loop(void *argument)
{
    struct world *world = argument;
    for (int idle = 0; await_work(world);) {
        if (progress_all(world, TURN_IN_BACKGROUND))
            idle = 0;
        else if (idle < EAGER_POLLS && ++idle)
            sched_yield();
        else
            nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    }
    return NULL;
}

strata_status progress_thread_start(struct world *world)
{
    /* Signals are for the program's own threads. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&world->thread, NULL, progress_loop, world);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        return FAIL(STRATA_ERR_RESOURCE, "cannot start the progress thread: %s", strerror(error));
    world->has_thread = true;
    return STRATA_OK;
}

void progress_thread_stop(struct world *world)
{
    if (!world->has_thread)
        return;
    pthread_mutex_lock(&world->context.lock.mutex);
    world->stopping = true;
    pthread_cond_signal(&world->work);
    pthread_mutex_unlock(&world->context.lock.mutex);
    pthread_join(world->thread, NULL);
    world->has_thread = false;
}
