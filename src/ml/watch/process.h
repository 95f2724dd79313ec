/* Whether another process of this node still lives. */
#ifndef ML_WATCH_PROCESS_H
#define ML_WATCH_PROCESS_H

#include <stdbool.h>
#include <stdint.h>

/* When a process started, or 0 if that cannot be told. */
uint64_t process_start(int pid);
bool process_is_dead(int pid, uint64_t started);

#endif
