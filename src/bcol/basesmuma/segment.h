/* Memory that the ranks of a node share.
 *
 * A segment is a memfd. It has no name in any file system, so nothing is left after SIGKILL and the
 * size of /dev/shm does not matter. Others open it through its maker's /proc/PID/fd, which the
 * kernel allows only to the same user. */
#ifndef BCOL_BASESMUMA_SEGMENT_H
#define BCOL_BASESMUMA_SEGMENT_H

#include <strata.h>

struct sm_segment {
    char *base;
    size_t bytes;
};

/* What another process needs to map a segment. */
struct sm_handle {
    int pid, descriptor;
};

#define SM_NO_HANDLE ((struct sm_handle){0, -1})

/* With a NULL handle, the memory is for this process alone. It starts zeroed. */
strata_status sm_segment_create(struct sm_segment *segment, size_t bytes, struct sm_handle *handle);
strata_status sm_segment_attach(struct sm_segment *segment, size_t bytes, struct sm_handle handle);

/* The maker calls this once everyone has attached. */
void sm_handle_close(struct sm_handle *handle);

/* Backs whole pages with memory near this rank, so that touching them cannot raise SIGBUS. Nobody
 * may have written to them. */
strata_status sm_reserve(void *start, size_t bytes);

void sm_segment_close(struct sm_segment *segment);

size_t sm_whole_pages(size_t bytes);

#endif
