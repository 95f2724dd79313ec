#include "ofi/select/cards.h"

#include "ofi/select/process.h"
#include "ofi/select/provider.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { LINE_BYTES = 4096 };

static bool read_line(const char *path, char line[LINE_BYTES])
{
    FILE *file = fopen(path, "re");
    bool read = file && fgets(line, LINE_BYTES, file);
    if (file)
        (void)fclose(file);
    return read;
}

/* Looks for a file whose first line has the text, and leaves that line in `line`. */
static bool find_line(const char *pattern, const char *text, char line[LINE_BYTES])
{
    glob_t paths = {0};
    bool found = false;
    if (glob(pattern, GLOB_BRACE, NULL, &paths) == 0)
        for (size_t i = 0; i < paths.gl_pathc && !found; i++)
            found = read_line(paths.gl_pathv[i], line) && strstr(line, text);
    globfree(&paths);
    return found;
}

bool cards_have_fabric(const char *sysfs)
{
    char pattern[PATH_MAX];
    char line[LINE_BYTES];
    (void)snprintf(pattern, sizeof pattern, "%s/class/infiniband/*/ports/*/state", sysfs);
    if (find_line(pattern, "ACTIVE", line))
        return true;
    (void)snprintf(pattern, sizeof pattern, "%s/class/cxi/*/device/net/*/operstate", sysfs);
    return find_line(pattern, "up", line);
}

/* How many of the thread's CPUs are in the card's list, such as "0-15,32-47". */
static int cpus_near(const char *sysfs, const char *name)
{
    char pattern[PATH_MAX];
    char line[LINE_BYTES];
    cpu_set_t mine[MOST_CPUS / CPU_SETSIZE];
    (void)snprintf(pattern, sizeof pattern, "%s/class/{infiniband,cxi}/%s/device/local_cpulist",
                   sysfs, name);
    if (!find_line(pattern, "", line) || sched_getaffinity(0, sizeof mine, mine) != 0)
        return 0;
    int count = 0;
    for (char *at = line; *at >= '0' && *at <= '9'; at += *at == ',') {
        long first = strtol(at, &at, 10);
        long last = *at == '-' ? strtol(at + 1, &at, 10) : first;
        for (long cpu = first; cpu <= last && cpu < MOST_CPUS; cpu++)
            count += CPU_ISSET_S(cpu, sizeof mine, mine) != 0;
    }
    return count;
}

int cards_nearest(const char *sysfs, const char *const *names, int count, int rank)
{
    int nearest[MAX_RAILS] = {0};
    int ties = 1;
    int most = cpus_near(sysfs, names[0]);
    for (int card = 1; card < count; card++) {
        int cpus = cpus_near(sysfs, names[card]);
        if (cpus > most) {
            most = cpus;
            ties = 0;
        }
        if (cpus == most)
            nearest[ties++] = card;
    }
    return nearest[rank % ties];
}
