#include "ml/watch/process.h"

#include "sbgp/process.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Fields of /proc/PID/stat, numbered as in proc(5), and the kernel's PF_EXITING. */
enum { STAT_FLAGS = 9, STAT_THREADS = 20, STAT_START = 22, FLAG_EXITING = 4 };

static bool read_stat(int pid, uint64_t fields[STAT_START + 1])
{
    char text[1024];
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    char *at = sbgp_read_small_file(path, text, sizeof text) ? strrchr(text, ')') : NULL;
    for (int field = 3; at && field <= STAT_START; field++) {
        at = strchr(at + 1, ' ');
        fields[field] = at ? strtoull(at, NULL, 10) : 0;
    }
    return at != NULL;
}

uint64_t process_start(int pid)
{
    uint64_t fields[STAT_START + 1];
    return read_stat(pid, fields) ? fields[STAT_START] : 0;
}

/* A process whose first thread has ended looks like a zombie, but for its other threads. */
bool process_is_dead(int pid, uint64_t started)
{
    uint64_t fields[STAT_START + 1];
    if (!read_stat(pid, fields))
        return kill(pid, 0) != 0 && errno == ESRCH;
    return (started && fields[STAT_START] != started) ||
           (fields[STAT_FLAGS] & FLAG_EXITING && fields[STAT_THREADS] <= 1);
}
