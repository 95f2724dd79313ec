/* A mutex that costs nothing in a world that one thread has to itself. */
#ifndef BASE_LOCK_H
#define BASE_LOCK_H

#include <pthread.h>
#include <stdbool.h>

struct lock {
    bool needed;
    pthread_mutex_t mutex;
};

static inline struct lock lock_new(bool needed)
{
    return (struct lock){needed, PTHREAD_MUTEX_INITIALIZER};
}

static inline void lock_take(struct lock *lock)
{
    if (lock->needed)
        pthread_mutex_lock(&lock->mutex);
}

static inline bool lock_try(struct lock *lock)
{
    return !lock->needed || pthread_mutex_trylock(&lock->mutex) == 0;
}

static inline void lock_release(struct lock *lock)
{
    if (lock->needed)
        pthread_mutex_unlock(&lock->mutex);
}

#endif
