#include "footprint.h"

#include "base/util.h"

#include <dirent.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void count_descriptors(struct footprint *footprint)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        struct stat status;
        footprint->descriptors++;
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 && S_ISSOCK(status.st_mode))
            footprint->sockets++;
    }
    closedir(folder);
}

static long backed_bytes(char *start, size_t bytes)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    unsigned char present[256];
    long backed = 0;
    for (size_t done = 0, part; done < bytes; done += part) {
        part = min_size(bytes - done, sizeof present * page);
        if (mincore(start + done, part, present) != 0)
            break;
        for (size_t i = 0; i < part / page; i++)
            backed += present[i] & 1 ? (long)page : 0;
    }
    return backed;
}

static void count_mappings(struct footprint *footprint)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    if (!maps)
        return;
    for (char line[4352], *rest; fgets(line, sizeof line, maps);) {
        unsigned long start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);
        footprint->mappings++;
        footprint->has_libfabric |= strstr(rest, "/libfabric.so") != NULL;
        if (strncmp(rest, " rw-s", 5) != 0)
            continue;
        footprint->shared_bytes += (long)(end - start);
        footprint->backed_bytes += backed_bytes((char *)start, end - start);
    }
    fclose(maps);
}

struct footprint footprint_now(void)
{
    struct mallinfo2 heap = mallinfo2();
    struct footprint footprint = {.heap_bytes = (long)(heap.uordblks + heap.hblkhd)};
    count_descriptors(&footprint);
    count_mappings(&footprint);
    return footprint;
}
