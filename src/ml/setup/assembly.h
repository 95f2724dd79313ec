/* Start-up's rounds through the host's allgather. Each also pools everyone's status, so that a
 * failure on one rank becomes the same error on all. */
#ifndef ML_SETUP_ASSEMBLY_H
#define ML_SETUP_ASSEMBLY_H

#include <strata.h>

enum { ASSEMBLY_RECORD_BYTES = 384 };

struct assembly {
    const strata_host *host;
    char *records;
    size_t stride;
    bool mapped;
};

/* Only here can a rank fail alone: without this memory it cannot tell the others. */
strata_status assembly_open(struct assembly *assembly, const strata_host *host);
void assembly_close(struct assembly *assembly);

/* Must be the first round. Its format never changes, so that any two versions can have it. */
strata_status assembly_greet(struct assembly *assembly);

/* Shares `mine`, which may be NULL. If any rank's `status` is an error, returns the first. */
strata_status assembly_share(struct assembly *assembly, strata_status status, const void *mine,
                             size_t bytes);

/* A rank's record from the latest round. */
const void *assembly_record(const struct assembly *assembly, int rank);

/* As assembly_share, for lines of text that must be the same on all ranks. */
strata_status assembly_compare(struct assembly *assembly, strata_status status, const char *text);

#endif
