/* During start-up, the ranks that can share memory find each other without the host's help.
 *
 * Each takes the first free name in a series of abstract UNIX sockets, and connects to its parent
 * in a binary tree. The series is known only to them. A descriptor passes down such a tree
 * into any container, and a rank that dies closes its links. */
#ifndef ML_SETUP_MACHINE_H
#define ML_SETUP_MACHINE_H

#include <strata.h>

enum { MACHINE_CHILDREN = 2, MACHINE_MESSAGE_BYTES = 64 };

struct machine {
    int seat, seats; /* this rank's index, and how many there are */
    int listener, parent, children[MACHINE_CHILDREN];
    bool broken; /* here or on another of its ranks */
};

#define LONE_MACHINE ((struct machine){0, 1, -1, -1, {-1, -1}, false})

/* Start from LONE_MACHINE. Once a round has shown that all have joined, each calls machine_meet. */
strata_status machine_join(struct machine *machine, uint64_t series);
strata_status machine_meet(struct machine *machine);

/* Also breaks the machine for its other ranks. */
void machine_leave(struct machine *machine);

typedef void machine_merge_fn(void *into, const void *from);

/* Gives all the merge of their messages, or with a NULL `merge` that of seat 0. Unless NULL,
 * *descriptor becomes a copy of seat 0's, or -1. No rank returns before all have called. */
strata_status machine_allreduce(struct machine *machine, void *message, size_t bytes,
                                machine_merge_fn *merge, int *descriptor);

#endif
