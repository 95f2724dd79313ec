#include "ofi/select/process.h"

#include <string.h>

static void read_state(struct process_state *state)
{
    memset(state, 0, sizeof *state);
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        sigaction(number, NULL, &state->handlers[number]);
    sched_getaffinity(0, sizeof state->cpus, state->cpus);
}

void process_save(struct process_state *state)
{
    read_state(state);
    feholdexcept(&state->floating_point);
}

void process_restore(const struct process_state *state)
{
    struct process_state now;
    read_state(&now);
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        if (now.handlers[number].sa_handler != state->handlers[number].sa_handler)
            sigaction(number, &state->handlers[number], NULL);
    if (!CPU_EQUAL_S(sizeof now.cpus, now.cpus, state->cpus))
        sched_setaffinity(0, sizeof state->cpus, state->cpus);
    fesetenv(&state->floating_point);
}
