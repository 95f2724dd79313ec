/* The ways in which a program gets other pages at an address that it has used before. */
#ifndef TESTS_RDMA_PAGES_H
#define TESTS_RDMA_PAGES_H

#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 1 << 18, BYTES = COUNT * sizeof(int) };
enum way { UNMAP, UNMAP_BY_SYSCALL, MAP_OVER, REMAP_OVER, DROP, DROP_BY_SYSCALL, FORK, WAYS };

static inline void *map_pages(void *address, int flags)
{
    return mmap(address, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

/* The child keeps the old pages while the parent writes. */
static inline bool copy_on_write(int *data)
{
    int ends[2];
    if (pipe(ends) != 0)
        return false;
    pid_t child = fork();
    if (child == 0)
        _exit(read(ends[0], &(char){0}, 1) != 1);
    for (int i = 0; i < COUNT; i++)
        data[i] = 0;
    int status = -1;
    bool ended = child > 0 && write(ends[1], "", 1) == 1 && waitpid(child, &status, 0) == child;
    close(ends[0]);
    close(ends[1]);
    return ended && status == 0;
}

static inline bool move_pages_by(enum way way, int *data)
{
    switch (way) {
    case UNMAP: return munmap(data, BYTES) == 0 && map_pages(data, MAP_FIXED) == data;
    case UNMAP_BY_SYSCALL:
        return syscall(SYS_munmap, data, (size_t)BYTES) == 0 && map_pages(data, MAP_FIXED) == data;
    case MAP_OVER: return map_pages(data, MAP_FIXED) == data;
    case REMAP_OVER:
        return mremap(map_pages(NULL, 0), BYTES, BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, data) ==
               data;
    case DROP: return madvise(data, BYTES, MADV_DONTNEED) == 0;
    case DROP_BY_SYSCALL: return syscall(SYS_madvise, data, (size_t)BYTES, MADV_DONTNEED) == 0;
    default: return copy_on_write(data);
    }
}

/* The sender gets the round's values, and the receiver none of them. */
static inline void fill_for(int round, bool sends, int *data)
{
    for (int i = 0; i < COUNT; i++)
        data[i] = sends ? round * COUNT + i : -1;
}

static inline bool holds_round(int round, const int *data)
{
    int right = 0;
    for (int i = 0; i < COUNT; i++)
        right += data[i] == round * COUNT + i;
    return right == COUNT;
}

#endif
