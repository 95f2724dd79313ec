/* What this process holds, as /proc and the allocator tell it. */
#ifndef BENCH_FOOTPRINT_H
#define BENCH_FOOTPRINT_H

#include <stdbool.h>

struct footprint {
    long descriptors, sockets, mappings;
    long shared_bytes; /* mapped shared and writable */
    long backed_bytes; /* the part of that which has memory behind it */
    long heap_bytes;   /* 0 under a sanitizer, whose allocator keeps no such count */
    bool has_libfabric;
};

struct footprint footprint_now(void);

#endif
