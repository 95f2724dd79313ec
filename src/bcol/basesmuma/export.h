/* Copying large data into this rank's slot, for others to read.
 *
 * Ordinary stores are best when the readers share a cache with the writer. Between chiplets or
 * sockets, taking each line back from a reader's cache can take several times as long as streaming
 * it through memory. Which holds depends on the CPU and, in a virtual machine, changes by the
 * second, so the writer now and then times both. Readers need not know. */
#ifndef BCOL_BASESMUMA_EXPORT_H
#define BCOL_BASESMUMA_EXPORT_H

#include <stdbool.h>
#include <stddef.h>

enum { SM_EXPORT_BYTES = 4096 };

/* Start it zeroed. */
struct sm_exporter {
    int until_trial; /* copies */
    int leaning;     /* towards streaming, if positive */
};

/* For at least SM_EXPORT_BYTES. A `cold` source is too large to be in any cache. */
void sm_export(struct sm_exporter *exporter, char *slot, const char *from, size_t bytes, bool cold);

#endif
