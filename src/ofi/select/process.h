/* What libfabric's providers change in the process as they load and open, so that it can be put
 * back. The PSM libraries take over SIGINT, SIGTERM and the crash signals merely by being loaded,
 * and may bind the thread to a core. */
#ifndef OFI_SELECT_PROCESS_H
#define OFI_SELECT_PROCESS_H

#include <fenv.h>
#include <sched.h>
#include <signal.h>

enum { STANDARD_SIGNALS = 32, MOST_CPUS = 8192 };

struct process_state {
    struct sigaction handlers[STANDARD_SIGNALS];
    fenv_t floating_point;
    cpu_set_t cpus[MOST_CPUS / CPU_SETSIZE];
};

/* Floating-point traps are off between the two. */
void process_save(struct process_state *state);
void process_restore(const struct process_state *state);

#endif
