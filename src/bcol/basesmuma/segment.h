/* The file whose pages the ranks of a machine share.
 *
 * A segment is a memfd. It has no name in any file system, so nothing is left after SIGKILL and the
 * size of /dev/shm does not matter. Its maker passes the others its descriptor. */
#ifndef BCOL_BASESMUMA_SEGMENT_H
#define BCOL_BASESMUMA_SEGMENT_H

#include <strata.h>

struct sm_segment {
    int descriptor;
};

/* For a rank that is alone on its machine: what it maps is its own. */
#define SM_PRIVATE_SEGMENT ((struct sm_segment){-1})

/* sm_segment_close is due even after a failure. A new segment is empty. */
strata_status sm_segment_create(struct sm_segment *segment);
void sm_segment_close(struct sm_segment *segment);

/* What it gains reads as zeros, and takes no memory until it is touched. */
strata_status sm_segment_grow(const struct sm_segment *segment, size_t bytes);

/* The caller unmaps it. */
strata_status sm_segment_map(const struct sm_segment *segment, size_t offset, size_t bytes,
                             char **start);

/* Backs whole pages with memory near this rank, so that touching them cannot raise SIGBUS. Nobody
 * may have written to them. */
strata_status sm_reserve(void *start, size_t bytes);

size_t sm_whole_pages(size_t bytes);

#endif
