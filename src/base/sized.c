#include "base/sized.h"

#include "base/status.h"
#include "base/util.h"

#include <string.h>

/* Anything larger is a field that was never set. */
enum { LARGEST_SIZE = 4096 };

strata_status sized_copy(void *to, size_t size, const void *from, size_t first_size,
                         const char *name)
{
    memset(to, 0, size);
    if (!from)
        return STRATA_OK;
    size_t given = *(const size_t *)from;
    if (given < first_size || given > LARGEST_SIZE)
        return FAIL(STRATA_ERR_ARGUMENT, "the size field of a %s is %zu; set it to the sizeof",
                    name, given);
    for (size_t i = size; i < given; i++)
        if (((const char *)from)[i])
            return FAIL(STRATA_ERR_ARGUMENT, "a %s uses a field that Strata %s does not have", name,
                        strata_version());
    memcpy(to, from, min_size(given, size));
    return STRATA_OK;
}
