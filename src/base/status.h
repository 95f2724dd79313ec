/* Failing with an explanation that strata_last_error() hands to the user. */
#ifndef BASE_STATUS_H
#define BASE_STATUS_H

#include <strata.h>

enum { STATUS_MESSAGE_BYTES = 512 };

/* Sets this thread's last error. The arguments may include strata_last_error() itself. */
__attribute__((format(printf, 1, 2), cold)) void status_explain(const char *format, ...);

/* A macro, so that static analysis sees which status comes back. */
#define FAIL(status, ...) (status_explain(__VA_ARGS__), (status))

#define FAIL_NO_MEMORY(what) FAIL(STRATA_ERR_RESOURCE, "out of memory for %s", (what))

/* Returns from the caller if `expression` fails. */
#define TRY(expression)                                                                            \
    do {                                                                                           \
        strata_status tried = (expression);                                                        \
        if (tried != STRATA_OK)                                                                    \
            return tried;                                                                          \
    } while (0)

#endif
